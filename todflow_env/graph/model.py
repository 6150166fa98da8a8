"""A graph as a person reads and edits it, and its file format."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from todflow_sim.acts import N_SYSTEM_SLOT_ACTS, N_USER_SLOT_ACTS, SYSTEM_ACTS, USER_ACTS
from todflow_sim.engine.statuses import FLAGS, INTENT_STATUSES, STATUS_NAMES
from todflow_sim.errors import InputError, unknown
from todflow_sim.storage import MIB, read, write_json

FORMAT_VERSION = 1
MAX_BYTES = 64 * MIB  # the paper's graphs for both of SGD's speakers take 2 or 3

Speaker = Literal["system", "user"]
SPEAKERS: tuple[Speaker, ...] = ("system", "user")
ACTS = {"system": SYSTEM_ACTS, "user": USER_ACTS}
N_SLOT_ACTS = {"system": N_SYSTEM_SLOT_ACTS, "user": N_USER_SLOT_ACTS}

ALWAYS = "always"
SLOT, SERVICE = "slot", "service"
"""Besides statuses, a literal may say which slot or service it is: `slot(area)`, `service(hotel)`."""

_LITERAL = re.compile(r"(not\s+)?(any\s+)?([\w.]+)(?:\((.+)\))?")


class Term(NamedTuple):
    """A literal: a status or its negation.

    A slot status is about the act's own slot, unless it names one, as in `filled(city)`, or is about `any` slot.
    For an act without a slot it is always about any.
    """

    status: str
    argument: str = ""
    negated: bool = False
    any_slot: bool = False

    def __str__(self) -> str:
        return "not " * self.negated + "any " * self.any_slot + self.status + (self.argument and f"({self.argument})")

    @property
    def kind(self) -> str:
        """What its argument names."""
        return SERVICE if self.status == SERVICE else "intent" if self.status.startswith("intent_") else SLOT

    def __invert__(self) -> "Term":
        return self._replace(negated=not self.negated)

    @classmethod
    @lru_cache(maxsize=1 << 16)
    def parse(cls, text: str) -> "Term":
        match = _LITERAL.fullmatch(text.strip())
        if match is None:
            raise InputError(f"cannot read {text!r} as a literal, such as `not filled(city)`")
        term = cls(match[3], match[4] or "", bool(match[1]), bool(match[2]))
        if term.status not in (*STATUS_NAMES, SLOT, SERVICE):
            raise unknown("status", term.status, STATUS_NAMES)
        index = STATUS_NAMES.index(term.status) if term.status in STATUS_NAMES else None
        if index in FLAGS and term.argument:
            raise InputError(f"{term.status} takes no slot, in {text!r}")
        if (index is None or index in INTENT_STATUSES) and not term.argument:
            raise InputError(f"{term.status} needs a name in brackets")
        return term


def parse_clause(clause: str) -> list[Term]:
    # An "and" within brackets belongs to a name.
    return [] if clause.strip() == ALWAYS else [Term.parse(part) for part in re.split(r"\s+and\s+(?![^(]*\))", clause)]


def write_clause(terms: list[Term]) -> str:
    return " and ".join(map(str, sorted(terms, key=lambda term: term.negated))) or ALWAYS


class Rule(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """Conditions on an act. Each is a DNF: a list of clauses, of which one must hold.

    Rules add up: an act is allowed where any rule's `can` holds, and it is off if no rule allows it.
    """

    act: str
    slot: str = ""
    """Empty for every slot."""
    service: str = ""
    """Empty for every service."""
    speaker: Speaker = "system"
    can: list[str] = []
    """The paper's Can and not Shdnt, which it learns as one."""
    should: list[str] = []
    never: list[str] = []
    """A person's prohibition. Nothing overrides it."""
    source: str = ""
    """The sentence that a person wrote, if the rule came from one."""

    def __post_init__(self) -> None:
        if self.act not in ACTS[self.speaker]:
            raise unknown(f"{self.speaker} act", self.act, ACTS[self.speaker])
        if self.slot and not self.takes_slot:
            raise InputError(f"{self.act} takes no slot")
        for clause in self.clauses:
            parse_clause(clause)

    @property
    def takes_slot(self) -> bool:
        return ACTS[self.speaker].index(self.act) < N_SLOT_ACTS[self.speaker]

    @property
    def clauses(self) -> list[str]:
        return self.can + self.should + self.never

    @property
    def n_literals(self) -> int:
        return sum(len(parse_clause(clause)) for clause in self.clauses)


class FlowGraph(Struct, forbid_unknown_fields=True):
    version: int = FORMAT_VERSION
    corpus: str = ""
    """The one that it was learned on. Empty for a graph that fits any."""
    method: str = ""
    rules: list[Rule] = []

    def save(self, path: str | Path) -> None:
        write_json(Path(path), self)

    @classmethod
    def load(cls, path: str | Path) -> "FlowGraph":
        if (version := read(Path(path), _Versioned, MAX_BYTES).version) > FORMAT_VERSION:
            raise InputError(f"{path} is a graph of version {version}; this release reads {FORMAT_VERSION}")
        return read(Path(path), cls)


class _Versioned(Struct):
    version: int
