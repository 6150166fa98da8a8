"""The settings of a training run."""

from typing import Annotated, Literal

from msgspec import Meta, field

from todflow_agents.dlgnet.config import DLGNetConfig
from todflow_agents.rl.config import A2CConfig, Count, DQNConfig, NetworkConfig, PPOConfig
from todflow_env.config import EnvConfig, Shaping, Weight

Seed = Annotated[int, Meta(ge=0, lt=2**31)]


class TrainConfig(EnvConfig, frozen=True, forbid_unknown_fields=True):
    """Training plays the training split's goals, or sampled ones. `split` is where the result is measured."""

    shaping: Weight | Shaping = 1.0
    agent: Literal["ppo", "ppo-warm", "a2c", "dqn", "dlgnet"] = "ppo"
    """`ppo-warm` clones the logs first."""
    steps: Count | None = None
    """Of the environment, or of DLGNet-Task's optimiser. By default, enough for the agent and the mask."""
    seed: Seed = 0
    checks: Annotated[int, Meta(ge=0)] = 10
    """How many times during training the policy is evaluated on the `tune` split."""
    ppo: PPOConfig = field(default_factory=PPOConfig)
    a2c: A2CConfig = field(default_factory=A2CConfig)
    dqn: DQNConfig = field(default_factory=DQNConfig)
    network: NetworkConfig = field(default_factory=NetworkConfig)
    dlgnet: DLGNetConfig = field(default_factory=DLGNetConfig)
