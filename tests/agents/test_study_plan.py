import pytest

from todflow_agents.study.grid import merge
from todflow_agents.study.planning import plan
from todflow_sim.errors import InputError

SWEEP = {
    "seeds": 2,
    "ppo": {"n_envs": 8},
    "arms": {"no graph": {"mask": "none", "shaping": 0}, "masked": {"ppo": {"n_epochs": 3}}},
    "grid": {"setting": {"clean": "", "hard": {"noise": 0.3}}, "ppo.learning_rate": [0.1, 0.2]},
    "baselines": {"rule": "", "free": {"agent": "random", "arm": "no graph"}},
}


def by_name(settings, overrides=None):
    return {str(job): job for job in plan(settings, overrides)}


def test_settings_merge():
    assert merge({"a": {"b": 1, "c": 2}, "d": 3}, {"a.b": 4, "d": "null"}) == {"a": {"b": 4, "c": 2}}
    assert merge({"graph": "paper"}, {"graph.depth": 3}) == {"graph": {"method": "paper", "depth": 3}}


def test_the_grid_makes_worlds_arms_and_baselines():
    jobs = by_name(SWEEP)
    assert len(jobs) == len({job.folder for job in jobs.values()}) == 2 * (2 * 2 * 2 + 2)
    settings = jobs["hard: masked, ppo.learning_rate=0.2, seed 1"].settings
    assert (settings["noise"], settings["seed"], settings["mask"]) == (0.3, 1, "enforce")
    assert [settings["ppo"][name] for name in ("n_envs", "n_epochs", "learning_rate")] == [8, 3, 0.2]
    free = jobs["hard: free"]
    assert (free.agent, free.settings["mask"], free.settings["noise"]) == ("random", "none", 0.3)
    seeds = [job.settings.get("seed", 0) for job in jobs.values()]
    assert seeds == sorted(seeds)


def test_special_cases_win_over_the_grid_and_options_over_all():
    special = [{"when": {"arm": "masked", "setting": "hard"}, "then": {"steps": 5, "checks": 2}}]
    jobs = by_name(SWEEP | {"steps": 9, "special": special}, {"checks": 4}).values()
    assert {(job.world, job.arm[:6]) for job in jobs if job.settings.get("steps") == 5} == {("hard", "masked")}
    assert {job.settings["checks"] for job in jobs if not job.agent} == {4}


def test_a_folder_changes_with_what_the_run_depends_on_and_nothing_else(tmp_path):
    def folder(**settings):
        return plan({"seeds": 1} | settings)[0].folder

    assert folder() == folder(noise=0, trials=2, seeds=3, dqn={"gamma": 0.5}) != folder(noise=0.1)
    first, second = tmp_path / "first.txt", tmp_path / "second.txt"
    for path in (first, second):
        path.write_text("never greet")
    before = folder(rules=str(first))
    first.write_text("never welcome")
    assert folder(rules=str(second)) == before != folder(rules=str(first))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"arms": {"a": {}, "b": {"ppo": {"rate": 1}}}, "baselines": []}, "clean: b.*unknown field `rate`"),
        ({"grid": {"user": ["terse", "grumpy"]}}, "grumpy"),
        ({"grid": {"split": ["nowhere"]}}, "no 'nowhere' split"),
        ({"grid": {"noise": []}}, "grid.noise is empty"),
        ({"grid": {"setting": {"hard": "0.3"}}}, "grid.setting.hard must be settings"),
        ({"grid": {"corpus": ["sgd", "multiwoz"]}, "data": "x.zip"}, "cannot serve several corpora"),
        ({"arms": {"noisy": {"noise": 0.1}}}, "Make it a `grid` axis"),
        ({"arms": {"a b": {}, "A, b": {}}, "baselines": []}, "too like it"),
        ({"baselines": ["rul"]}, "did you mean 'rule'"),
        ({"baselines": {"eager": {"arm": "maskd"}}}, "did you mean 'masked'"),
        ({"special": [{"when": {"setting": "hrd"}, "then": {}}]}, "did you mean 'hard'"),
        ({"special": [{"when": {"arm": "masked"}, "then": {"noise": 0.5}}]}, "not in the same world"),
        ({"seed": 1}, "takes `seeds`"),
        ({"seeds": 0}, "seeds"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(InputError, match=message):
        plan(SWEEP | change)


def test_skipped_cells_are_left_out():
    jobs = plan(SWEEP | {"skip": [{"arm": "masked", "setting": "hard"}, {"arm": "rule"}]})
    kept = {"clean": {"no graph", "masked", "free"}, "hard": {"no graph", "free"}}
    assert {world: {job.arm.partition(",")[0] for job in jobs if job.world == world} for world in kept} == kept
    with pytest.raises(InputError, match="nothing to run"):
        plan(SWEEP | {"skip": [{}]})
