"""The environment of one dialogue."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from todflow_env.batch import DialogueBatch, Inspectable, interleave
from todflow_sim.engine.records import Array
from todflow_sim.errors import InputError, unknown


def dialogue_spaces(batch: DialogueBatch) -> tuple[spaces.Box, spaces.MultiBinary]:
    return spaces.Box(0, 1, (batch.n_features,), np.float32), spaces.MultiBinary(batch.n_actions)


def check_options(render_mode: str | None = None, options: dict[str, Any] | None = None, *known: str) -> None:
    if render_mode not in (None, "ansi"):
        raise unknown("render mode", str(render_mode), ["ansi"])
    for name in options or ():
        if name not in known:
            raise unknown("reset option", name, known)


class DialogueEnv(gymnasium.Env[Array, Array], Inspectable):
    """The agent is the system in a dialogue with a simulated user, whose goal it never sees.

    ## Actions
    A set of acts, as bits: `request`, `inform`, `confirm` and `offer` for each slot of the active service, then the
    two calls and the slotless acts. `info["action_mask"]` marks each bit 0 (off), 1 (on) or 2 (free).

    ## Observations
    The tracker's statuses for each slot, then the global ones, all from 0 to 1.

    ## Rewards
    On the last step, 1 less small costs for a success, and 0 for a failure. Shaping, if on, is added at every step.

    ## Endings
    The user takes leave or loses patience, a wrong booking is made, or the steps run out. All of these terminate the
    episode. The last step has `info["is_success"]` and `info["ending"]`.

    The keywords are the fields of `EnvConfig`. `reset(options={"goal": id})` replays one goal.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **keywords: Any) -> None:
        check_options(render_mode)
        self.render_mode = render_mode
        self.batch = DialogueBatch.from_keywords(1, render_mode is not None, keywords)
        self.observation_space, self.action_space = dialogue_spaces(self.batch)
        self._out, self._seeded, self._over = self.batch.blank(), False, True
        self._observation, self._mask = self._out.observations[0], self._out.masks[0]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        check_options(None, options, "goal")
        super().reset(seed=seed)
        if seed is not None or not self._seeded:
            self.batch.simulator.seed(self.np_random_seed)
            self._seeded = True
        self.batch.reset(self._out, self.batch.all_rows, self._goal_number(options["goal"]) if options else None)
        self._over = False
        return self._observation.copy(), {"action_mask": self._mask.copy()}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if self._over:
            raise InputError("the episode has ended or not begun: call reset()")
        out = self.batch.step(self._out, np.asarray(action)[None], self.batch.all_rows)
        info: dict[str, Any] = {"action_mask": self._mask.copy()}
        self._over = out.ended.item()
        if self._over:
            info["ending"] = self.batch.verdict(0)
            info["is_success"] = info["ending"] == "success"
        return self._observation.copy(), out.rewards.item(), self._over, False, info

    def action_masks(self) -> Array:
        """The current mask in MaskablePPO's layout."""
        return interleave(self._mask)

    def reward_terms(self) -> dict[str, float]:
        return {name: values.item() for name, values in self.batch.reward_terms().items()}

    def render(self) -> Any:
        return self.batch.transcript(0) if self.render_mode else None
