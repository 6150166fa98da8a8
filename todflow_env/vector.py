"""The natively batched environment."""

from typing import Any, cast

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from todflow_env.batch import DialogueBatch, Inspectable, Outcome, interleave
from todflow_env.single import DialogueEnv, check_options, dialogue_spaces
from todflow_sim.engine.records import Array
from todflow_sim.errors import InputError

Info = dict[str, Any]


class DialogueVectorEnv(VectorEnv[Array, Array, Array], Inspectable):
    """Many `DialogueEnv`s in one compiled loop. Seeded with s, row i plays what a single one seeded with s + i does.

    `reset` takes the options `goal` (an id, or one for each row that resets) and `reset_mask`.
    """

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **keywords: Any,
    ) -> None:
        check_options(render_mode)
        self.num_envs, self.render_mode = num_envs, render_mode
        self._mode = AutoresetMode(autoreset_mode)
        self.metadata = DialogueEnv.metadata | {"autoreset_mode": self._mode}
        self.batch = DialogueBatch.from_keywords(int(num_envs), render_mode is not None, keywords)
        self.single_observation_space, self.single_action_space = dialogue_spaces(self.batch)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._latest: Outcome | None = None
        self._final_terms: dict[str, Array] | None = None

    def reset(self, *, seed: int | list[int] | None = None, options: Info | None = None) -> tuple[Array, Info]:
        check_options(None, options, "goal", "reset_mask")
        options, batch, out = options or {}, self.batch, self.batch.blank()
        rows = batch.all_rows
        if "reset_mask" in options:
            chosen = np.asarray(options["reset_mask"])
            if chosen.shape != rows.shape or chosen.dtype.kind != "b":
                raise InputError(f"reset_mask must be {len(rows)} booleans, not {chosen.dtype} of shape {chosen.shape}")
            rows, out = rows[chosen], Outcome(*(array.copy() for array in self._started()))
        if isinstance(seed, list):
            if len(seed) != self.num_envs:
                raise InputError(f"expected one seed or {self.num_envs}, not {len(seed)}")
            batch.simulator.seed(np.array(seed)[rows], rows)
        elif seed is not None or self._latest is None:
            super().reset(seed=seed)
            batch.simulator.seed(cast(int, self.np_random_seed), rows)
        goals = (
            np.array([self._goal_number(id_) for id_ in np.atleast_1d(options["goal"])]) if "goal" in options else None
        )
        if goals is not None and len(goals) not in (1, len(rows)):
            raise InputError(f"expected one goal or {len(rows)}, not {len(goals)}")
        self._latest, self._final_terms = batch.reset(out, rows, goals), None
        return out.observations, self._info(out.masks)

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Info]:
        batch, latest = self.batch, self._started()
        if self._mode == AutoresetMode.DISABLED and batch.states["ending"].any():
            raise InputError(f"rows {np.flatnonzero(latest.ended)} have ended: reset them with the option reset_mask")
        out = self._latest = batch.step(batch.blank(), np.asarray(actions), batch.all_rows, reset_ended=True)
        rewards, ended = out.rewards.copy(), out.ended.copy()
        verdicts: Info = {"is_success": batch.succeeded(), "_is_success": ended.copy()} if ended.any() else {}
        if verdicts and self._mode == AutoresetMode.SAME_STEP:
            rows, final = np.flatnonzero(ended), np.full(self.num_envs, None)
            for row, observation in zip(rows, out.observations[rows], strict=True):
                final[row] = observation
            final_info = verdicts | {"action_mask": out.masks.copy(), "_action_mask": ended.copy()}
            verdicts = {
                "final_obs": final,
                "_final_obs": ended.copy(),
                "final_info": final_info,
                "_final_info": ended.copy(),
            }
            self._final_terms = batch.reward_terms()
            batch.reset(out, rows)
        else:
            self._final_terms = None
        return out.observations, rewards, ended, np.zeros_like(ended), self._info(out.masks) | verdicts

    def _started(self) -> Outcome:
        if self._latest is None:
            raise InputError("call reset() first")
        return self._latest

    def _info(self, masks: Array) -> Info:
        return {"action_mask": masks.copy(), "_action_mask": np.ones(self.num_envs, bool)}

    def action_masks(self) -> Array:
        """The current masks in MaskablePPO's layout."""
        return interleave(self._started().masks)

    def reward_terms(self) -> dict[str, Array]:
        """The terms of the rewards that the latest step returned."""
        return self._final_terms or self.batch.reward_terms()

    def render(self) -> Any:
        return tuple(map(self.batch.transcript, range(self.num_envs))) if self.render_mode else None
