"""What a training run needs of a reinforcement learner."""

from collections.abc import Callable
from typing import Protocol

from torch import nn
from torch.optim import Optimizer

from todflow_agents.rl.policy import PolicyAgent


class Learner(Protocol):
    network: nn.Module
    """All that the optimiser changes."""
    optimiser: Optimizer

    @property
    def agent(self) -> PolicyAgent: ...

    def learn(self, done: int, total: int, report: Callable[[int], None]) -> int:
        """Goes on from `done` steps to at least `total`, and returns how many. It calls `report` between updates."""
