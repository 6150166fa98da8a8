"""Takes 100 million random steps, and fails on an observation or a reward out of range, or on memory that grows.

Random agents seldom get far, so the rows range from the rule agent with a rare slip to pure chance.
"""

import resource

import gymnasium
import numpy as np
from common import corpus_keywords, corpus_parser, print_table

from todflow_sim.policy import rule_policy

N_ENVS = 1024
N_REPORTS = 10
MAX_GROWTH = 1.02


def soak(envs, n_steps):
    rng, (observations, _) = np.random.default_rng(0), envs.reset(seed=0)
    slips = np.geomspace(0.001, 0.5, N_ENVS)[:, None]
    # Drawing takes longer than stepping, so each step's slips are a window on one long draw.
    flips, n_bits = rng.random((N_ENVS, 8192)) < slips, envs.single_action_space.n
    peaks, n_episodes, n_successes, rounds = [], 0, 0, -(-n_steps // N_ENVS // N_REPORTS)
    for report in range(1, N_REPORTS + 1):
        for start in rng.integers(flips.shape[1] - n_bits, size=rounds):
            actions = rule_policy(observations) ^ flips[:, start : start + n_bits]
            observations, rewards, ended, _, info = envs.step(actions)
            assert 0 <= observations.min() <= observations.max() <= 1
            assert np.isfinite(rewards).all()
            n_episodes += ended.sum()
            n_successes += info["final_info"]["is_success"].sum() if ended.any() else 0
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        assert peaks[-1] <= MAX_GROWTH * peaks[0], "memory has grown"
        yield f"{report * rounds * N_ENVS:,}", f"{n_episodes:,}", n_successes / n_episodes, peaks[-1] / peaks[0]


def main():
    parser = corpus_parser(__doc__)
    parser.add_argument("--steps", type=int, default=100_000_000)
    arguments = parser.parse_args()
    keywords = corpus_keywords(arguments) | {"mask": "advise", "shaping": 1, "noise": 0.3, "user": "mixed"}
    envs = gymnasium.make_vec("todflow_env:TODFlow/Demo-v0", N_ENVS, autoreset_mode="SameStep", **keywords)
    print_table(["steps", "episodes", "success", "peak memory, over the first"], soak(envs, arguments.steps))


if __name__ == "__main__":
    main()
