"""The backend: it answers searches and makes bookings."""

from todflow_sim.engine.bits import has, members
from todflow_sim.engine.chance import below
from todflow_sim.engine.index import add_result, filled_cells, scan, violations
from todflow_sim.engine.jit import rule
from todflow_sim.engine.judge import concerns, mismatches, task_at
from todflow_sim.engine.records import N_REFERENCES, NONE, Record, Result, World
from todflow_sim.values import NO_VALUE_ID


@rule
def execute(world: World, state: Record) -> None:
    """Fills in the result of `state.call`."""
    agenda, call = state.agenda, state.call
    service = world.services[call.service]
    call.count = call.n_rows = call.reference = 0
    # Only the very call that the user made in the log gets the log's answer, so no answer betrays an unsaid wish.
    as_logged = concerns(agenda, call) and mismatches(world, agenda, call) == 0
    if service.intents[call.intent].transactional:
        _book(world, state, service, as_logged)
    else:
        if not call.ran_out:
            _search(world, state, service, as_logged)
        call.result = Result.SUCCESS if call.count else Result.FAILURE


@rule
def describe_result(world: World, call: Record) -> None:
    service = world.services[call.service]
    call.available = filled_cells(world, service, call.rows[0] if call.n_rows else NONE)
    if service.intents[call.intent].transactional:
        call.available |= call.given | (service.reference if call.result == Result.SUCCESS else 0)


@rule
def _add_logged_rows(world: World, call: Record, task: Record) -> None:
    for offset in range(task.n_rows):
        row = world.logged_rows[task.first_row + offset]
        if violations(world, world.services[call.service], row, call.given, call.values) == 0:
            add_result(call, row)


@rule
def _search(world: World, state: Record, service: Record, as_logged: bool) -> None:
    agenda, call = state.agenda, state.call
    intent = service.intents[call.intent]
    if as_logged:
        task = task_at(world, agenda, agenda.task)
        _add_logged_rows(world, call, task)
        if call.count or (task.outcome == Result.FAILURE and not task.another):
            return
    if intent.personal and agenda.n_tasks:
        for position in range(agenda.n_tasks):
            task = task_at(world, agenda, position)
            if call.count == 0 and task.service == call.service and task.intent == call.intent:
                _add_logged_rows(world, call, task)
    else:
        limit = 1 if intent.personal else intent.max_results
        scan(world, service, call, call.given, limit, below(state, service.n_rows))


@rule
def _book(world: World, state: Record, service: Record, as_logged: bool) -> None:
    call = state.call
    call.result = Result.SUCCESS
    for slot in members(call.given):
        call.proposed[slot] = call.values[slot]
    logged = NONE
    if as_logged:
        task = task_at(world, state.agenda, state.agenda.task)
        call.result = task.outcome
        logged = world.logged_rows[task.first_row] if task.n_rows else NONE
        for offset in range(task.n_wishes):
            wish = world.wishes[task.first_wish + offset]
            if wish.alternative != NO_VALUE_ID:
                call.proposed[wish.slot] = wish.alternative
    if call.result == Result.FAILURE:
        return
    if call.result == Result.SUCCESS and service.reference:
        call.reference = world.setting[0].first_reference + below(state, N_REFERENCES)

    # The receipt is the logged one or the entity on offer, if either is what was booked. Otherwise it is looked up.
    on_offer = state.frames[state.active].row
    if _describes(world, service, logged, call) or _describes(world, service, on_offer, call):
        add_result(call, logged if _describes(world, service, logged, call) else on_offer)
    elif service.n_rows:
        columns = filled_cells(world, service, logged if logged != NONE else 0)
        scan(world, service, call, call.given & columns, 1, below(state, service.n_rows))
        if call.count == 0 and logged != NONE:
            add_result(call, logged)
    call.count = 1


@rule
def _describes(world: World, service: Record, row: int, call: Record) -> bool:
    return (
        row != NONE
        and violations(world, service, row, call.given & filled_cells(world, service, row), call.proposed) == 0
    )


@rule
def proposed_value(call: Record, slot: int) -> int:
    return call.proposed[slot] if has(call.given, slot) else NO_VALUE_ID
