"""The dialogue acts of both speakers, and the layout of the system's as action bits."""

from enum import IntEnum

from todflow_sim.schema import Service


class SystemAct(IntEnum):
    # These four take a slot.
    REQUEST = 0
    INFORM = 1
    CONFIRM = 2
    OFFER = 3
    # These two are API calls, which the user does not hear.
    SEARCH = 4
    BOOK = 5

    INFORM_COUNT = 6
    OFFER_INTENT = 7
    NOTIFY_SUCCESS = 8
    NOTIFY_FAILURE = 9
    REQ_MORE = 10
    GOODBYE = 11
    ASK_SELECTION = 12
    GREET = 13
    WELCOME = 14


class UserAct(IntEnum):
    # These three take a slot. To refer is to give a value by pointing back at it: "a hotel there".
    INFORM = 0
    REQUEST = 1
    REFER = 2

    INFORM_INTENT = 3
    AFFIRM_INTENT = 4
    NEGATE_INTENT = 5
    AFFIRM = 6
    NEGATE = 7
    SELECT = 8
    REQUEST_ALTS = 9
    THANK_YOU = 10
    GOODBYE = 11


SYSTEM_ACTS = tuple(act.name.lower() for act in SystemAct)
USER_ACTS = tuple(act.name.lower() for act in UserAct)
N_SYSTEM_ACTS = len(SystemAct)
N_USER_ACTS = len(UserAct)
N_SYSTEM_SLOT_ACTS = int(SystemAct.SEARCH)
N_USER_SLOT_ACTS = int(UserAct.INFORM_INTENT)


def action_size(n_slots: int) -> int:
    """An action has four bits for each slot position, then one for each slotless act."""
    return n_slots * N_SYSTEM_SLOT_ACTS + N_SYSTEM_ACTS - N_SYSTEM_SLOT_ACTS


def slot_names(n_slots: int, service: Service | None = None) -> list[str]:
    """The name of each slot position: the service's own where it has one."""
    own = service.slot_names if service else []
    return own + [f"slot{position}" for position in range(len(own), n_slots)]


def action_names(n_slots: int, service: Service | None = None) -> list[str]:
    """The name of each action bit, such as `request(city)` or `search`."""
    slotted = [f"{act}({slot})" for slot in slot_names(n_slots, service) for act in SYSTEM_ACTS[:N_SYSTEM_SLOT_ACTS]]
    return slotted + list(SYSTEM_ACTS[N_SYSTEM_SLOT_ACTS:])
