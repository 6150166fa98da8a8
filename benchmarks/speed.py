"""Steps a CPU second through each interface, on one core, with masks, observations and resets included.

The actions are the rule agent's. They are recorded first and then replayed from the same seed, so that the figures
are those of whole, successful dialogues and hold none of a policy's time.
"""

import time

import gymnasium
import numpy as np
from common import corpus_keywords, corpus_parser, print_table, rounded

from todflow_agents import evaluate
from todflow_env.text import TextView
from todflow_sim.policy import rule_policy

ID = "todflow_env:TODFlow/Demo-v0"
SETTINGS = {"clean": {}, "hard": {"noise": 0.3, "user": "mixed"}, "shaped": {"shaping": 1}}


def best_rate(run, n_steps, repeats=3):
    seconds = []
    for _ in range(repeats):
        started = time.process_time()
        run()
        seconds.append(time.process_time() - started)
    return n_steps / min(seconds)


def batched(n, keywords, mode="NextStep"):
    envs = gymnasium.make_vec(ID, num_envs=n, autoreset_mode=mode, **keywords)
    observations, actions, n_steps, ended = envs.reset(seed=0)[0], [], 0, np.zeros(n, bool)
    for _ in range(min(max(300_000 // n, 40), 3000)):
        actions.append(rule_policy(observations))
        n_steps += n - ended.sum() * (mode == "NextStep")  # a step that only resets is not counted
        observations, _, ended, _, _ = envs.step(actions[-1])

    def run():
        envs.reset(seed=0)
        for action in actions:
            envs.step(action)

    return best_rate(run, n_steps)


def replay(env, actions):
    env.reset(seed=0)
    for action in actions:
        if env.step(action)[2]:
            env.reset()


def single(keywords):
    env = gymnasium.make(ID, **keywords)
    observation, actions = env.reset(seed=0)[0], []
    for _ in range(5000):
        actions.append(rule_policy(observation[None])[0])
        observation, _, ended, _, _ = env.step(actions[-1])
        observation = env.reset()[0] if ended else observation
    return best_rate(lambda: replay(env, actions), len(actions))


def text(keywords):
    env, messages = TextView(gymnasium.make(ID, **keywords)), ["Is there anything else I can help with?"] * 300
    return best_rate(lambda: replay(env, messages), len(messages))


def evaluation(keywords):
    n_steps = sum(row["steps"] for row in evaluate("rule", 10_000, **keywords))
    return best_rate(lambda: evaluate("rule", 10_000, **keywords), n_steps)


def main():
    keywords = corpus_keywords(corpus_parser(__doc__).parse_args())
    interfaces = {
        "single, `gymnasium.make`": single,
        **{f"batched, {n:,}": lambda keywords, n=n: batched(n, keywords) for n in (16, 256, 1024, 16_384)},
        "batched, 1,024, same-step": lambda keywords: batched(1024, keywords, "SameStep"),
        "text view, free text through the NLU": text,
        "`evaluate`, with the rule agent's time": evaluation,
    }
    rows = (
        [name, *(rounded(rate(keywords | more)) for more in SETTINGS.values())] for name, rate in interfaces.items()
    )
    print_table(["steps a second", *SETTINGS], rows)


if __name__ == "__main__":
    main()
