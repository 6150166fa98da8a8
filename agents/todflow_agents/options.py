"""The settings of the built-in agents, and of the graph's hold on any agent."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

from todflow_agents.conditioning import Conditions, Ranking
from todflow_agents.rl.config import Count
from todflow_env.config import Weight, convert


class ClonedConfig(Struct, frozen=True, forbid_unknown_fields=True):
    width: Count = 128
    slot_width: Count = 48
    epochs: Count = 8
    learning_rate: Weight = 6e-3
    weight_decay: Weight = 0.2
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.2


class LLMConfig(Struct, frozen=True, forbid_unknown_fields=True):
    model: str | None = None
    """A name on the Hugging Face hub, a folder, or the endpoint's name for it. Locally, google/flan-t5-base."""
    endpoint: str | None = None
    """The base URL of an OpenAI-compatible server. Without one, the model runs here."""
    key_variable: str = "OPENAI_API_KEY"
    """The environment variable that holds the endpoint's key."""
    timeout: Annotated[float, Meta(gt=0)] = 60.0
    retries: Annotated[int, Meta(ge=0)] = 2
    shots: Annotated[int, Meta(ge=0)] = 5
    """How many training dialogues the examples come from."""
    prompt_words: Count | None = None
    """About how long a prompt is. By default 120 locally, where length costs time, and 2,000 for an endpoint."""
    answer_tokens: Count = 24
    batch_size: Count = 4
    """Prompts in a batch, or requests in flight."""
    device: str = "cpu"
    cache: bool = True
    """Keep each prompt's answers on disk."""


class AgentOptions(Struct, frozen=True, forbid_unknown_fields=True):
    ranking: Ranking | None = None
    """How to choose among an agent's conditioned candidates. Without one, the agent gives a single action."""
    candidates: Count = 10
    conditions: Conditions = "both"
    cloned: ClonedConfig = field(default_factory=ClonedConfig)
    llm: LLMConfig = field(default_factory=LLMConfig)


def split_options(settings: dict[str, Any]) -> tuple[AgentOptions, dict[str, Any]]:
    """Parts settings into the agents' and the rest."""
    own = {name: value for name, value in settings.items() if name in AgentOptions.__struct_fields__}
    return convert(own, AgentOptions), {name: value for name, value in settings.items() if name not in own}
