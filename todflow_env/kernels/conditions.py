"""Evaluates a graph's conditions on status words: one clause decides an act for all slots at once."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from todflow_sim.acts import N_SYSTEM_ACTS, N_SYSTEM_SLOT_ACTS, SystemAct
from todflow_sim.engine.bits import ALL
from todflow_sim.engine.jit import kernel, rule
from todflow_sim.engine.records import SET, Array, record
from todflow_sim.engine.statuses import Status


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


class Conditions(NamedTuple):
    """A graph spelled out for each service of a corpus."""

    starts: Array  # where each service's clauses begin
    clauses: Array
    literals: Array


@rule
def holds(conditions: Conditions, position: int, status: Array) -> int:
    """The slots for which a clause holds."""
    clause = conditions.clauses[position]
    slots = clause.slots
    for index in range(clause.first, clause.end):
        literal = conditions.literals[index]
        value = status[literal.status]
        if literal.among != OWN_SLOT:
            value = ALL if value & literal.among else 0
        slots &= value ^ literal.flip
        if slots == 0:
            break
    return slots


@rule
def evaluate(conditions: Conditions, service: int, status: Array, verdicts: Array) -> None:
    """Writes the slots for which each `Kind` of condition holds, by act."""
    for kind in range(N_KINDS):
        for act in range(N_SYSTEM_ACTS):
            verdicts[kind, act] = 0
    for position in range(conditions.starts[service], conditions.starts[service + 1]):
        clause = conditions.clauses[position]
        verdicts[clause.kind, clause.act] |= holds(conditions, position, status)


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
def evaluate_all(conditions: Conditions, services: Array, statuses: Array, as_mask: bool, verdicts: Array) -> None:
    for step in range(len(services)):
        evaluate(conditions, services[step], statuses[step], verdicts[step])
        if as_mask:
            to_mask(statuses[step], verdicts[step])
