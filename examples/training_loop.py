"""REINFORCE with a linear policy in plain NumPy, on the batched environment.

The graph says only what can be done, so what should be done is left to learn.
"""

import gymnasium
import numpy as np
from scipy.special import expit

from todflow_env.batch import FREE, ON

N_ENVS, N_UPDATES, LEARNING_RATE = 256, 40, 3.0

envs = gymnasium.make_vec("todflow_env:TODFlow/Demo-v0", num_envs=N_ENVS, graph={"can_only": True})
weights = np.zeros((*envs.single_observation_space.shape, *envs.single_action_space.shape))
rng = np.random.default_rng(0)

for update in range(N_UPDATES + 1):
    observations, info = envs.reset(seed=update * N_ENVS)
    playing, returns, steps = np.ones(N_ENVS, bool), np.zeros(N_ENVS), []
    while playing.any():  # one episode in each row: a row that has ended starts another, which is ignored
        chances, free = expit(observations @ weights), info["action_mask"] == FREE
        actions = np.where(free, rng.random(chances.shape) < chances, info["action_mask"] == ON)
        steps.append((observations, (actions - chances) * free * playing[:, None]))
        observations, rewards, ended, _, info = envs.step(actions)
        returns += rewards * playing
        playing &= ~ended
    advantages = (returns - returns.mean())[:, None]
    weights += LEARNING_RATE * sum(seen.T @ (scores * advantages) for seen, scores in steps) / N_ENVS
    if update % 10 == 0:
        print(f"update {update:2}, return: {returns.mean():.3f}")
