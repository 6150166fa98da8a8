"""The settings of a training run."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from todflow_env.config import EnvConfig, Shaping, Weight
from todflow_sim.world import Share

Count = Annotated[int, Meta(gt=0)]
Seed = Annotated[int, Meta(ge=0, lt=2**31)]


class PPOConfig(Struct, frozen=True, forbid_unknown_fields=True):
    n_envs: Count = 256
    n_steps: Count = 16
    """Of each environment, between updates."""
    batch_size: Annotated[int, Meta(gt=1)] = 1024
    n_epochs: Count = 2
    learning_rate: Weight = 5e-3
    """At the start. It falls linearly to a tenth."""
    gamma: Share = 0.99
    gae_lambda: Share = 0.8
    clip_range: Weight = 0.3
    ent_coef: Weight = 0.002
    width: Count = 64
    slot_width: Count = 32


class TrainConfig(EnvConfig, frozen=True, forbid_unknown_fields=True):
    """Training plays the training split's goals, or sampled ones. `split` is where the result is measured."""

    shaping: Weight | Shaping = 1.0
    agent: Literal["ppo"] = "ppo"
    steps: Count = 500_000
    seed: Seed = 0
    checks: Annotated[int, Meta(ge=0)] = 10
    """How many times during training the policy is evaluated on the `tune` split."""
    ppo: PPOConfig = field(default_factory=PPOConfig)
