import numpy as np
import pytest

from todflow_agents import evaluate
from todflow_agents.baselines import RuleAgent
from todflow_agents.conditioning import Conditioned, choose, condition, restrict
from todflow_agents.protocol import Memoryless, Percept
from todflow_sim.errors import InputError

ACTS = "abcdef"
MASK = np.array([[1, 2, 2, 2, 0, 0]], np.int8)  # a is due; e and f are outside Can


def bits(*candidates):
    return np.array([[[act in one for act in ACTS] for one in candidates]])


def letters(actions):
    return "".join(np.array(list(ACTS))[actions.ravel()])


def chosen(ranking, *candidates, rng=None):
    return letters(choose(bits(*candidates), MASK, ranking, rng))


@pytest.mark.parametrize(("conditions", "expected"), [("both", "ab"), ("can", "b"), ("should", "abe")])
def test_shd_adds_acts_and_can_removes_them(conditions, expected):
    assert letters(condition(bits("be")[0], restrict(MASK, conditions))) == expected


def test_compliance_takes_the_largest_set_after_conditioning_and_the_earliest_of_equals():
    assert chosen("compliance", "bef", "cd", "bc") == "acd"


def test_greedy_takes_the_first():
    assert chosen("greedy", "be", "abcd") == "ab"


def test_majority_counts_conditioned_sets():
    assert chosen("majority", "b", "b", "c", "ce", "acf") == "ac"


def test_violation_counts_added_acts_as_well_as_removed_ones():
    assert chosen("violation", "b", "ace", "ad") == "ad"


def test_violation_chooses_turn_by_turn():
    candidates = np.concatenate([bits("ab", "ace"), bits("abe", "ac")])
    assert list(map(letters, choose(candidates, MASK.repeat(2, axis=0), "violation", None))) == ["ab", "ac"]


def test_uniform_reaches_every_candidate():
    rng = np.random.default_rng(0)
    assert {chosen("uniform", "b", "c", "de", rng=rng) for _ in range(50)} == {"ab", "ac", "ad"}


class Rambler(Memoryless):
    """Knows the right action, but would rather do everything."""

    def act(self, percept):
        return np.ones_like(percept.masks)

    def candidates(self, percept, k):
        return np.stack([self.act(percept), RuleAgent().act(percept)], axis=1)


def test_the_wrapper_rescues_an_agent_in_simulation():
    def success(agent):
        return np.mean([episode["success"] for episode in evaluate(agent, 40, mask="advise")])

    assert success(Rambler()) < 0.2
    assert success(Conditioned(Rambler(), "violation")) > 0.9


def test_bad_settings_and_bad_candidates_are_named():
    with pytest.raises(InputError, match="did you mean 'majority'"):
        Conditioned(Rambler(), "majorty")
    with pytest.raises(InputError, match="at least 1"):
        Conditioned(Rambler(), candidates=0)
    agent = Rambler()
    agent.candidates = lambda percept, k: percept.masks
    with pytest.raises(InputError, match=r"candidates\(\) returned shape \(1, 6\)"):
        Conditioned(agent).act(Percept(np.arange(1), np.zeros((1, 1)), MASK, np.zeros(1, int)))
