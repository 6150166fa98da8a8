import csv
import json
import re

import numpy as np
import pytest
from scipy import stats
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from todflow_agents import evaluate
from todflow_agents.study.measuring import measure
from todflow_agents.study.records import Failure, Line, Measurement
from todflow_agents.study.report import write_report
from todflow_agents.study.statistics import arrival, difference, mean_interval, pass_k, rate_interval
from todflow_cli.main import main


def curve(*returns):
    return [{"steps": 100 * number, "return": value, "success": value} for number, value in enumerate(returns)]


def page_data(folder):
    page = (folder / "failures.html").read_text("utf-8")
    return json.loads(re.search(r'id="data">(.*?)</script>', page, re.S)[1])


def test_with_one_seed_a_difference_is_the_paired_t_interval():
    first, second = np.random.default_rng(0).random((2, 1, 30))
    assert difference(first, second)[1:] == pytest.approx(stats.ttest_rel(first[0], second[0]).confidence_interval())


@pytest.mark.parametrize(("seeds", "goals"), [(0.3, 0.05), (0.0, 1.0), (0.1, 0.5)])
def test_intervals_cover_the_truth_whether_seeds_or_goals_vary_most(seeds, goals):
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        shared = rng.normal(0, goals, 60)
        first, second = shared + rng.normal(0, seeds, (2, 5, 1)) + rng.normal(0, 0.3, (2, 5, 60))
        covered.append([low < 0 < high for _, low, high in (mean_interval(first), difference(first, second))])
    assert np.mean(covered, axis=0) == pytest.approx([0.955, 0.955], abs=0.035)


def test_a_perfect_rate_still_has_an_interval():
    assert rate_interval(np.ones((3, 100)), 4) == pytest.approx((1, 0.025**0.01, 1))


def test_pass_k():
    successes = np.array([[[1, 1], [1, 1], [1, 0]]], bool)
    assert [pass_k(successes, k) for k in (1, 2, 3)] == pytest.approx([5 / 6, 2 / 3, 1 / 2])


def test_an_arm_whose_median_seed_never_arrives_is_a_bound():
    quick, slow, never = curve(0, 1, 1), curve(0, 0, 1), curve(0, 0, 0)
    assert arrival([quick, slow, never], 0.9) == (200, False, [100, 200])
    assert arrival([quick, never, never], 0.9) == (200, True, [100])


def test_the_first_trial_is_what_evaluate_plays_and_failures_are_explained():
    settings = {"noise": 0.3, "services": ["ferries"]}
    measured, episodes = measure("eager", settings, 2, False), evaluate("eager", record=True, **settings)
    by_goal = {episode["goal"]: episode for episode in episodes}
    assert measured.returns[0] == [by_goal[goal]["return"] for goal in measured.goals] != measured.returns[1]
    assert {failure.cause for failure in measured.failures} == set(measured.endings[0]) - {"success"} != set()
    assert any(line.heard for failure in measured.failures for line in failure.lines)
    for failure in measured.failures:
        steps = [line for line in failure.lines if line.speaker != "user"]
        assert len(steps) == by_goal[failure.goal]["steps"]
        # Under an enforced mask, an explanation of the wrong state would show a blocked act as taken.
        assert all(step.why and not re.search(r"^blocked .*\*", step.why, re.M) for step in steps)


def test_a_report_holds_the_figures_and_keeps_names_as_text(tmp_path):
    odd = "=1+1 | $\\oops$ </script><b>é"
    provenance = {"env_version": 0, "corpus": "demo", "data_hash": "a", "split": "test", "mask": "none"}

    def seed(value, points):
        failures = [Failure("user_left", "b", "typical", [], [Line("user", "", odd)])]
        played = [["success", "user_left"]] * 2, [[value, 0]] * 2
        tune = {"success": value, "return": value}
        return Measurement(provenance, ["a", "b"], *played, failures, tune, 200 if points else None, points)

    world = {"best": [seed(1, curve(0, 1, 1))] * 2, odd: [seed(0.5, curve(0, 0.2, 0.5))], "rule": [seed(0.8, [])]}
    for _ in range(2):
        report = write_report({"$\\world$": world}, tmp_path)
    assert [row["return"] for row in report.differences if row["agent"] == "best"] == pytest.approx([0.25, 0.1])
    with (tmp_path / "results.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["agent"], row["steps_to_target"], row["is_bound"]) for row in csv.DictReader(file)]
    assert rows == [("best", "100", "False"), (f"'{odd}", "200", "True"), ("rule", "", "")]
    text = (tmp_path / "results.md").read_text("utf-8")
    assert "> 200" in text and r"=1+1 \| \$" in text and r"\<b>" in text
    assert page_data(tmp_path)["worlds"][0]["agents"][1]["causes"][0]["dialogues"][0]["lines"][0]["text"] == odd
    assert not re.search(r"https?:|src=|href=", (tmp_path / "failures.html").read_text("utf-8"))
    assert (tmp_path / "return.png").read_bytes().startswith(b"\x89PNG")
    events = EventAccumulator(str(tmp_path / "tensorboard" / "best")).Reload().Scalars("world/return")
    assert [(event.step, event.value) for event in events] == [(0, 0), (100, 1), (200, 1)]


def test_plain_agents_are_reported_without_a_sweep(tmp_path, capsys):
    options = ["--noise", "0.3", "--services", "ferries", "--trials", "2", "--out", str(tmp_path), "--json"]
    assert main(["report", "rule", "random", *options]) == 0
    printed = json.loads(capsys.readouterr().out)
    rule, lead = printed["results"][0], printed["differences"][0]
    assert 0 < rule["pass^2"] < rule["success"] and lead["return_low"] > 0
    assert page_data(tmp_path)["worlds"][0]["agents"][1]["causes"]
    assert main(["report", "rule", "--trials", "0"]) == 2
