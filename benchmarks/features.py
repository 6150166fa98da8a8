"""The features that speed.py times through their Python interfaces, each in a process of its own.

    python benchmarks/features.py batched '{"n": 1024, "corpus": "demo"}'

The environments play the rule agent's actions. These are recorded first and then replayed from the same seed, so that
the figures are those of whole dialogues, with masks, observations and resets, and hold none of a policy's time.
"""

import json
import sys
import time
import timeit

import gymnasium
import numpy as np
from numba.core import event

from todflow_agents import evaluate
from todflow_agents.protocol import Memoryless
from todflow_env.text import TextView
from todflow_sim.dialogue import Turn
from todflow_sim.policy import rule_policy

ID = "todflow_env:TODFlow/Demo-v0"
MESSAGE = "Is there anything else I can help with?"


def least_seconds(run):
    return min(timeit.repeat(run, "import gc; gc.enable()", number=1, repeat=5))


def compilation():
    seconds = []
    with event.install_timer("numba:compiler_lock", seconds.append):
        env = gymnasium.make(ID)
        env.step(env.action_space.sample(env.reset()[1]["action_mask"]))
    return seconds[0]


def batched(n, autoreset_mode="NextStep", **keywords):
    envs = gymnasium.make_vec(ID, num_envs=n, autoreset_mode=autoreset_mode, **keywords)
    observations, actions, n_steps, ended = envs.reset(seed=0)[0], [], 0, np.zeros(n, bool)
    for _ in range(min(max(300_000 // n, 40), 3000)):
        actions.append(rule_policy(observations))
        n_steps += n - ended.sum() * (autoreset_mode == "NextStep")  # a step that only resets is not counted
        observations, _, ended, _, _ = envs.step(actions[-1])

    def run():
        envs.reset(seed=0)
        for action in actions:
            envs.step(action)

    return n_steps / least_seconds(run)


def replay(env, actions):
    env.reset(seed=0)
    for action in actions:
        if env.step(action)[2]:
            env.reset()


def single(**keywords):
    env = gymnasium.make(ID, **keywords)
    observation, actions = env.reset(seed=0)[0], []
    for _ in range(5000):
        actions.append(rule_policy(observation[None])[0])
        observation, _, ended, _, _ = env.step(actions[-1])
        observation = env.reset()[0] if ended else observation
    return len(actions) / least_seconds(lambda: replay(env, actions))


def text(**keywords):
    env = TextView(gymnasium.make(ID, **keywords))
    return 300 / least_seconds(lambda: replay(env, [MESSAGE] * 300))


class Talker(Memoryless):
    view = "text"

    def act(self, percept):
        return [Turn("system", text=MESSAGE)] * len(percept.rows)


def batched_text(n, **keywords):
    evaluate(Talker(), 1, **keywords)
    started = time.perf_counter()
    n_steps = sum(episode["steps"] for episode in evaluate(Talker(), n, **keywords))
    return n_steps / (time.perf_counter() - started)


def evaluation(**keywords):
    return least_seconds(lambda: evaluate("rule", 10_000, **keywords))


if __name__ == "__main__":
    print(json.dumps(float(globals()[sys.argv[1]](**json.loads(sys.argv[2])))))
