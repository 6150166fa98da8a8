# mypy: disable-error-code="import-not-found"
"""The requests that ConvLab's process answers: one dialogue with its user, and any number with its policies."""

import random
from copy import copy, deepcopy
from typing import Any

import numpy as np
import torch
from convlab.dialog_agent.agent import PipelineAgent
from convlab.dialog_agent.env import Environment
from convlab.dst.rule.multiwoz import RuleDST
from convlab.evaluator.multiwoz_eval import MultiWozEvaluator
from convlab.policy.rule.multiwoz import RulePolicy

from .policies import Acts, load_policy


class Server:
    def __init__(self) -> None:
        self.tracker, self.evaluator = RuleDST(), MultiWozEvaluator()
        user = PipelineAgent(None, None, RulePolicy(character="usr"), None, "user")
        self.env = Environment(None, user, None, copy(self.tracker), self.evaluator)
        self.policies: list[Any] = []
        self.sessions: dict[tuple[int, int], tuple[Any, Any]] = {}

    def tables(self) -> dict[str, Any]:
        return {domain: self.evaluator.dbs[domain] for domain in ("hotel", "restaurant", "train")}

    def seed(self, seed: int) -> None:
        random.seed(seed)
        np.random.seed(divmod(seed, 2**32))  # noqa: NPY002, as ConvLab draws from the global generators
        torch.default_generator.manual_seed(seed)

    def reset(self, seed: int) -> dict[str, Any]:
        self.seed(seed)
        return {"acts": self.env.reset()["user_action"], "goal": self.evaluator.goal}

    def step(self, acts: Acts) -> dict[str, Any]:
        state, reward, done = self.env.step(acts)
        return {"acts": state["user_action"], "reward": reward, "ending": self._ending() if done else ""}

    def _ending(self) -> str:
        """The evaluator's verdict. A failure is named for the first of its checks that does not pass."""
        evaluator = self.evaluator
        if evaluator.task_success():
            return "success"
        if not evaluator.check_booking_done():
            return "not_booked"
        if evaluator.inform_F1()[1] not in (None, 1):
            return "unanswered"
        return "wrong_booking_values" if evaluator.success else "wrong_entity"

    def load(self, name: str, folder: str) -> int:
        self.policies.append(load_policy(name, folder))
        return len(self.policies) - 1

    def begin(self, policy: int, rows: list[int]) -> None:
        """Shallow copies share the weights and tables, and `init_session` gives each a memory of its own."""
        for row in rows:
            self.sessions[policy, row] = copy(self.tracker), copy(self.policies[policy])
            for part in self.sessions[policy, row]:
                part.init_session()

    def predict(self, policy: int, turns: list[tuple[int, Acts, list[str]]]) -> list[Acts]:
        """For each row, the policy's answer to the user's acts, given the domains in which a booking stands."""
        answers = []
        for row, acts, booked in turns:
            tracker, own = self.sessions[policy, row]
            tracker.state |= {"user_action": acts, "booked": {domain: [{"": ""}] for domain in booked}}
            tracker.state["system_action"] = said = own.predict(deepcopy(tracker.update(acts)))
            answers.append([[str(part) for part in act] for act in said])
        return answers
