"""The tracker: from what was said and found, to each service's state and statuses. It never sees the goal."""

import numpy as np

from todflow_sim.acts import N_SYSTEM_ACTS, N_USER_ACTS, SystemAct, UserAct
from todflow_sim.engine.bits import has, members
from todflow_sim.engine.jit import rule
from todflow_sim.engine.records import MAX_FRAMES, MAX_RESULTS, NONE, Array, Record, Result
from todflow_sim.engine.statuses import (
    FLAGS,
    N_GLOBAL_FEATURES,
    N_SLOT_FEATURES,
    N_STATUSES,
    SLOT_STATUSES,
    SYSTEM_EVER,
    SYSTEM_NOW,
    USER_EVER,
    USER_NOW,
    Status,
)
from todflow_sim.values import DONTCARE_ID, NO_VALUE_ID

SURE = 0.95  # a confidence below this is a doubt
MANY = 5  # results
LONG = 50  # steps, at which the `elapsed` feature reaches 1
# Numba indexes a tuple by branching, and an array by looking up.
_SLOT_STATUSES, _FLAGS = np.array(SLOT_STATUSES), np.array(FLAGS)


@rule
def enter(state: Record, service: int) -> Record:
    """Makes a service the active one, and returns its frame."""
    if state.n_frames and state.frames[state.active].service == service:
        return state.frames[state.active]
    found, oldest = NONE, 0
    for position in range(state.n_frames):
        if state.frames[position].service == service:
            found = position
        if state.frames[position].last_used < state.frames[oldest].last_used:
            oldest = position
    if found == NONE:
        found = state.n_frames if state.n_frames < MAX_FRAMES else oldest
        state.n_frames = max(state.n_frames, found + 1)
        _clear(state.frames[found], service)
    state.active = found
    frame = state.frames[found]
    frame.last_used = state.steps
    for status in range(USER_EVER):
        frame.status[status] = 0
    return frame


@rule
def _clear(frame: Record, service: int) -> None:
    frame.service = service
    frame.intent = frame.offered_intent = frame.row = NONE
    frame.filled = frame.confirmed = frame.agreed = frame.offered = frame.adoptable = 0
    frame.count = frame.n_offered = frame.n_rows = frame.reference = 0
    frame.stale = frame.offer_due = frame.unreported = False
    frame.result = Result.NOT_CALLED
    frame.clarity = 1.0
    for status in range(N_STATUSES):
        frame.status[status] = 0


@rule
def value_of(frame: Record, service: Record, slot: int) -> int:
    """The tracked value, or else the active intent's default."""
    if has(frame.filled, slot):
        return frame.values[slot]
    return service.intents[frame.intent].defaults[slot] if frame.intent != NONE else NO_VALUE_ID


@rule
def hear_user(frame: Record, service: Record, speech: Record) -> None:
    for act in range(N_USER_ACTS):
        frame.status[USER_NOW + act] = speech.acts[act]
        frame.status[USER_EVER + act] |= speech.acts[act]
    frame.clarity = speech.clarity

    intent = frame.offered_intent if speech.acts[UserAct.AFFIRM_INTENT] else NONE
    if speech.acts[UserAct.INFORM_INTENT]:
        intent = speech.intent
    if speech.acts[UserAct.SELECT] or (intent != NONE and intent != frame.intent):
        _adopt(frame, frame.adoptable)
    if intent != NONE:
        _begin(frame, service, intent)

    given = speech.acts[UserAct.INFORM] | speech.acts[UserAct.REFER]
    confirming = frame.status[SYSTEM_NOW + SystemAct.CONFIRM]
    if speech.acts[UserAct.AFFIRM]:
        _hear_yes(frame, service, confirming)
    elif speech.acts[UserAct.NEGATE] and confirming:
        # A bare no could be about any of the values.
        frame.confirmed &= ~(given if given else confirming)
        frame.agreed = 0
    for slot in members(given):
        _fill(frame, service, slot, speech.values[slot], speech.confidence[slot])
    if speech.acts[UserAct.REQUEST_ALTS]:
        frame.offer_due = frame.count > 0


@rule
def _adopt(frame: Record, slots: int) -> None:
    for slot in members(slots):
        frame.values[slot] = frame.offered_values[slot]
        frame.confidence[slot] = 1.0
    frame.filled |= slots
    frame.adoptable = 0


@rule
def _begin(frame: Record, service: Record, intent: int) -> None:
    """Starts on an intent, unless the user is only repeating the one under way."""
    frame.status[Status.INTENT_INFORMED] |= 1 << intent
    transactional = service.intents[intent].transactional
    over = frame.result != Result.NOT_CALLED if transactional else frame.result == Result.FAILURE
    if intent != frame.intent or (over and not frame.unreported):
        frame.intent = intent
        frame.confirmed = frame.agreed = 0
        frame.stale = not transactional
        frame.offer_due = frame.unreported = False
        frame.result = Result.NOT_CALLED


@rule
def _hear_yes(frame: Record, service: Record, confirming: int) -> None:
    if frame.result == Result.ALTERNATIVE and frame.status[SYSTEM_NOW + SystemAct.OFFER]:
        _adopt(frame, frame.offered & service.intents[frame.intent].inputs)
        frame.confirmed = frame.agreed = service.intents[frame.intent].inputs
        frame.result = Result.NOT_CALLED
    elif confirming:
        frame.agreed = frame.confirmed
        for slot in members(frame.confirmed & frame.filled):
            frame.confidence[slot] = _corroborated(frame.confidence[slot], frame.clarity)


@rule
def _corroborated(confidence: float, evidence: float) -> float:
    return 1 - (1 - confidence) * (1 - evidence)


@rule
def _fill(frame: Record, service: Record, slot: int, value: int, confidence: float) -> None:
    before = value_of(frame, service, slot)
    repeated = has(frame.filled, slot) and before == value
    frame.confidence[slot] = _corroborated(frame.confidence[slot], confidence) if repeated else confidence
    frame.values[slot] = value
    frame.filled |= 1 << slot
    frame.adoptable &= ~(1 << slot)
    if repeated or (before == NO_VALUE_ID and value == DONTCARE_ID):
        return
    frame.confirmed &= ~(1 << slot)
    frame.agreed &= ~(1 << slot)
    if frame.intent != NONE and has(service.intents[frame.intent].inputs, slot):
        frame.stale = not service.intents[frame.intent].transactional
        if frame.result == Result.FAILURE or frame.result == Result.ALTERNATIVE:
            frame.result = Result.NOT_CALLED
            frame.unreported = False


@rule
def hear_message(frame: Record, service: Record, message: Record) -> None:
    for act in range(N_SYSTEM_ACTS):
        frame.status[SYSTEM_NOW + act] = message.acts[act]
        frame.status[SYSTEM_EVER + act] |= message.acts[act]
    offered = message.acts[SystemAct.OFFER]
    if offered:
        if frame.offer_due or message.row != frame.row:
            frame.n_offered += message.n_entities
            frame.offered = frame.status[Status.TOLD] = 0
        frame.offer_due = False
        frame.row = message.row
        frame.offered |= offered
        for slot in members(offered):
            frame.offered_values[slot] = message.values[slot]
        if frame.intent != NONE:
            frame.adoptable = frame.offered & service.intents[frame.intent].adopted
    frame.status[Status.TOLD] |= offered | message.acts[SystemAct.INFORM]
    frame.confirmed |= message.acts[SystemAct.CONFIRM]
    if message.acts[SystemAct.OFFER_INTENT]:
        frame.offered_intent = message.intent
    if message.acts[SystemAct.NOTIFY_SUCCESS if frame.result == Result.SUCCESS else SystemAct.NOTIFY_FAILURE]:
        frame.unreported = False


@rule
def hear_result(frame: Record, service: Record, call: Record) -> None:
    transactional = service.intents[call.intent].transactional
    for act in range(N_SYSTEM_ACTS):
        frame.status[SYSTEM_NOW + act] = act == (SystemAct.BOOK if transactional else SystemAct.SEARCH)
        frame.status[SYSTEM_EVER + act] |= frame.status[SYSTEM_NOW + act]
    frame.status[Status.INTENT_EMPTY if call.result == Result.FAILURE else Status.INTENT_FOUND] |= 1 << call.intent
    frame.intent, frame.result, frame.stale = call.intent, call.result, False
    frame.unreported = transactional or call.count == 0
    frame.offer_due = not transactional and call.count > 0
    if call.count:
        frame.row = call.rows[0] if call.n_rows else NONE
        frame.status[Status.AVAILABLE] = call.available
    if transactional:
        frame.reference = call.reference
        frame.agreed = frame.confirmed = 0
        return
    frame.count, frame.n_rows, frame.n_offered = call.count, call.n_rows, 0
    for position in range(call.n_rows):
        frame.rows[position] = call.rows[position]
    if call.count:
        frame.offered = frame.adoptable = frame.status[Status.TOLD] = 0
    elif not call.ran_out:
        frame.row = NONE
        frame.status[Status.AVAILABLE] = 0


@rule
def refresh(frame: Record, service: Record) -> None:
    """Derives the statuses that sum up the state."""
    status, active = frame.status, frame.intent != NONE
    intent = service.intents[max(frame.intent, 0)]
    booking, searching = active and intent.transactional, active and not intent.transactional
    inputs = intent.inputs if active else 0
    status[Status.EXISTS] = (1 << service.n_slots) - 1
    status[Status.REQUIRED] = intent.required & inputs
    status[Status.OPTIONAL] = ~intent.required & inputs
    status[Status.HAS_DEFAULT] = intent.defaulted & inputs
    status[Status.IN_OFFER] = intent.offers if active else 0
    status[Status.REFERENCE] = service.reference
    status[Status.FILLED] = frame.filled
    status[Status.MISSING] = status[Status.REQUIRED] & ~frame.filled
    status[Status.LOST] = status[Status.MISSING] & status[SYSTEM_NOW + SystemAct.REQUEST]

    to_confirm = intent.to_confirm if booking and frame.result == Result.NOT_CALLED else 0
    unconfirmed = to_confirm & ~frame.confirmed
    status[Status.UNCONFIRMED] = unconfirmed if unconfirmed else to_confirm & ~frame.agreed
    status[Status.DOUBTFUL] = 0
    for slot in members(frame.filled & inputs):
        status[Status.DOUBTFUL] |= (frame.confidence[slot] < SURE) << slot

    found = searching and not frame.stale and frame.count > 0
    status[Status.HAS_INTENT] = active
    status[Status.TRANSACTIONAL] = booking
    status[Status.BOOKABLE] = service.transaction != NONE
    status[Status.READY] = active and status[Status.MISSING] == 0
    status[Status.STALE] = frame.stale
    status[Status.FOUND] = found
    status[Status.FOUND_ONE] = found and frame.count == 1
    status[Status.FOUND_MANY] = found and frame.count > MANY
    status[Status.OFFER_DUE] = found and frame.offer_due
    status[Status.RESULTS_LEFT] = found and frame.n_offered < min(frame.count, MAX_RESULTS)
    status[Status.ON_OFFER] = frame.offered != 0
    status[Status.AGREED] = (
        booking and frame.result == Result.NOT_CALLED and status[Status.MISSING] | (to_confirm & ~frame.agreed) == 0
    )
    status[Status.BOOKED] = booking and frame.result == Result.SUCCESS
    status[Status.FAILED] = frame.result == Result.FAILURE or frame.result == Result.ALTERNATIVE
    status[Status.ALTERNATIVE] = frame.result == Result.ALTERNATIVE
    status[Status.UNREPORTED] = frame.unreported
    status[Status.UNCLEAR] = frame.clarity < SURE
    status[Status.INTENT_ACTIVE] = 1 << frame.intent if active else 0


@rule
def observe(state: Record, observation: Array) -> None:
    """Writes the active frame's statuses and doubts into a row of features."""
    frame = state.frames[state.active]
    for position in range(len(observation)):
        observation[position] = 0
    for feature in range(len(SLOT_STATUSES)):
        for slot in members(frame.status[_SLOT_STATUSES[feature]]):
            observation[slot * N_SLOT_FEATURES + feature] = 1
    for slot in members(frame.filled & (frame.status[Status.REQUIRED] | frame.status[Status.OPTIONAL])):
        observation[slot * N_SLOT_FEATURES + len(SLOT_STATUSES)] = 1 - frame.confidence[slot]
    overall = observation[-N_GLOBAL_FEATURES:]
    for feature in range(len(FLAGS)):
        overall[feature] = frame.status[_FLAGS[feature]]
    overall[-2], overall[-1] = 1 - frame.clarity, min(state.steps / LONG, 1.0)
