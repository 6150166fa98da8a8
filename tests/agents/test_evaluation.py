import numpy as np
import pytest

from todflow_agents import evaluate, summarise
from todflow_agents.baselines import RuleAgent
from todflow_agents.summary import wilson_interval
from todflow_sim.dialogue import Turn
from todflow_sim.errors import InputError
from todflow_sim.policy import Thresholds

HARD = {"noise": 0.3, "user": "mixed"}


@pytest.fixture(params=["demo", "sgd", "multiwoz"])
def success(request):
    keywords = {"corpus": request.param}
    if request.param != "demo":
        data = request.getfixturevalue("real_data")
        keywords |= (
            {"data": data / "sgd.zip"} if request.param == "sgd" else {"data": data / "multiwoz", "train_split": "val"}
        )
    return lambda agent, **more: summarise(evaluate(agent, 3000, **keywords, **more))["success"]


def test_the_rule_agent_succeeds_with_and_without_the_mask(success):
    assert min(success("rule"), success("rule", mask="none")) >= 0.99


def test_saying_everything_or_anything_fails(success):
    assert success("eager", mask="none") < 0.2
    assert success("random", mask="none") < 0.05


def test_the_hard_setting_rewards_heeding_confidence(success):
    rule = success("rule", **HARD)
    assert 0.7 < rule < 0.9
    assert success("rule", mask="none", **HARD) - rule <= 0.01
    assert max(success("eager", **HARD), success(RuleAgent(Thresholds(1, 1, 1, 1)), **HARD)) < rule - 0.1


def test_all_plays_each_goal_once(demo):
    assert sorted(row["goal"] for row in evaluate("rule", split="dev")) == sorted(
        demo.ids[n] for n in demo.select("dev")
    )


def test_agents_meet_the_same_goals_and_users_whatever_the_batch():
    rule, eager = (evaluate(agent, 1500, seed=3, **HARD) for agent in ("rule", "eager"))
    assert [(row["goal"], row["user"]) for row in rule] == [(row["goal"], row["user"]) for row in eager]
    assert evaluate("rule", 10, seed=3, **HARD) == rule[:10]
    assert evaluate("rule", 10, seed=4, **HARD) != rule[:10]


def test_the_summary_adds_up():
    summary = summarise(evaluate("eager", 400, **HARD))
    assert sum(summary["failures"].values()) == round(400 * (1 - summary["success"])) > 0
    assert summary["success_interval"][0] < summary["success"] < summary["success_interval"][1]
    assert summary["services"].keys() == {"ferries", "restaurants", "sights"}


def test_wilson_interval_matches_scipy():
    from scipy.stats import binomtest

    for successes, trials in [(0, 10), (7, 20), (50, 50)]:
        assert wilson_interval(successes, trials) == pytest.approx(
            tuple(binomtest(successes, trials).proportion_ci(method="wilson"))
        )


class Spy:
    def __init__(self, view):
        self.view, self.percepts, self.n_resets = view, [], 0

    def reset(self, rows):
        self.n_resets += len(rows)

    def act(self, percept):
        self.percepts.append(percept)
        return [Turn("system") for _ in percept.rows]


def test_each_view_shows_only_its_own():
    acts, text = Spy("acts"), Spy("text")
    assert not any(row["success"] for spy in (acts, text) for row in evaluate(spy, 3))
    assert acts.n_resets == 3
    assert acts.percepts[0].histories[0][0].acts[0].type == "inform_intent"
    assert acts.percepts[0].states[0][-1].intent == acts.percepts[0].histories[0][0].acts[0].value
    first = text.percepts[0]
    assert first.histories[0][0].text
    assert (first.histories[0][0].acts, first.states, first.observations.size) == ([], [], 0)


def test_a_wrong_shape_from_an_agent_is_named():
    agent = Spy("arrays")
    agent.act = lambda percept: np.zeros((len(percept.rows), 3))
    with pytest.raises(InputError, match=r"returned shape \(2, 3\)"):
        evaluate(agent, 2)
