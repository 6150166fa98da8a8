"""A hand-written policy that reads only the observation. It is the rule agent, and it writes synthetic logs."""

import numpy as np
from msgspec import Struct

from todflow_sim.acts import N_SYSTEM_ACTS, N_SYSTEM_SLOT_ACTS, SystemAct
from todflow_sim.engine.records import Array
from todflow_sim.engine.statuses import GLOBAL_FEATURES, N_GLOBAL_FEATURES, N_SLOT_FEATURES, SLOT_FEATURES


class Thresholds(Struct, frozen=True):
    """How much doubt the policy lets pass. At 1 it never checks.

    The defaults are frozen: they had the best return on the `tune` splits of SGD and MultiWOZ in the hard setting.
    """

    before_search: float = 0.05
    """In a value, before it is confirmed ahead of a search."""
    before_booking: float = 0.03
    """In a value, before it is confirmed ahead of a booking."""
    ask_again: float = 0.7
    """In a value, before it is asked for again, since confirming would only bring a no."""
    turn: float = 0.3
    """In the turn that clears the way for a booking, before everything is confirmed once more."""


class Features:
    """A batch of observations by feature name: a slot feature is (dialogues, slots), and any other (dialogues, 1)."""

    def __init__(self, observations: Array) -> None:
        self._slots = observations[:, :-N_GLOBAL_FEATURES].reshape(len(observations), -1, N_SLOT_FEATURES)
        self._globals = observations[:, -N_GLOBAL_FEATURES:]

    def level(self, name: str) -> Array:
        if name in SLOT_FEATURES:
            return self._slots[:, :, SLOT_FEATURES.index(name)]
        return self._globals[:, GLOBAL_FEATURES.index(name), None]

    def __getitem__(self, name: str) -> Array:
        return self.level(name) > 0


def _any(slots: Array) -> Array:
    return np.asarray(slots.any(axis=1, keepdims=True))


def rule_policy(observations: Array, thresholds: Thresholds = Thresholds()) -> Array:  # noqa: B008
    """The action bits for a batch of observations."""
    seen, acts = Features(observations), {}
    inputs, doubt = seen["required"] | seen["optional"], seen.level("doubt")
    exhausted = seen["offer_due"] & ~seen["results_left"]
    to_book = seen["transactional"] & ~seen["booked"] & ~seen["failed"]

    # First get the values right.
    limit = np.where(to_book, thresholds.before_booking, thresholds.before_search)
    doubtful = (seen["stale"] | to_book) & inputs & (doubt > limit)
    acts[SystemAct.REQUEST] = seen["missing"] | (doubtful & (doubt > thresholds.ask_again))
    asking = _any(acts[SystemAct.REQUEST])
    unsure = seen["agreed"] & (seen.level("turn_doubt") > thresholds.turn)
    acts[SystemAct.CONFIRM] = ~asking & (
        seen["unconfirmed"] | doubtful | (unsure & inputs & (seen["filled"] | seen["has_default"]))
    )
    clear = ~asking & ~_any(acts[SystemAct.CONFIRM])

    # Then call, and report.
    acts[SystemAct.SEARCH] = clear & (seen["stale"] | exhausted)
    acts[SystemAct.BOOK] = clear & seen["agreed"]
    speaking = clear & ~acts[SystemAct.SEARCH] & ~acts[SystemAct.BOOK]
    acts[SystemAct.NOTIFY_SUCCESS] = seen["booked"] & seen["unreported"]
    acts[SystemAct.NOTIFY_FAILURE] = speaking & seen["failed"] & seen["unreported"]
    proposing = acts[SystemAct.NOTIFY_FAILURE] & seen["alternative"]
    acts[SystemAct.OFFER] = speaking & seen["in_offer"] & (seen["offer_due"] | proposing)
    informed = seen["found"] | seen["on_offer"] | seen["booked"] | seen["alternative"]
    answers = (seen["user.request"] & informed) | (seen["reference"] & acts[SystemAct.NOTIFY_SUCCESS])
    acts[SystemAct.INFORM] = speaking & answers & ~acts[SystemAct.OFFER]

    # With nothing else to do, move the dialogue on.
    idle = ~_any(np.concatenate(list(acts.values()), axis=1))
    acts[SystemAct.GOODBYE] = idle & (seen["user.goodbye"] | (seen["user.negate"] & seen["user.thank_you"]))
    acts[SystemAct.OFFER_INTENT] = idle & ~acts[SystemAct.GOODBYE] & seen["user.select"] & seen["bookable"]
    dead_end = acts[SystemAct.NOTIFY_FAILURE] & ~proposing
    acts[SystemAct.REQ_MORE] = dead_end | (idle & ~acts[SystemAct.GOODBYE] & ~acts[SystemAct.OFFER_INTENT])

    slotted = np.stack([acts[SystemAct(act)] for act in range(N_SYSTEM_SLOT_ACTS)], axis=2)
    slotless = [acts.get(SystemAct(act), idle & False) for act in range(N_SYSTEM_SLOT_ACTS, N_SYSTEM_ACTS)]
    return np.concatenate([slotted.reshape(len(observations), -1), *slotless], axis=1).view(np.int8)
