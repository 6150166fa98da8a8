"""From an agent's action to the call or the message that it stands for, with its values filled in."""

from todflow_sim.acts import N_SYSTEM_ACTS, N_SYSTEM_SLOT_ACTS, SystemAct
from todflow_sim.engine.backend import proposed_value
from todflow_sim.engine.bits import has, members, size
from todflow_sim.engine.index import cell, serves
from todflow_sim.engine.jit import rule
from todflow_sim.engine.records import NONE, Array, Record, Result, World
from todflow_sim.engine.statuses import Status
from todflow_sim.engine.tracker import value_of
from todflow_sim.values import DONTCARE_ID, NO_VALUE_ID, UNKNOWN_ID


@rule
def pack(action: Array, n_slots: int, acts: Array) -> None:
    """Reads action bits into one set for each act type. Bits of slots that the service lacks are ignored."""
    request = inform = confirm = offer = 0
    for slot in range(n_slots):
        first = slot * N_SYSTEM_SLOT_ACTS
        request |= (action[first + SystemAct.REQUEST] != 0) << slot
        inform |= (action[first + SystemAct.INFORM] != 0) << slot
        confirm |= (action[first + SystemAct.CONFIRM] != 0) << slot
        offer |= (action[first + SystemAct.OFFER] != 0) << slot
    acts[SystemAct.REQUEST], acts[SystemAct.INFORM] = request, inform
    acts[SystemAct.CONFIRM], acts[SystemAct.OFFER] = confirm, offer
    for act in range(N_SYSTEM_SLOT_ACTS, N_SYSTEM_ACTS):
        acts[act] = action[len(action) - N_SYSTEM_ACTS + act] != 0


@rule
def count_acts(acts: Array) -> int:
    total = 0
    for act in range(N_SYSTEM_ACTS):
        total += size(acts[act])
    return total


@rule
def compose(world: World, state: Record) -> int:
    """Turns the acts in `state.message` into a call or a message. Returns how many of them came to nothing.

    A call that the backend would take wins over everything else in the set. A call that it would refuse is dropped.
    """
    frame, message = state.frames[state.active], state.message
    service, status, n_acts = world.services[frame.service], frame.status, count_acts(message.acts)
    ran_out = status[Status.OFFER_DUE] != 0 and status[Status.RESULTS_LEFT] == 0
    if status[Status.TRANSACTIONAL]:
        state.called = message.acts[SystemAct.BOOK] != 0 and status[Status.READY] != 0 and status[Status.FAILED] == 0
    else:
        state.called = message.acts[SystemAct.SEARCH] != 0 and status[Status.READY] != 0 and (frame.stale or ran_out)
    if not state.called:
        message.acts[SystemAct.SEARCH] = message.acts[SystemAct.BOOK] = 0
        _fill_message(world, state, frame, service)
        return n_acts - count_acts(message.acts)

    call = state.call
    call.service, call.intent, call.ran_out, call.given = frame.service, frame.intent, ran_out, 0
    for slot in members(service.intents[frame.intent].inputs):
        call.values[slot] = value_of(frame, service, slot)
        call.given |= (call.values[slot] != NO_VALUE_ID and call.values[slot] != DONTCARE_ID) << slot
    return n_acts - 1


@rule
def _fill_message(world: World, state: Record, frame: Record, service: Record) -> None:
    """Gives each act its value, and drops those that have none. A slot has one value, so it takes one of the three."""
    message, acts = state.message, state.message.acts
    message.service, message.intent, message.row, message.n_entities = frame.service, service.transaction, frame.row, 1
    proposing = frame.result == Result.ALTERNATIVE
    if acts[SystemAct.OFFER] and frame.status[Status.OFFER_DUE] and frame.n_offered < frame.n_rows:
        message.row = frame.rows[frame.n_offered]
    elif not proposing and (frame.status[Status.OFFER_DUE] or not frame.status[Status.FOUND]):
        acts[SystemAct.OFFER] = 0
    if service.transaction == NONE:
        acts[SystemAct.OFFER_INTENT] = 0

    inputs = frame.status[Status.REQUIRED] | frame.status[Status.OPTIONAL]
    acts[SystemAct.CONFIRM] &= inputs & (frame.filled | frame.status[Status.HAS_DEFAULT]) & ~acts[SystemAct.OFFER]
    for slot in members(acts[SystemAct.CONFIRM]):
        message.values[slot] = value_of(frame, service, slot)

    booked = frame.status[Status.BOOKED] != 0
    acts[SystemAct.INFORM] &= ~(acts[SystemAct.CONFIRM] | acts[SystemAct.OFFER]) if message.row != NONE or booked else 0
    for slot in members(acts[SystemAct.INFORM] | acts[SystemAct.OFFER]):
        value = frame.reference if has(service.reference, slot) else cell(world, service, message.row, slot)
        if (proposing or (booked and value == NO_VALUE_ID)) and state.call.service == frame.service:
            value = proposed_value(state.call, slot) or value
        message.values[slot] = value if value != NO_VALUE_ID else UNKNOWN_ID


@rule
def identify(world: World, state: Record) -> None:
    """Finds the entity that a message with values of its own is about: the row that has all the offered values."""
    frame, message = state.frames[state.active], state.message
    service = world.services[frame.service]
    message.row = frame.row
    if not message.acts[SystemAct.OFFER] or frame.result == Result.ALTERNATIVE:
        return
    if not frame.offer_due and _presents(world, service, message, frame.row):
        return
    for turn in range(frame.n_rows):
        message.row = frame.rows[(frame.n_offered + turn) % frame.n_rows]
        if _presents(world, service, message, message.row):
            return
    for row in range(service.n_rows):
        message.row = row
        if _presents(world, service, message, row) and serves(world, service, max(frame.intent, 0), row):
            return
    message.row = NONE


@rule
def _presents(world: World, service: Record, message: Record, row: int) -> bool:
    for slot in members(message.acts[SystemAct.OFFER]):
        if message.values[slot] != (cell(world, service, row, slot) or UNKNOWN_ID):
            return False
    return row != NONE
