"""The one dialogue model: every corpus is read into it, and every episode is written in it."""

from typing import Literal

from msgspec import Struct

Row = dict[str, str]
Outcome = Literal["success", "failure", "alternative"]

INTENT_COLUMN = "_intent"
"""A row that has this key is a result of that intent alone. Any other row serves every intent."""


class Act(Struct, frozen=True, omit_defaults=True, gc=False):
    type: str
    """A name from `SYSTEM_ACTS` or `USER_ACTS`."""
    slot: str = ""
    value: str = ""
    """The slot's value, the intent's name, or the count."""
    service: str = ""
    """Empty means the active service."""
    said: str = ""
    """The value as the utterance spells it, where that differs."""

    def __str__(self) -> str:
        argument = "=".join(part for part in (self.slot, self.value) if part)
        return f"{self.type}({argument})" if argument else self.type


class Call(Struct, omit_defaults=True, gc=False):
    """An API call. An agent gives the first three fields, and the world the rest."""

    service: str
    intent: str
    parameters: Row = {}
    results: list[Row] = []
    """The first matching rows, or a booking's receipt or the alternative to it."""
    count: int = 0
    outcome: Outcome = "success"
    reference: str = ""
    inferred: bool = False
    """The corpus logs no calls, and its reader deduced this one."""

    def __str__(self) -> str:
        return f"{self.intent}({', '.join(f'{slot}={value}' for slot, value in self.parameters.items())})"


class Turn(Struct, omit_defaults=True, gc=False):
    """A user's turn, a system message or a system call."""

    speaker: Literal["user", "system"]
    acts: list[Act] = []
    text: str = ""
    call: Call | None = None

    def __str__(self) -> str:
        if self.call:
            found = f"{self.call.count} found" if self.acts[0].type == "search" else self.call.outcome
            return f"{self.acts[0].type:>7}: {self.call} -> {found}"
        parts, service = [], ""
        for act in self.acts:
            parts.append(f"[{act.service}] {act}" if self.speaker == "user" and act.service != service else str(act))
            service = act.service
        return f"{self.speaker:>7}: {' '.join(parts) or '(nothing)'}"


class Link(Struct, frozen=True, gc=False):
    """Points at a value of the entity that an earlier task ended on."""

    task: int
    slot: str


class Task(Struct, omit_defaults=True, gc=False):
    """One thing that the user wants: one offer from a search, or one booking."""

    service: str
    intent: str
    constraints: Row = {}
    links: dict[str, Link] = {}
    """Constraints that take their value from an earlier entity. `constraints` has it as it was in the log."""
    carried: list[str] = []
    """Constraints that the user only refers to."""
    first: Row = {}
    """What the user says before changing their mind."""
    asks: list[str] = []
    follows: bool = False
    """It revises the task before: another offer, other constraints, or a second try after a failure."""
    outcome: Outcome = "success"
    alternative: Row = {}
    """What a failed booking proposes instead."""
    rows: list[int] = []
    """The table rows that this search or booking returned in the log, the ones discussed first."""


class Goal(Struct, gc=False):
    id: str
    tasks: list[Task]

    @property
    def services(self) -> list[str]:
        return list(dict.fromkeys(task.service for task in self.tasks))


class Dialogue(Struct, gc=False):
    goal: Goal
    turns: list[Turn]

    @property
    def id(self) -> str:
        return self.goal.id
