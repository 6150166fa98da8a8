"""The reinforcement learners' settings."""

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
    gae_lambda: Share = 0.7
    clip_range: Weight = 0.3
    ent_coef: Weight = 0.003
    """The weight of the log barrier that keeps it exploring."""


class A2CConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """Its other settings are PPO's."""

    n_steps: Count = 4


class DQNConfig(Struct, frozen=True, forbid_unknown_fields=True):
    n_envs: Count = 128
    """There is one update for each step of them all."""
    batch_size: Count = 256
    buffer_size: Count = 100_000
    learning_rate: Weight = 2e-3
    gamma: Share = 0.98
    target_interval: Count = 25
    """In updates."""
    exploration_share: Annotated[float, Meta(gt=0)] = 0.3
    """Of the run, over which the chance of a random action falls from 1."""
    final_exploration: Share = 0.03


class NetworkConfig(Struct, frozen=True, forbid_unknown_fields=True):
    width: Count = 64
    slot_width: Count = 32


def default_steps(masked: bool) -> int:
    """Enough to converge. Without a mask, most of the steps go into finding the first successes."""
    return 1_000_000 if masked else 2_000_000
