import subprocess
import sys
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from stable_baselines3.common.env_checker import check_env as check_sb3_env

from todflow_env.config import Shaping
from todflow_env.graph.model import FlowGraph, Rule
from todflow_sim.dialogue import Goal, Task
from todflow_sim.errors import InputError
from todflow_sim.personas import Persona
from todflow_sim.policy import rule_policy

DEMO = "todflow_env:TODFlow/Demo-v0"
HARD = {"noise": 0.3, "user": "mixed", "shaping": 1}


@pytest.fixture(params=["Demo", "SGD", "MultiWOZ"])
def make(request):
    keywords = {}
    if request.param != "Demo":
        data = request.getfixturevalue("real_data")
        keywords = (
            {"data": data / "sgd.zip"} if request.param == "SGD" else {"data": data / "multiwoz", "train_split": "val"}
        )
    return lambda maker=gymnasium.make, **more: maker(f"todflow_env:TODFlow/{request.param}-v0", **keywords, **more)


def fumble(observations, rng):
    """The rule policy with a few bits flipped, so that episodes get far and end in many ways."""
    actions = rule_policy(observations)
    return actions ^ (rng.random(actions.shape) < 0.02)


def rollout(env, seed, n_steps=200):
    rng, trace = np.random.default_rng(0), [env.reset(seed=seed)[0]]
    for _ in range(n_steps):
        observation, reward, ended, _, info = env.step(fumble(trace[-1][None], rng)[0])
        trace += [np.array([reward, ended]), info["action_mask"], env.reset()[0] if ended else observation]
    return np.concatenate(trace)


def test_both_checkers_pass_without_warnings(make):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(make().unwrapped)
        check_sb3_env(make())


def test_a_seed_repeats_episodes(make):
    env = make(**HARD)
    first = rollout(env, 7)
    assert not np.array_equal(first, rollout(env, 8))
    assert np.array_equal(first, rollout(env, 7))
    assert np.array_equal(first, rollout(make(**HARD), 7))


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("mask", ["enforce", "none"])
def test_batched_and_single_agree_step_for_step(make, mode, mask):
    native = make(gymnasium.make_vec, num_envs=3, autoreset_mode=mode, mask=mask, **HARD)
    singles = gymnasium.vector.SyncVectorEnv([lambda: make(mask=mask, **HARD)] * 3, autoreset_mode=mode)
    rng, n_ended = np.random.default_rng(0), 0
    observations = native.reset(seed=5)[0]
    assert np.array_equal(observations, singles.reset(seed=5)[0])
    for _ in range(150):
        actions = fumble(observations, rng)
        (observations, *ours, info), (expected, *theirs, their_info) = native.step(actions), singles.step(actions)
        assert np.array_equal(observations, expected)
        assert np.array_equal(ours, theirs)
        assert np.array_equal(info["action_mask"], their_info["action_mask"])
        for row in np.flatnonzero(ours[1]):
            n_ended += 1
            assert (
                info.get("final_info", info)["is_success"][row]
                == their_info.get("final_info", their_info)["is_success"][row]
            )
            if mode == AutoresetMode.SAME_STEP:
                assert np.array_equal(info["final_obs"][row], their_info["final_obs"][row])
    assert n_ended > 10


def test_with_autoreset_off_only_the_chosen_rows_reset():
    envs = gymnasium.make_vec(DEMO, num_envs=8, autoreset_mode=AutoresetMode.DISABLED)
    observations, ended = envs.reset(seed=0)[0], np.zeros(8, bool)
    while not ended.any():
        observations, _, ended, _, _ = envs.step(rule_policy(observations))
    with pytest.raises(InputError, match="reset_mask"):
        envs.step(rule_policy(observations))
    after = envs.reset(options={"reset_mask": ended})[0]
    assert np.array_equal((after != observations).any(axis=1), ended)


def test_ordinary_wrappers_work_and_can_read_the_state():
    envs = RecordEpisodeStatistics(gymnasium.make_vec(DEMO, num_envs=4, shaping=1))
    observations = envs.reset(seed=0)[0]
    for _ in range(40):
        observations, rewards, *_ = envs.step(rule_policy(observations))
        terms = envs.unwrapped.reward_terms()
        assert np.allclose(rewards, terms["task"] + terms["progress"] + terms["violation"])
    assert envs.episode_count > 4
    assert envs.unwrapped.tracked_state(2)[-1].service == envs.unwrapped.last_turns(2)[-1].acts[-1].service


def test_nothing_that_the_user_has_not_said_changes_the_observation():
    def opening(constraints, *later):
        goal = Goal("goal", [Task("restaurants", "find_restaurant", constraints), *later])
        env = gymnasium.make(DEMO, goals=[goal], user=Persona(reticence=1e9), mask="none")
        seen = [env.reset(seed=0)[0]]
        for _ in range(2):  # the request for a cuisine, and the search
            seen.append(env.step(rule_policy(seen[-1][None])[0])[0])
        assert env.unwrapped.tracked_state()[-1].values == {"cuisine": "Thai"}
        return np.stack(seen)

    plain = opening({"cuisine": "Thai"})
    assert np.array_equal(plain, opening({"cuisine": "Thai", "price": "cheap", "terrace": "yes"}))
    assert np.array_equal(
        plain, opening({"cuisine": "Thai"}, Task("sights", "find_sight", {"kind": "garden"}, asks=["closes"]))
    )


@pytest.mark.parametrize("discount", [1.0, 0.9])
def test_potential_shaping_telescopes(discount):
    env = gymnasium.make(DEMO, shaping=Shaping(0.1, 0, discount), mask="advise", noise=0.2)
    rng, largest = np.random.default_rng(0), 0
    for seed in range(30):
        observation, ended, shaping = env.reset(seed=seed)[0], False, []
        while not ended:
            observation, reward, ended, _, _ = env.step(fumble(observation[None], rng)[0])
            shaping.append(reward - env.unwrapped.reward_terms()["task"])
        assert shaping @ discount ** np.arange(len(shaping)) == pytest.approx(0, abs=1e-9)
        largest = max(largest, *shaping)
    assert largest > 0.05


GRAPH = FlowGraph(
    rules=[
        Rule("greet", can=["always"], should=["always"]),
        Rule("req_more", can=["always"]),
        Rule("welcome", should=["always"]),
    ]
)


@pytest.mark.parametrize(
    ("mode", "shown", "played"),
    [("enforce", {"greet": 1, "req_more": 2}, ["greet"]), ("advise", {"greet": 1, "req_more": 2}, ["goodbye"])],
)
def test_mask_modes(mode, shown, played):
    env = gymnasium.make(DEMO, graph=GRAPH, mask=mode, shaping=Shaping(0, 0.5))
    mask, names = env.reset(seed=0)[1]["action_mask"], env.unwrapped.action_names()
    assert {name: flag for name, flag in zip(names, mask, strict=True) if flag} == shown
    assert env.unwrapped.action_masks().reshape(-1, 2).tolist() == [[flag != 1, flag != 0] for flag in mask]
    reward = env.step(np.array(names) == "goodbye")[1]
    assert [act.type for act in env.unwrapped.last_turns()[0].acts] == played
    assert reward == -1  # one act outside Can, and one Shd act left out


def test_without_a_graph_only_missing_slots_are_masked_and_a_mask_is_never_empty():
    for keywords in ({"mask": "none"}, {"graph": FlowGraph()}):
        env = gymnasium.make(DEMO, services=["sights"], **keywords)
        mask = env.reset(seed=0)[1]["action_mask"]
        assert mask.tolist() == [0 if "(slot" in name else 2 for name in env.unwrapped.action_names()]


def test_doubt_frees_confirming_over_any_should_rule():
    envs = gymnasium.make_vec(DEMO, num_envs=200, noise=0.3, services=["restaurants"])
    observations, info = envs.reset(seed=0)
    doubtful = observations[:, envs.feature_names().index("doubtful(cuisine)")] == 1
    masks = info["action_mask"][doubtful]
    assert doubtful.sum() > 10
    assert (masks[:, [envs.action_names().index(f"{act}(cuisine)") for act in ("confirm", "request")]] == 2).all()
    assert not (masks == 1).any()


def test_replays_a_goal_and_renders_it(demo):
    env, goal = gymnasium.make(DEMO, split="dev", render_mode="ansi"), demo.goal(demo.select("dev")[3])
    observation, ended = env.reset(options={"goal": goal.id})[0], False
    while not ended:
        observation, _, ended, _, info = env.step(rule_policy(observation[None])[0])
    assert info["is_success"]
    assert env.render().startswith(f"   user: [{goal.tasks[0].service}] inform_intent({goal.tasks[0].intent})")
    assert "ending: success" in env.render()
    with pytest.raises(InputError, match="call reset"):
        env.step(env.action_space.sample())


def test_any_action_has_a_defined_result(make):
    envs, rng = make(gymnasium.make_vec, num_envs=256, mask="none", noise=0.5, user="mixed"), np.random.default_rng(0)
    observations = envs.reset(seed=0)[0]
    for _ in range(150):
        flips = rng.random(envs.action_space.shape) < rng.choice([0.01, 0.1, 0.9], (256, 1))
        observations, rewards, *_ = envs.step(rule_policy(observations) ^ flips)
        assert observations in envs.observation_space
        assert ((rewards >= 0) & (rewards < 1)).all()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"noise": 2}, "noise"),
        ({"mask": "on"}, "mask"),
        ({"user": "ters"}, "did you mean 'terse'"),
        ({"services": ["ferry"]}, "did you mean 'ferries'"),
        ({"splt": "dev"}, "splt"),
        ({"mask": "none", "rules": "never greet"}, "--mask enforce"),
    ],
)
def test_bad_keywords_are_named(keywords, message):
    with pytest.raises(InputError, match=message):
        gymnasium.make(DEMO, **keywords)


def test_an_action_of_the_wrong_shape_is_named():
    env = gymnasium.make(DEMO).unwrapped
    env.reset(seed=0)
    with pytest.raises(InputError, match=r"shape \(51,\), not \(3,\)"):
        env.step([0, 1, 0])


def test_the_rules_give_the_same_episodes_uncompiled_and_need_no_torch(monkeypatch):
    script = f"""
import sys, gymnasium
from todflow_sim.policy import rule_policy
env = gymnasium.make({DEMO!r}, render_mode="ansi", **{HARD})
for seed in range(15):
    observation, ended = env.reset(seed=seed)[0], False
    while not ended:
        observation, _, ended, _, _ = env.step(rule_policy(observation[None])[0])
    print(env.render())
assert "torch" not in sys.modules
"""
    outputs = []
    for disabled in "01":
        monkeypatch.setenv("NUMBA_DISABLE_JIT", disabled)
        outputs.append(
            subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
        )
    assert outputs[0] == outputs[1]
    assert outputs[0].count("ending:") == 15
