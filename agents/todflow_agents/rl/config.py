"""PPO's settings."""

from typing import Annotated

from msgspec import Meta, Struct

from todflow_env.config import Weight
from todflow_sim.world import Share

Count = Annotated[int, Meta(gt=0)]


class PPOConfig(Struct, frozen=True, forbid_unknown_fields=True):
    n_envs: Count = 256
    n_steps: Count = 16
    """Of each environment, between updates."""
    batch_size: Annotated[int, Meta(gt=1)] = 1024
    n_epochs: Count = 2
    learning_rate: Weight = 5e-3
    """At the start. It falls linearly to a tenth."""
    gamma: Share = 1.0
    gae_lambda: Share = 0.8
    clip_range: Weight = 0.3
    ent_coef: Weight = 0.002
    width: Count = 64
    slot_width: Count = 32


def default_steps(masked: bool) -> int:
    """Enough to converge. Without a mask, most of the steps go into finding the first successes."""
    return 1_000_000 if masked else 4_000_000
