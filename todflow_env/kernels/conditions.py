"""Evaluates a graph's conditions on status words: one clause decides an act for all slots at once."""

from collections import defaultdict
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from todflow_sim.acts import N_SYSTEM_ACTS, N_SYSTEM_SLOT_ACTS, SystemAct
from todflow_sim.engine.bits import ALL, members
from todflow_sim.engine.jit import kernel, rule
from todflow_sim.engine.records import INT, SET, Array, record
from todflow_sim.engine.reference import by_reference
from todflow_sim.engine.statuses import N_STATUSES, Status


class Kind(IntEnum):
    CAN = 0
    SHOULD = 1
    NEVER = 2


N_KINDS = len(Kind)
OWN_SLOT = 0

# `among` is the bits of the status to look at, or OWN_SLOT. `flip` is ALL for a negation.
LITERAL = record(status=SET, among=SET, flip=SET)
# `rule` and `number` say which clause of the graph this was spelled out from.
CLAUSE = record(slots=SET, kind=np.int32, act=np.int32, first=np.int32, end=np.int32, rule=np.int32, number=np.int32)
# A screen covers a run of a service's clauses. For each status that they test, it has the sets of those that can still
# hold if the status is empty, and if it is not. So a step looks at the few clauses that pass, and not at all of them.
SCREEN_WIDTH = 63
SCREEN = record(first=INT, clauses=SET, n_sieves=INT, sieves=(record(status=INT, passing=(SET, (2,))), (N_STATUSES,)))


class Conditions(NamedTuple):
    """A graph spelled out for each service of a corpus."""

    starts: Array  # where each service's clauses begin
    clauses: Array
    literals: Array
    first_screens: Array  # by service
    screens: Array

    @classmethod
    def of(cls, starts: Array, clauses: Array, literals: Array) -> "Conditions":
        runs = [range(start, end, SCREEN_WIDTH) for start, end in pairwise(starts)]
        first_screens = np.cumsum([0, *map(len, runs)])
        screens = np.zeros(first_screens[-1], SCREEN)
        for screen, (first, end) in zip(screens, ((first, run.stop) for run in runs for first in run), strict=True):
            covered = clauses[first : min(first + SCREEN_WIDTH, end)]
            passing = defaultdict[int, list[int]](lambda: [ALL, ALL])
            for offset, (start, stop) in enumerate(covered[["first", "end"]].tolist()):
                for status, among, flip in literals[start:stop].tolist():
                    if not flip or among == ALL:
                        passing[status][flip != 0] &= ~(1 << offset)
            screen.first, screen.clauses, screen.n_sieves = first, (1 << len(covered)) - 1, len(passing)
            screen.sieves[: len(passing)] = list(passing.items())
        return cls(starts, clauses, literals, first_screens, screens)


@rule
def holds(conditions: Conditions, position: int, status: Array) -> int:
    """The slots for which a clause holds."""
    clause = conditions.clauses[position]
    slots = clause.slots
    for index in range(clause.first, clause.end):
        literal = conditions.literals[index]
        value = status[literal.status]
        anywhere = ALL if value & literal.among else 0
        slots &= (value if literal.among == OWN_SLOT else anywhere) ^ literal.flip
    return slots


@rule
def evaluate(conditions: Conditions, service: int, status: Array, verdicts: Array) -> None:
    """Writes the slots for which each `Kind` of condition holds, by act."""
    for kind in range(N_KINDS):
        for act in range(N_SYSTEM_ACTS):
            verdicts[kind, act] = 0
    for number in range(conditions.first_screens[service], conditions.first_screens[service + 1]):
        screen = conditions.screens[number]
        passing = screen.clauses
        for index in range(screen.n_sieves):
            sieve = screen.sieves[index]
            passing &= sieve.passing[int(status[sieve.status] != 0)]
        for offset in members(passing):
            clause = conditions.clauses[screen.first + offset]
            verdicts[clause.kind, clause.act] |= holds(conditions, screen.first + offset, status)


@rule
def existing(status: Array, act: int) -> int:
    return status[Status.EXISTS] if act < N_SYSTEM_SLOT_ACTS else 1


@rule
def in_doubt(status: Array) -> bool:
    return status[Status.DOUBTFUL] | status[Status.LOST] | status[Status.UNCLEAR] != 0


@rule
def to_mask(status: Array, verdicts: Array) -> None:
    """Turns the system's verdicts into a mask: CAN becomes what is allowed, and SHOULD what is forced."""
    if in_doubt(status):
        # Logs have no mishearing, so they cannot show how to repair it.
        inputs = status[Status.REQUIRED] | status[Status.OPTIONAL]
        verdicts[Kind.CAN, SystemAct.CONFIRM] |= inputs & (status[Status.FILLED] | status[Status.HAS_DEFAULT])
        verdicts[Kind.CAN, SystemAct.REQUEST] |= status[Status.DOUBTFUL] | status[Status.MISSING]
        verdicts[Kind.CAN, SystemAct.REQ_MORE] |= status[Status.UNCLEAR]
        # A forced call would swallow the repair. A forced offer or answer can go with it.
        verdicts[Kind.SHOULD, SystemAct.SEARCH] = verdicts[Kind.SHOULD, SystemAct.BOOK] = 0
        verdicts[Kind.SHOULD, SystemAct.CONFIRM] = verdicts[Kind.SHOULD, SystemAct.REQUEST] = 0
    anything = 0
    for act in range(N_SYSTEM_ACTS):
        verdicts[Kind.CAN, act] &= ~verdicts[Kind.NEVER, act]
        verdicts[Kind.SHOULD, act] &= verdicts[Kind.CAN, act]
        anything |= verdicts[Kind.CAN, act]
    if anything == 0:
        for act in range(N_SYSTEM_ACTS):
            verdicts[Kind.CAN, act] = existing(status, act) & ~verdicts[Kind.NEVER, act]


@kernel
def evaluate_all(arrays: Conditions, services: Array, statuses: Array, as_mask: bool, verdicts: Array) -> None:
    conditions = by_reference(arrays)
    for step in range(len(services)):
        evaluate(conditions, services[step], statuses[step], verdicts[step])
        if as_mask:
            to_mask(statuses[step], verdicts[step])
