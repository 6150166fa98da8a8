"""The records that the rules read and write. A field typed SET is a set of slots, and a value is a vocabulary id."""

from enum import IntEnum
from operator import itemgetter, setitem
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from todflow_sim.acts import N_SYSTEM_ACTS
from todflow_sim.engine.statuses import N_STATUSES
from todflow_sim.schema import MAX_INTENTS, MAX_SLOTS

Record: TypeAlias = Any
Array: TypeAlias = NDArray[Any]

MAX_TASKS = 48
MAX_FRAMES = 8  # services whose state one dialogue keeps
MAX_PARTS = 4  # services that one user turn addresses
MAX_RESULTS = 10  # rows of one search that can be offered
N_BINS = 64  # bitsets for each column of the index
N_REFERENCES = 4096
NONE = -1

SET, INT, REAL, FLAG = np.int64, np.int64, np.float64, np.bool_
VALUES = (np.int32, (MAX_SLOTS,))
CONFIDENCES = (np.float32, (MAX_SLOTS,))
RESULTS = (np.int32, (MAX_RESULTS,))


class _Fields(np.void):  # type: ignore[misc]
    """Gives Python the attributes that compiled code has. `np.record` does too, but searches for each one."""

    __slots__ = ()


def _field(name: str) -> property:
    return property(itemgetter(name), lambda record, value: setitem(record, name, value))


def record(**fields: Any) -> np.dtype[Any]:
    for name in fields:
        setattr(_Fields, name, _field(name))
    return np.dtype((_Fields, np.dtype(list(fields.items()), align=True)))


class Result(IntEnum):
    """Of a call. The first three are in the order of `dialogue.Outcome`."""

    SUCCESS = 0
    FAILURE = 1
    ALTERNATIVE = 2
    NOT_CALLED = 3


class Ending(IntEnum):
    ONGOING = 0
    SUCCESS = 1
    USER_LEFT = 2
    STEP_LIMIT = 3
    UNFINISHED = 4  # the user said goodbye, but the goal is not met
    WRONG_BOOKING = 5
    UNCONFIRMED_BOOKING = 6
    UNWANTED_BOOKING = 7
    SECOND_BOOKING = 8


class Unmet(IntEnum):
    """The first thing that the goal still lacks."""

    NOTHING = 0
    NO_ENTITY = 1
    WRONG_ENTITY = 2
    UNANSWERED = 3
    WRONG_ANSWER = 4
    NOT_BOOKED = 5
    NOT_REPORTED = 6
    NOT_BEGUN = 7


# What never changes.

INTENT = record(
    transactional=FLAG,
    personal=FLAG,
    required=SET,
    inputs=SET,
    defaulted=SET,
    to_confirm=SET,
    offers=SET,
    adopted=SET,
    max_results=INT,
    defaults=VALUES,
)
SERVICE = record(
    n_slots=INT,
    n_rows=INT,
    n_words=INT,  # in one bitset over its rows
    first_cell=INT,
    first_word=INT,
    transaction=INT,
    confirms=FLAG,
    reference=SET,
    at_least=SET,
    at_most=SET,
    unfiltered=SET,
    pool_starts=(INT, (MAX_SLOTS + 1,)),
    intents=(INTENT, (MAX_INTENTS,)),
)
GOAL = record(first_task=INT, n_tasks=INT, n_items=INT)
TASK = record(
    service=INT,
    intent=INT,
    outcome=INT,
    follows=FLAG,
    another=FLAG,  # follows with the same constraints
    asks=SET,
    untold=SET,  # the constraints that earlier tasks have not left in the state
    carried=SET,
    first_wish=INT,
    n_wishes=INT,
    first_row=INT,
    n_rows=INT,
)
WISH = record(slot=np.int32, value=np.int32, first=np.int32, alternative=np.int32, link=np.int32, link_slot=np.int32)
SETTING = record(
    noise=REAL,
    step_cost=REAL,
    needless_cost=REAL,
    min_reward=REAL,
    first_reference=INT,
    revealed=FLAG,  # the tracker is told the user's true values, to measure what is winnable at a given noise
)


class World(NamedTuple):
    services: Array
    cells: Array  # every table, row by row
    bitsets: Array  # the index
    magnitudes: Array  # by value
    pool: Array  # the values that each slot takes, to be misheard as
    goals: Array
    tasks: Array
    wishes: Array
    logged_rows: Array
    playable: Array  # the goals that a reset draws from
    habits: Array  # (persona, habit, context)
    patience: Array  # by persona
    setting: Array


# What an episode changes.

SPEECH = record(
    service=INT,
    intent=INT,
    row=INT,  # the entity that a message is about
    n_entities=INT,
    clarity=REAL,
    acts=(SET, (N_SYSTEM_ACTS,)),
    values=VALUES,
    confidence=CONFIDENCES,
)
CALL = record(
    service=INT,
    intent=INT,
    given=SET,
    result=INT,
    count=INT,
    ran_out=FLAG,  # there are matches, but all have been offered
    available=SET,
    reference=INT,
    n_rows=INT,
    rows=RESULTS,
    values=VALUES,
    proposed=VALUES,  # the values, with an alternative's changes
)
FRAME = record(
    service=INT,
    last_used=INT,
    intent=INT,
    offered_intent=INT,
    filled=SET,
    confirmed=SET,
    agreed=SET,
    offered=SET,
    adoptable=SET,
    clarity=REAL,
    stale=FLAG,
    offer_due=FLAG,
    unreported=FLAG,
    result=INT,
    count=INT,
    n_offered=INT,
    row=INT,
    reference=INT,
    n_rows=INT,
    rows=RESULTS,
    status=(SET, (N_STATUSES,)),
    values=VALUES,
    confidence=CONFIDENCES,
    offered_values=VALUES,
)
ENTRY = record(
    candidate=INT,  # the row being offered
    entity=INT,
    named=SET,
    answered=SET,
    misled=SET,
    result=INT,
    reference=INT,
    settled=FLAG,  # an entity is accepted, or the outcome has been reported
)
AGENDA = record(
    first_task=INT,
    n_tasks=INT,
    task=INT,
    opened=SET,
    service=INT,
    intent=INT,
    # The judge's view of the current task.
    wanted=SET,
    echoed=SET,
    agreed=SET,
    rejected=INT,
    # What the judge made of the latest message.
    wrong=SET,
    newly_named=SET,
    newly_answered=SET,
    reported=FLAG,
    repeated=FLAG,
    # The user's own memory.
    unsaid=SET,
    wavering=SET,
    asked=SET,
    last_informed=SET,
    closed=FLAG,
    declined=FLAG,
    finished=FLAG,
    annoyance=REAL,
    want=VALUES,
    first=VALUES,
    ledger=(ENTRY, (MAX_TASKS,)),
)
STATE = record(
    stream=INT,  # seeds each episode
    chance=INT,
    next_goal=INT,
    goal=INT,
    persona=INT,
    patience=REAL,
    step_limit=INT,
    steps=INT,
    turns=INT,
    needless=INT,
    ending=INT,
    unmet=INT,
    reward=REAL,
    called=FLAG,  # the latest step was a call
    answered=FLAG,  # the user spoke after it
    scripted=INT,
    choosing=INT,
    n_frames=INT,
    active=INT,
    n_parts=INT,
    logged_last=FLAG,
    logged=(SET, (N_SYSTEM_ACTS,)),
    call=CALL,
    message=SPEECH,
    said=(SPEECH, (MAX_PARTS,)),
    heard=(SPEECH, (MAX_PARTS,)),
    agenda=AGENDA,
    frames=(FRAME, (MAX_FRAMES,)),
)
