"""The batched environment as a Stable-Baselines3 `VecEnv`, which is not Gymnasium's `VectorEnv`."""

from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from todflow_env.batch import DialogueBatch, Outcome, interleave
from todflow_env.single import dialogue_spaces
from todflow_sim.engine.records import Array


class DialogueVecEnv(VecEnv):
    """For any SB3 algorithm, MaskablePPO included. It needs no monitor: it reports each episode's unshaped return.

    Make it from the environment's keywords, `DialogueVecEnv(256, corpus="sgd", data=path)`, or from a batch.
    """

    def __init__(self, num_envs: int | DialogueBatch, **keywords: Any) -> None:
        self.batch = (
            num_envs if isinstance(num_envs, DialogueBatch) else DialogueBatch.from_keywords(num_envs, False, keywords)
        )
        self.render_mode = None
        super().__init__(self.batch.n, *dialogue_spaces(self.batch))
        self._out, self._seeded = self.batch.blank(), False

    def reset(self) -> Array:
        if self._seeds[0] is not None or not self._seeded:
            seeds = self._seeds if self._seeds[0] is not None else self.seed()
            self.batch.simulator.seed(np.array(seeds))
        self._reset_seeds()
        self._seeded, self._out = True, self.batch.reset(self.batch.blank(), self.batch.all_rows)
        return self._out.observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        batch = self.batch
        out = self._out = batch.step(batch.blank(), self._actions, batch.all_rows)
        rewards, ended, rows = self._rewards(out).astype(np.float32), out.ended.copy(), np.flatnonzero(out.ended)
        infos: list[dict[str, Any]] = [{} for _ in range(batch.n)]
        finals = (batch.succeeded(), batch.states["reward"], batch.states["steps"])
        for row, observation, success, reward, steps in zip(
            rows.tolist(), out.observations[rows], *(final[rows].tolist() for final in finals), strict=True
        ):
            infos[row] = {
                "is_success": success,
                "episode": {"r": reward, "l": steps},
                "terminal_observation": observation,
                "TimeLimit.truncated": False,
            }
        batch.reset(out, rows)
        return out.observations, rewards, ended, infos

    def _rewards(self, out: Outcome) -> Array:
        return out.rewards

    @property
    def masks(self) -> Array:
        return self._out.masks

    def action_masks(self) -> Array:
        return interleave(self.masks)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        """Calls a method of this adapter that answers for every row, which is how MaskablePPO asks for masks."""
        answers = getattr(self, method_name)(*args, **kwargs)
        return list(answers) if indices is None else [answers[index] for index in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self, attr_name, value)

    def env_is_wrapped(
        self, wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        # Saying that it is monitored has SB3's evaluation read the `episode` entries.
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def close(self) -> None:
        pass
