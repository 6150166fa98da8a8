"""A Discrete view of the environment, for learners such as DQN: an action is one of the act sets in the logs."""

from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from todflow_env.batch import OFF, ON, DialogueBatch
from todflow_env.bits import unpack
from todflow_env.single import DialogueEnv
from todflow_sim.engine.records import Array
from todflow_sim.errors import InputError
from todflow_sim.replay import logged_steps

MAX_SETS = 2048


def logged_act_sets(batch: DialogueBatch, limit: int = MAX_SETS) -> Array:
    """(sets, bits): the system's steps in the training split, commonest first. Single acts fill any room left."""
    corpus, train_split = batch.corpus, batch.config.train_split
    acts = logged_steps(corpus, corpus.select(train_split, train_split)).acts
    sets, counts = np.unique(acts[acts.any(axis=1)], axis=0, return_counts=True)
    logged = unpack(sets[np.argsort(-counts, kind="stable")], corpus.n_slots)
    singles = np.eye(batch.n_actions, dtype=bool)[~logged[logged.sum(axis=1) == 1].any(axis=0)]
    return np.concatenate([logged, singles])[:limit].astype(np.int8)


def set_masks(sets: Array, masks: Array) -> Array:
    """(dialogues, sets): the sets that keep to each mask, or where none does, those that break it least."""
    # A set breaks a mask once for each act that is off and in it, and once for each that is on and not in it.
    breaches = ((masks == OFF).astype(np.float32) - (masks == ON)) @ sets.T.astype(np.float32)
    return breaches == breaches.min(axis=1, keepdims=True)


class DiscreteView(gymnasium.Wrapper[Any, Any, Any, Any]):
    """`Discrete(len(sets))` actions. `info["action_mask"]` and `action_masks()` mark the sets that the graph allows."""

    def __init__(self, env: gymnasium.Env[Array, Array], limit: int = MAX_SETS) -> None:
        super().__init__(env)
        if not isinstance(env.unwrapped, DialogueEnv):
            raise InputError("DiscreteView wraps a single dialogue environment")
        self.sets = logged_act_sets(env.unwrapped.batch, limit)
        self.action_space = gymnasium.spaces.Discrete(len(self.sets))
        self._mask = np.ones(len(self.sets), bool)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, self._with_mask(info)

    def step(self, action: int) -> tuple[Array, SupportsFloat, bool, bool, dict[str, Any]]:
        if not 0 <= action < len(self.sets):
            raise InputError(f"an action of the Discrete view is from 0 to {len(self.sets) - 1}, not {action}")
        observation, reward, terminated, truncated, info = self.env.step(self.sets[action])
        return observation, reward, terminated, truncated, self._with_mask(info)

    def action_masks(self) -> Array:
        return self._mask.copy()

    def _with_mask(self, info: dict[str, Any]) -> dict[str, Any]:
        self._mask = set_masks(self.sets, info["action_mask"][None])[0]
        return info | {"action_mask": self._mask.astype(np.int8)}
