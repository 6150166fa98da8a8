"""The one protocol that every agent follows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, runtime_checkable

from todflow_sim.dialogue import Turn
from todflow_sim.engine.records import Array
from todflow_sim.tracked import TrackedState

View = Literal["arrays", "acts", "text"]


@dataclass
class Percept:
    """What an agent is shown of the dialogues in which it has to act. Each field has an entry for each of them."""

    rows: Array
    """Which of the batch's dialogues these are, for an agent that remembers."""
    observations: Array
    """Empty in the `text` view."""
    masks: Array
    """0 for a bit that is off, 1 for one that is on, 2 for a free one."""
    services: Array
    """The active service, by its position in `corpus.services`."""
    histories: list[list[Turn]] = field(default_factory=list)
    """For the `acts` view, each turn so far with its acts as heard. For the `text` view, with its text instead."""
    states: list[list[TrackedState]] = field(default_factory=list)
    """For the `acts` view, the tracked state of each service, the active one last."""


@runtime_checkable
class Agent(Protocol):
    view: View

    def reset(self, rows: Array) -> None:
        """New episodes are starting in these rows."""

    def act(self, percept: Percept) -> Array | Sequence[Turn]:
        """A row of action bits for each dialogue, whose values the world fills in.

        Or a turn for each, with values of its own that the judge checks: a call, acts, or text alone.
        """


@runtime_checkable
class RankingAgent(Agent, Protocol):
    def candidates(self, percept: Percept, k: int) -> Array:
        """(dialogues, k, bits): actions that it might take, best first."""


class Memoryless:
    """A base for agents that read the arrays and remember nothing."""

    view: View = "arrays"

    def reset(self, rows: Array) -> None:
        pass
