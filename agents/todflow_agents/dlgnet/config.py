"""DLGNet-Task's settings."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from todflow_agents.rl.config import Count
from todflow_env.config import Weight
from todflow_sim.world import Share

Source = Literal["logged", "simulated"]
Natural = Annotated[int, Meta(ge=0)]


class Layout(Struct, frozen=True, forbid_unknown_fields=True):
    """What a sequence holds. A model is played with the layout that it was trained on."""

    variant: Literal["FULL", "MED", "MIN"] = "MIN"
    """MED leaves out all entities and all domains, and MIN the plans too."""
    k: Count = 1
    """How many results are shown."""
    template: bool = True
    response: Literal["filled", "generated"] = "filled"
    """Whether the response is the template filled in, or written by the model. With no template, the latter."""
    values: Literal["symbols", "text"] = "symbols"
    """A symbol is one token, numbered within the turn. Text is the paper's way."""
    state: Literal["derived", "predicted"] = "derived"
    """Whether the slots follow from the entities, or the model chooses the value of each."""
    history: Natural = 0
    """How many earlier turns are shown whole. With 0, only the previous turn's domain and acts are."""
    max_length: Annotated[int, Meta(ge=128)] = 384

    @property
    def hidden(self) -> set[str]:
        """The blocks that the model neither reads nor writes."""
        left_out = {"FULL": [], "MED": ["all_entities", "all_domains"], "MIN": ["all_entities", "all_domains", "plans"]}
        wording = ["delex"] if not self.template else ["sys"] if self.response == "filled" else []
        return {*left_out[self.variant], *wording}


class Decoding(Struct, frozen=True, forbid_unknown_fields=True):
    strategy: Literal["greedy", "beam", "top_k", "top_p"] = "greedy"
    beams: Count = 4
    top_k: Count = 10
    top_p: Annotated[float, Meta(gt=0, le=1)] = 0.9
    temperature: Annotated[float, Meta(gt=0, le=1)] = 1.0
    max_words: Count = 60
    """In tokens, of a template or a response."""
    batch_size: Count = 128
    policy: Source = "simulated"
    """Whose decisions to imitate, if the model was trained on both."""
    penalty: Weight = 3.0
    """Under `mask: advise`, what going against the graph costs an act in log-likelihood."""


class DLGNetConfig(Struct, frozen=True, forbid_unknown_fields=True):
    preset: Literal["small", "gpt2"] | None = None
    """By default `gpt2` where there is a GPU, and `small` elsewhere."""
    pretrained: str = "openai-community/gpt2"
    """The causal model that the `gpt2` preset fine-tunes: a name on the hub, or a folder."""
    layers: Count = 4
    width: Annotated[int, Meta(gt=0, multiple_of=32)] = 128
    words: Count = 1200
    """The size of the `small` preset's vocabulary, beside its keywords."""
    layout: Layout = field(default_factory=Layout)

    simulated: Share = 0.7
    """The share of training turns that come from the simulator, on training goals."""
    max_turns: Count = 60_000
    """The most turns that are prepared from the logs, and from the simulator."""
    loss: Literal["decisions", "all"] = "decisions"
    """The tokens that the model has to write, or every token as in the paper."""
    padding: Literal["longest", "max_length"] = "longest"
    batch_size: Count = 12
    accumulate: Count = 2
    """Batches for each step of the optimiser."""
    learning_rate: Weight | None = None
    """By default 0.003 for `small` and 0.0001 for `gpt2`."""
    schedule: Literal["linear", "constant"] = "linear"

    view: Literal["text", "acts"] = "text"
    speaks: Literal["acts", "text"] = "acts"
    """What the judge is given: the acts with their values, or the response alone, for the NLU to read."""
    decoding: Decoding = field(default_factory=Decoding)
    episodes: Count = 200
    """Held-out goals played when training ends."""


def default_steps(n_services: int) -> int:
    return min(250 * max(n_services, 3), 3000)
