"""Synthetic dialogues, for a domain that has no logs: the rule policy serving goals drawn from the database."""

from collections.abc import Sequence

import numpy as np

from todflow_sim.acts import N_SYSTEM_ACTS, N_SYSTEM_SLOT_ACTS, SystemAct
from todflow_sim.corpus import Corpus
from todflow_sim.dialogue import Dialogue, Goal
from todflow_sim.engine.records import Array
from todflow_sim.personas import default_habits
from todflow_sim.policy import Features, rule_policy
from todflow_sim.simulator import GoalSet, Simulator


def synthesise(corpus: Corpus, goals: Sequence[Goal], seed: int) -> list[Dialogue]:
    goal_set, rng = GoalSet(corpus, goals), np.random.default_rng(seed)
    rows = np.arange(len(goal_set.playable))
    simulator = Simulator(corpus, len(rows), goal_set, default_habits(), record=True)
    observations = np.zeros((len(rows), simulator.n_features), np.float32)
    simulator.seed(seed)
    simulator.reset(observations, rows, goal_set.playable)
    while len(rows := np.flatnonzero(simulator.states["ending"] == 0)):
        simulator.step(observations, _vary(rule_policy(observations), observations, rng), rows)
    return [Dialogue(goals[number], turns) for number, turns in zip(goal_set.playable, simulator.turns, strict=True)]


def _vary(actions: Array, observations: Array, rng: np.random.Generator) -> Array:
    """Leaves to chance what is a matter of taste, or a graph learned from these dialogues would leave no choice."""
    seen, n = Features(observations), len(actions)
    slotless = actions[:, -N_SYSTEM_ACTS:]
    requests = actions[:, SystemAct.REQUEST : N_SYSTEM_SLOT_ACTS - N_SYSTEM_ACTS : N_SYSTEM_SLOT_ACTS]
    draws = rng.random(requests.shape) * requests
    requests &= (draws > 0.5) | (draws == draws.max(axis=1, keepdims=True))
    slotless[:, SystemAct.INFORM_COUNT] = (seen["system.search"] & seen["found"])[:, 0] & (rng.random(n) < 0.5)
    modest = slotless[:, SystemAct.OFFER_INTENT] & (rng.random(n) < 0.3)
    slotless[:, SystemAct.OFFER_INTENT] &= ~modest
    slotless[:, SystemAct.REQ_MORE] |= modest
    return actions
