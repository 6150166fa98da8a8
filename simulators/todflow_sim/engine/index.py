"""Queries on the tables.

For each service the index holds one bitset of rows for each intent, then `N_BINS` for each column, a value falling
in the bin of its id. The AND of a query's bitsets leaves a few candidates, which are checked against their cells.
Binning keeps the index small however many values a column has.
"""

from todflow_sim.engine.bits import has, members
from todflow_sim.engine.jit import rule
from todflow_sim.engine.records import MAX_RESULTS, N_BINS, Array, Record, World
from todflow_sim.schema import MAX_INTENTS
from todflow_sim.values import NO_VALUE_ID


@rule
def cell(world: World, service: Record, row: int, slot: int) -> int:
    return world.cells[service.first_cell + row * service.n_slots + slot] if row >= 0 else NO_VALUE_ID


@rule
def filled_cells(world: World, service: Record, row: int) -> int:
    slots = 0
    for slot in range(service.n_slots):
        slots |= (cell(world, service, row, slot) != NO_VALUE_ID) << slot
    return slots


@rule
def serves(world: World, service: Record, intent: int, row: int) -> bool:
    return row >= 0 and has(world.bitsets[service.first_word + intent * service.n_words + row // 64], row % 64)


@rule
def violations(world: World, service: Record, row: int, slots: int, values: Array) -> int:
    """The slots whose constraint the row does not meet."""
    violated = 0
    for slot in members(slots & ~service.unfiltered):
        found = cell(world, service, row, slot)
        if has(service.at_least, slot):
            met = world.magnitudes[found] >= world.magnitudes[values[slot]]
        elif has(service.at_most, slot):
            met = world.magnitudes[found] <= world.magnitudes[values[slot]]
        else:
            met = found == values[slot]
        violated |= (not met) << slot
    return violated


@rule
def add_result(call: Record, row: int) -> None:
    if call.n_rows < MAX_RESULTS:
        call.rows[call.n_rows] = row
        call.n_rows += 1
    call.count += 1


@rule
def scan(world: World, service: Record, call: Record, slots: int, limit: int, start: int) -> None:
    """Adds to the call's results the rows that meet its values in `slots`, going round the table from row `start`."""
    exact = slots & ~(service.at_least | service.at_most | service.unfiltered)
    for turn in range(service.n_words + 1 if service.n_words else 0):
        position = (start // 64 + turn) % service.n_words
        first = service.first_word + position
        candidates = world.bitsets[first + call.intent * service.n_words]
        for slot in members(exact):
            candidates &= world.bitsets[
                first + (MAX_INTENTS + slot * N_BINS + call.values[slot] % N_BINS) * service.n_words
            ]
        # The starting word is visited twice: first from `start` on, and at the end for the rows before it.
        if turn == 0 or turn == service.n_words:
            candidates &= -1 << (start % 64) if turn == 0 else ~(-1 << (start % 64))
        for offset in members(candidates):
            if violations(world, service, position * 64 + offset, slots, call.values) == 0:
                add_result(call, position * 64 + offset)
                if call.count >= limit:
                    return
