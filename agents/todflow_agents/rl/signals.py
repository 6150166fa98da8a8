"""What our learners make of the simulator's state while they train. None of it reaches a policy's input."""

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from todflow_agents.rl.vec_env import DialogueVecEnv
from todflow_env.batch import DialogueBatch, Outcome
from todflow_sim.engine.records import Array


class EarlyCosts(DialogueVecEnv):
    """Charges each step's costs as they arise and refunds them at the end, so that no episode's total changes.

    The environment settles all costs on the last step, from where a learner can hardly trace a needless act. Costs
    are only ever paid on a success, so the charge grows with the recent success rate: at full weight from the
    start, it would teach silence before the way to succeed was found.

    The penalty for violations is centred on the batch's mean. Otherwise the quickest way to stop paying it would be
    to drive the user away. It also fades out: the graph is not always right, and would hold the best policy back.
    """

    MEMORY = 2000  # episodes
    FADE = 0.5  # of the run

    def __init__(self, batch: DialogueBatch) -> None:
        super().__init__(batch)
        self.progress = 0.0
        """The share of the run that is done, which the learner keeps up to date."""
        self._success_rate = 0.0
        self._costs, self._charged = np.zeros((2, batch.n))

    def _rewards(self, out: Outcome) -> Array:
        states, weights = self.batch.states, self.batch.config.reward
        costs = weights.step * states["steps"] + weights.needless * states["needless"]
        charge = self._success_rate**2 * (costs - self._costs)
        charged = self._charged + charge
        self._costs, self._charged = costs * ~out.ended, charged * ~out.ended
        outcomes = self.batch.succeeded()[out.ended]
        self._success_rate += (outcomes - self._success_rate).sum() / max(self.MEMORY, len(outcomes))
        penalties = self.batch.flows["violation_reward"]
        guidance = max(1 - self.progress / self.FADE, 0) * (penalties - penalties.mean())
        return out.rewards - penalties + guidance - charge + charged * out.ended


class PrivilegedView(EarlyCosts):
    """Follows each observation with what only the critic may see (an asymmetric actor-critic, Pinto et al. 2018).

    Under noise, an episode's fate lies mostly in what is hidden: the patience left, and the values misheard. A critic
    that cannot see them takes luck for skill. Nor can it see the shaping that the last step will take back.
    """

    N_PRIVILEGED = 12

    def __init__(self, batch: DialogueBatch) -> None:
        super().__init__(batch)
        self.observation_space = spaces.Box(-np.inf, np.inf, (batch.n_features + self.N_PRIVILEGED,), np.float32)

    def reset(self) -> Array:
        return self._extended(super().reset())

    def step_wait(self) -> VecEnvStepReturn:
        _, rewards, ended, infos = super().step_wait()
        return self._extended(self._out.observations), rewards, ended, infos

    def _extended(self, observations: Array) -> Array:
        states, rows = self.batch.states, self.batch.all_rows
        agenda, frames, active = states["agenda"], states["frames"], states["active"]
        told, filled = agenda["wanted"] & ~agenda["unsaid"], frames["filled"][rows, active]
        slots = np.arange(self.batch.corpus.n_slots)
        differing = (frames["values"][rows, active, : len(slots)] != agenda["want"][:, : len(slots)]) @ (1 << slots)
        settled = agenda["ledger"]["settled"][rows, agenda["task"]]
        n_tasks = agenda["n_tasks"] - agenda["task"] - settled
        patience = (states["patience"] - agenda["annoyance"]) / 100
        privileged = [  # each scaled to about 1
            patience,
            np.minimum(patience, 0.8),
            np.minimum(patience / (n_tasks + 0.3), 2),
            n_tasks / 3,
            settled,
            (states["step_limit"] - states["steps"]) / 40,
            np.bitwise_count(told & filled & differing),
            np.bitwise_count(told & ~filled),
            np.bitwise_count(agenda["unsaid"]) / 2,
            *(3 * owed for owed in (self._costs, self._charged, self.batch.flows["potential"])),
        ]
        return np.concatenate([observations, np.transpose(privileged)], axis=1, dtype=np.float32)
