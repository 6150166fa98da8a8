"""Turns that come from outside, with values of their own: from a log, a text agent or a person."""

from enum import IntEnum

import numpy as np

from todflow_sim.acts import N_SYSTEM_ACTS
from todflow_sim.engine.bits import has
from todflow_sim.engine.jit import kernel, rule
from todflow_sim.engine.records import MAX_PARTS, MAX_RESULTS, NONE, Array, Record, record


class Script(IntEnum):
    NONE = 0  # the step is the action bits
    USER = 1
    MESSAGE = 2
    CALL = 3  # for the backend to answer
    LOGGED_CALL = 4  # with its result


class Item(IntEnum):
    """What a turn holds besides its acts, whose types are the non-negative codes."""

    SERVICE = -1  # starts the part for a service
    INTENT = -2
    PARAMETER = -3
    ROW = -4
    COUNT = -5
    RESULT = -6
    REFERENCE = -7
    ENTITIES = -8


ITEM = record(code=np.int16, slot=np.int16, value=np.int32)
LINE = record(script=np.int32, first_item=np.int32, n_items=np.int32, n_dropped=np.int32)


@rule
def _load_call(call: Record, item: Record) -> None:
    if item.code == Item.SERVICE:
        call.service, call.ran_out = item.value, False
        call.given = call.n_rows = call.count = call.reference = 0
    elif item.code == Item.INTENT:
        call.intent = item.value
    elif item.code == Item.PARAMETER:
        call.given |= 1 << item.slot
        call.values[item.slot] = call.proposed[item.slot] = item.value
    elif item.code == Item.ROW and call.n_rows < MAX_RESULTS:
        call.rows[call.n_rows] = item.value
        call.n_rows += 1
    elif item.code == Item.COUNT:
        call.count = item.value
    elif item.code == Item.RESULT:
        call.result = item.value
    elif item.code == Item.REFERENCE:
        call.reference = item.value


@rule
def _load_speech(speech: Record, item: Record) -> None:
    if item.code == Item.SERVICE:
        speech.service, speech.intent, speech.n_entities = item.value, NONE, 1
        for act in range(N_SYSTEM_ACTS):
            speech.acts[act] = 0
    elif item.code == Item.INTENT:
        speech.intent = item.value
    elif item.code == Item.ENTITIES:
        speech.n_entities = item.value
    elif not has(speech.acts[item.code], item.slot):  # of several values for a slot, the first stands
        speech.acts[item.code] |= 1 << item.slot
        if item.value:
            speech.values[item.slot] = item.value


@kernel
def load(states: Array, rows: Array, lines: Array, items: Array) -> None:
    """Puts one turn into each of the rows, for the next `advance` to play."""
    for position in range(len(rows)):
        state, line = states[rows[position]], lines[position]
        state.scripted = line.script
        if line.script == Script.USER:
            state.n_parts = 0
        for offset in range(line.n_items):
            item = items[line.first_item + offset]
            if line.script == Script.USER:
                state.n_parts = min(state.n_parts + (item.code == Item.SERVICE), MAX_PARTS)
                _load_speech(state.said[state.n_parts - 1], item)
            elif line.script == Script.MESSAGE:
                _load_speech(state.message, item)
            else:
                _load_call(state.call, item)
