"""Assembles the arrays that the engine runs on."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from todflow_sim.corpus import Corpus
from todflow_sim.engine.habits import N_CONTEXTS, N_HABITS
from todflow_sim.engine.records import SETTING, Array, World
from todflow_sim.values import Vocabulary, magnitude

Share = Annotated[float, Meta(ge=0, le=1)]

NO_ACTIONS = np.zeros((0, 0), np.int8)
NO_OBSERVATIONS = np.zeros((0, 0), np.float32)


class Reward(Struct, frozen=True, forbid_unknown_fields=True):
    """Failure pays 0. Success pays 1 less these costs, and at least `minimum`, so that giving up never pays."""

    step: Share = 0.01
    needless: Share = 0.01
    minimum: Share = 0.05


def build_world(
    corpus: Corpus, changes: Mapping[str, Array] | None = None, noise: float = 0.0, reward: Reward | None = None
) -> World:
    """The corpus's world. `changes` replaces arrays: the goals to draw from, or the user's habits."""
    reward = reward or Reward()
    arrays = corpus.arrays | {
        "playable": np.zeros(1, np.int64),
        "habits": np.zeros((1, N_HABITS, N_CONTEXTS)),
        "patience": np.ones(1),
        "setting": np.array(
            [(noise, reward.step, reward.needless, reward.minimum, corpus.first_reference, False)], SETTING
        ),
        **(changes or {}),
    }
    return with_new_values(World(**{name: arrays[name] for name in World._fields}), corpus.vocabulary)


def with_new_values(world: World, vocabulary: Vocabulary) -> World:
    """The world, brought up to date with values that a person or a text agent has added to the vocabulary."""
    if len(vocabulary) == len(world.magnitudes):
        return world
    added = [magnitude(value) for value in vocabulary.spellings[len(world.magnitudes) :]]
    return world._replace(magnitudes=np.concatenate([world.magnitudes, added]))
