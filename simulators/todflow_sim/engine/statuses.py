"""Statuses: all that the tracker knows of a service, as words that graphs, observations and agents read.

A slot status is a set of slots. An intent status is a set of intents. A flag is 0 or 1.
"""

from enum import IntEnum, auto

from todflow_sim.acts import (
    N_SYSTEM_ACTS,
    N_SYSTEM_SLOT_ACTS,
    N_USER_ACTS,
    N_USER_SLOT_ACTS,
    SYSTEM_ACTS,
    USER_ACTS,
    slot_names,
)
from todflow_sim.schema import Service

# Four runs of words, each indexed by act type.
USER_NOW = 0  # the latest user turn
SYSTEM_NOW = USER_NOW + N_USER_ACTS  # the previous system step
USER_EVER = SYSTEM_NOW + N_SYSTEM_ACTS  # the paper's cumulative statuses
SYSTEM_EVER = USER_EVER + N_USER_ACTS


class Status(IntEnum):
    """The tracked state's own words, which follow those of the acts."""

    EXISTS = SYSTEM_EVER + N_SYSTEM_ACTS
    REQUIRED = auto()  # by the active intent
    OPTIONAL = auto()
    HAS_DEFAULT = auto()
    IN_OFFER = auto()  # presents a result of the active intent
    REFERENCE = auto()
    FILLED = auto()
    MISSING = auto()  # required and not filled
    UNCONFIRMED = auto()  # must be confirmed before booking
    AVAILABLE = auto()  # the latest result has a value for it
    TOLD = auto()  # the system has given its value for the entity on offer
    DOUBTFUL = auto()  # an input heard with low confidence
    LOST = auto()  # just asked for, and still missing

    HAS_INTENT = auto()
    TRANSACTIONAL = auto()
    BOOKABLE = auto()  # the service has a transaction
    READY = auto()  # no required slot is missing
    STALE = auto()  # the results do not answer the current constraints
    FOUND = auto()
    FOUND_ONE = auto()
    FOUND_MANY = auto()
    OFFER_DUE = auto()  # results are new, or the user wants another
    RESULTS_LEFT = auto()
    ON_OFFER = auto()
    AGREED = auto()  # the booking needs no more confirming
    BOOKED = auto()
    FAILED = auto()  # the latest search or booking
    ALTERNATIVE = auto()
    UNREPORTED = auto()  # the user has not been told of a booking or a failure
    UNCLEAR = auto()  # part of the latest user turn may have been lost

    INTENT_ACTIVE = auto()
    INTENT_INFORMED = auto()
    INTENT_FOUND = auto()
    INTENT_EMPTY = auto()


STATUS_NAMES = (
    *(f"user.{act}" for act in USER_ACTS),
    *(f"system.{act}" for act in SYSTEM_ACTS),
    *(f"user.ever.{act}" for act in USER_ACTS),
    *(f"system.ever.{act}" for act in SYSTEM_ACTS),
    *(status.name.lower() for status in Status),
)
N_STATUSES = len(STATUS_NAMES)

SLOT_STATUSES = (
    *range(USER_NOW, USER_NOW + N_USER_SLOT_ACTS),
    *range(SYSTEM_NOW, SYSTEM_NOW + N_SYSTEM_SLOT_ACTS),
    *range(USER_EVER, USER_EVER + N_USER_SLOT_ACTS),
    *range(SYSTEM_EVER, SYSTEM_EVER + N_SYSTEM_SLOT_ACTS),
    *range(Status.EXISTS, Status.HAS_INTENT),
)
INTENT_STATUSES = tuple(range(Status.INTENT_ACTIVE, N_STATUSES))
FLAGS = tuple(status for status in range(Status.INTENT_ACTIVE) if status not in SLOT_STATUSES)

# An observation holds the slot features for each slot position in turn, and then the global features.
SLOT_FEATURES = (*(STATUS_NAMES[status] for status in SLOT_STATUSES), "doubt")
GLOBAL_FEATURES = (*(STATUS_NAMES[status] for status in FLAGS), "turn_doubt", "elapsed")
N_SLOT_FEATURES = len(SLOT_FEATURES)
N_GLOBAL_FEATURES = len(GLOBAL_FEATURES)


def observation_size(n_slots: int) -> int:
    return n_slots * N_SLOT_FEATURES + N_GLOBAL_FEATURES


def feature_names(n_slots: int, service: Service | None = None) -> list[str]:
    """The name of each number in an observation, such as `missing(city)` or `booked`."""
    return [f"{name}({slot})" for slot in slot_names(n_slots, service) for name in SLOT_FEATURES] + [*GLOBAL_FEATURES]
