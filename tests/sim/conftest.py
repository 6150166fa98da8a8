import numpy as np
import pytest

from todflow_sim.personas import default_habits
from todflow_sim.policy import rule_policy
from todflow_sim.simulator import GoalSet, Simulator, verdict


class Table:
    """Some goals in play, one to a row."""

    def __init__(self, corpus, goals, **options):
        goal_set = GoalSet(corpus, goals)
        self.simulator = Simulator(corpus, len(goal_set.playable), goal_set, default_habits(), record=True, **options)
        self.states, self.turns = self.simulator.states, self.simulator.turns
        self.observations = np.zeros((self.simulator.n, self.simulator.n_features), np.float32)
        self.simulator.reset(self.observations, self.simulator.all_rows, goal_set.playable)

    def step(self, policy=rule_policy):
        self.simulator.step(self.observations, policy(self.observations), np.flatnonzero(self.states["ending"] == 0))

    def play(self, policy=rule_policy):
        while not self.states["ending"].all():
            self.step(policy)
        return self

    def until(self, condition):
        """Lets the rule policy play the first row until the latest turn meets a condition."""
        while not condition(self.turns[0][-1]):
            assert not self.states["ending"][0], "the episode ended first"
            self.step()
        return self

    def say(self, turn):
        """Plays a system turn with values of its own, and returns the last turn that came of it."""
        self.simulator.supply(self.simulator.all_rows, [turn])
        self.step()
        return self.turns[0][-1]

    @property
    def verdicts(self):
        return [verdict(*pair) for pair in zip(self.states["ending"], self.states["unmet"], strict=True)]


@pytest.fixture
def table():
    return Table
