"""The settings of a training run."""

from typing import Annotated, Literal

from msgspec import Meta, field

from todflow_agents.dlgnet.config import DLGNetConfig
from todflow_agents.rl.config import Count, PPOConfig
from todflow_env.config import EnvConfig, Shaping, Weight

Seed = Annotated[int, Meta(ge=0, lt=2**31)]


class TrainConfig(EnvConfig, frozen=True, forbid_unknown_fields=True):
    """Training plays the training split's goals, or sampled ones. `split` is where the result is measured."""

    shaping: Weight | Shaping = 1.0
    agent: Literal["ppo", "dlgnet"] = "ppo"
    steps: Count | None = None
    """Of the environment, or of DLGNet-Task's optimiser. By default, enough for the agent and the mask."""
    seed: Seed = 0
    checks: Annotated[int, Meta(ge=0)] = 10
    """How many times during training the policy is evaluated on the `tune` split."""
    ppo: PPOConfig = field(default_factory=PPOConfig)
    dlgnet: DLGNetConfig = field(default_factory=DLGNetConfig)
