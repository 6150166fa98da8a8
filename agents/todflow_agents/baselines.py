"""Agents that learn nothing. Like every agent, they never see the goal."""

import numpy as np

from todflow_agents.protocol import Memoryless, Percept
from todflow_env.batch import FREE, OFF, ON
from todflow_sim.engine.records import Array
from todflow_sim.policy import Thresholds, rule_policy


class RuleAgent(Memoryless):
    """Asks for what is missing, checks what is doubtful, calls, and answers what was asked."""

    def __init__(self, thresholds: Thresholds | None = None) -> None:
        self.thresholds = thresholds or Thresholds()

    def act(self, percept: Percept) -> Array:
        return rule_policy(percept.observations, self.thresholds)


class RandomAgent(Memoryless):
    """Tosses a coin for each act that the mask leaves free."""

    def __init__(self, seed: int = 0) -> None:
        self.rng = np.random.default_rng(seed)

    def act(self, percept: Percept) -> Array:
        heads = self.rng.integers(0, 2, percept.masks.shape, bool)
        return (percept.masks == ON) | ((percept.masks == FREE) & heads)


class EagerAgent(Memoryless):
    """Does all that the mask allows, which shows how much of the work the graph does alone."""

    def act(self, percept: Percept) -> Array:
        return percept.masks != OFF
