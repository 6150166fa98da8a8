"""The judge: it holds each call and message against the user's true goal, whoever plays the user."""

from todflow_sim.acts import SystemAct, UserAct
from todflow_sim.engine.bits import ALL, has, members
from todflow_sim.engine.index import cell, serves, violations
from todflow_sim.engine.jit import rule
from todflow_sim.engine.records import NONE, Ending, Record, Result, Unmet, World
from todflow_sim.engine.statuses import Status
from todflow_sim.values import DONTCARE_ID, NO_VALUE_ID, UNKNOWN_ID


@rule
def task_at(world: World, agenda: Record, position: int) -> Record:
    return world.tasks[agenda.first_task + position]


@rule
def open_task(world: World, agenda: Record, position: int) -> None:
    """Makes a task the current one, with its links resolved against the entities found so far."""
    task, entry = task_at(world, agenda, position), agenda.ledger[position]
    agenda.rejected = agenda.ledger[position - 1].entity if task.another else NONE
    agenda.task, agenda.service, agenda.intent = position, task.service, task.intent
    agenda.wanted = agenda.echoed = agenda.agreed = agenda.wavering = agenda.asked = agenda.last_informed = 0
    agenda.unsaid, agenda.closed = task.untold, False
    for slot in members(world.services[task.service].intents[task.intent].inputs):
        agenda.want[slot] = DONTCARE_ID
    for offset in range(task.n_wishes):
        wish = world.wishes[task.first_wish + offset]
        linked = NO_VALUE_ID
        if wish.link != NONE and has(agenda.opened, wish.link):
            source = world.services[task_at(world, agenda, wish.link).service]
            linked = cell(world, source, agenda.ledger[wish.link].entity, wish.link_slot)
        agenda.want[wish.slot] = linked if linked != NO_VALUE_ID else wish.value
        agenda.wanted |= (wish.value != DONTCARE_ID) << wish.slot
        agenda.first[wish.slot] = wish.first
        agenda.wavering |= (wish.first != NO_VALUE_ID) << wish.slot
    if not has(agenda.opened, position):
        agenda.opened |= 1 << position
        entry.candidate = entry.entity = NONE
        entry.named = entry.answered = entry.misled = entry.reference = 0
        entry.result, entry.settled = Result.NOT_CALLED, False


@rule
def concerns(agenda: Record, call: Record) -> bool:
    return call.service == agenda.service and call.intent == agenda.intent


@rule
def mismatches(world: World, agenda: Record, call: Record) -> int:
    """The slots in which a call of the current task's intent departs from what the user wants."""
    differing = 0
    for slot in members(world.services[agenda.service].intents[agenda.intent].inputs):
        differing |= (agenda.want[slot] != (call.values[slot] if has(call.given, slot) else DONTCARE_ID)) << slot
    return differing


@rule
def judge_booking(world: World, state: Record) -> None:
    """A booking cannot be undone, so a bad one ends the episode."""
    agenda, call = state.agenda, state.call
    entry, made = agenda.ledger[agenda.task], call.result == Result.SUCCESS
    if not concerns(agenda, call):
        state.ending = Ending.UNWANTED_BOOKING if made else Ending.ONGOING
    elif entry.result == Result.SUCCESS:
        state.ending = Ending.SECOND_BOOKING if made else Ending.ONGOING
    elif mismatches(world, agenda, call):
        state.ending = Ending.WRONG_BOOKING if made else Ending.ONGOING
    elif world.services[call.service].intents[call.intent].to_confirm & ~agenda.agreed:
        state.ending = Ending.UNCONFIRMED_BOOKING
    else:
        entry.result, entry.reference = call.result, call.reference
        entry.entity = call.rows[0] if call.n_rows else NONE


@rule
def judge_message(world: World, state: Record) -> None:
    agenda, message = state.agenda, state.message
    agenda.wrong = agenda.newly_named = agenda.newly_answered = 0
    agenda.reported = agenda.repeated = False
    entry, service = agenda.ledger[agenda.task], world.services[agenda.service]
    if message.service == agenda.service and not agenda.closed:
        intent = service.intents[agenda.intent]
        for slot in members(message.acts[SystemAct.CONFIRM] & intent.inputs):
            agenda.wrong |= (message.values[slot] != agenda.want[slot]) << slot
        agenda.echoed = (agenda.echoed | message.acts[SystemAct.CONFIRM]) & ~agenda.wrong
        agenda.agreed &= ~agenda.wrong
        if not intent.transactional:
            _judge_offer(world, state, entry)
            if message.acts[SystemAct.NOTIFY_FAILURE] and not entry.settled:
                _judge_no_match(world, state, entry)
        elif entry.result != Result.NOT_CALLED and not entry.settled:
            truth = SystemAct.NOTIFY_SUCCESS if entry.result == Result.SUCCESS else SystemAct.NOTIFY_FAILURE
            entry.settled = agenda.reported = message.acts[truth] != 0
    if message.acts[SystemAct.INFORM] | message.acts[SystemAct.OFFER]:
        for position in members(agenda.opened):
            if task_at(world, agenda, position).service == message.service:
                _judge_answers(world, state, position)


@rule
def _judge_offer(world: World, state: Record, entry: Record) -> None:
    agenda, message = state.agenda, state.message
    service = world.services[agenda.service]
    offers = service.intents[agenda.intent].offers
    told = message.acts[SystemAct.OFFER] | message.acts[SystemAct.INFORM]
    # What the user has named needs no naming: any word about it will do.
    to_name = offers & ~agenda.wanted
    if not (message.acts[SystemAct.OFFER] or (told and to_name == 0 and not entry.settled)):
        return
    if message.row != entry.candidate:
        entry.candidate, entry.entity, entry.settled = message.row, NONE, False
        entry.named = entry.answered = entry.misled = 0
    if not serves(world, service, agenda.intent, message.row):
        return
    violated = violations(world, service, message.row, agenda.wanted, agenda.want)
    agenda.wrong |= violated
    agenda.repeated = message.row == agenda.rejected
    agenda.newly_named = told & offers & ~entry.named
    entry.named |= told
    if not violated and not agenda.repeated and to_name & ~entry.named == 0:
        entry.entity, entry.settled = message.row, True


@rule
def _judge_no_match(world: World, state: Record, entry: Record) -> None:
    """Saying that nothing matches settles a task only if a search has shown it."""
    agenda, call, frame = state.agenda, state.call, state.frames[state.active]
    if not concerns(agenda, call):
        return
    differing = mismatches(world, agenda, call)
    if call.count == 0 and not call.ran_out:
        shown = differing & call.given == 0  # fewer constraints than the user's found nothing either
    elif call.ran_out or (frame.offer_due and not frame.status[Status.RESULTS_LEFT]):
        shown = differing == 0 and task_at(world, agenda, agenda.task).another
    else:
        return
    entry.settled = agenda.reported = shown
    if not shown:
        agenda.wrong |= differing


@rule
def _judge_answers(world: World, state: Record, position: int) -> None:
    agenda, message = state.agenda, state.message
    entry, service = agenda.ledger[position], world.services[message.service]
    if entry.entity != message.row or (entry.entity == NONE and entry.result != Result.SUCCESS):
        return
    told = (message.acts[SystemAct.INFORM] | message.acts[SystemAct.OFFER]) & task_at(world, agenda, position).asks
    # A closed task's answers can be put right, but not spoiled: a later booking has a reference of its own.
    for slot in members(told if position == agenda.task else told & (entry.misled | ~entry.answered)):
        truth = entry.reference if has(service.reference, slot) else cell(world, service, entry.entity, slot)
        if truth == NO_VALUE_ID:
            wished = position == agenda.task and has(agenda.wanted, slot)
            truth = agenda.want[slot] if wished else UNKNOWN_ID
        entry.misled = entry.misled & ~(1 << slot) | (message.values[slot] != truth) << slot
    agenda.newly_answered |= told & ~entry.answered
    entry.answered |= told


@rule
def open_questions(world: World, agenda: Record, position: int) -> int:
    entry = agenda.ledger[position]
    moot = entry.settled and entry.entity == NONE and entry.result != Result.SUCCESS
    return 0 if moot else task_at(world, agenda, position).asks & ~entry.answered


@rule
def hear_consent(state: Record, speech: Record) -> None:
    """Notes what the user truly agreed to, whatever the channel makes of it."""
    if speech.acts[UserAct.AFFIRM] and speech.service == state.agenda.service:
        state.agenda.agreed |= state.agenda.echoed


@rule
def accept_alternative(world: World, agenda: Record) -> None:
    open_task(world, agenda, agenda.task + 1)
    agenda.agreed, agenda.unsaid = ALL, 0


@rule
def alternative_offered(world: World, state: Record) -> bool:
    """Whether the latest message offers, in full, the alternative that the next task wants."""
    agenda, message = state.agenda, state.message
    if agenda.ledger[agenda.task].result != Result.ALTERNATIVE or agenda.task + 1 == agenda.n_tasks:
        return False
    task = task_at(world, agenda, agenda.task + 1)
    offered = task.follows and message.acts[SystemAct.OFFER] != 0
    for offset in range(task.n_wishes):
        wish = world.wishes[task.first_wish + offset]
        if has(task.untold, wish.slot):
            offered &= has(message.acts[SystemAct.OFFER], wish.slot) and message.values[wish.slot] == wish.value
    return offered


@rule
def follow(world: World, state: Record, speech: Record, intent: int) -> None:
    """Works out which task a user from outside has turned to: a log, a program or a person."""
    agenda = state.agenda
    if speech.acts[UserAct.AFFIRM] and speech.service == agenda.service and alternative_offered(world, state):
        accept_alternative(world, agenda)
        return
    begun = turn_to(world, agenda, speech.service, intent)
    if agenda.service == speech.service and agenda.task + 1 < agenda.n_tasks and _revises(world, agenda, speech, begun):
        open_task(world, agenda, agenda.task + 1)


@rule
def turn_to(world: World, agenda: Record, service: int, intent: int) -> bool:
    """Goes back to a service's latest task, or on to its next one of an intent. Says if the task was already begun."""
    latest = upcoming = NONE
    for position in range(agenda.n_tasks):
        task = task_at(world, agenda, position)
        if task.service == service and has(agenda.opened, position):
            latest, upcoming = position, NONE
        elif task.service == service and upcoming == NONE and (task.intent == intent or intent == NONE):
            upcoming = position
    if latest != NONE and latest != agenda.task:
        open_task(world, agenda, latest)
    if upcoming != NONE and (latest == NONE or (intent != NONE and (intent != agenda.intent or _attempted(agenda)))):
        open_task(world, agenda, upcoming)
        return False
    return latest != NONE


@rule
def _attempted(agenda: Record) -> bool:
    entry = agenda.ledger[agenda.task]
    return entry.settled or entry.candidate != NONE or entry.result != Result.NOT_CALLED


@rule
def _revises(world: World, agenda: Record, speech: Record, begun: bool) -> bool:
    """Whether the turn gives up the current task for the next one, which follows from it."""
    task = task_at(world, agenda, agenda.task + 1)
    if not task.follows:
        return False
    attempted = begun and _attempted(agenda)
    if speech.acts[UserAct.REQUEST_ALTS] and begun and agenda.ledger[agenda.task].settled:
        return True
    for offset in range(task.n_wishes):
        wish = world.wishes[task.first_wish + offset]
        changed = has(speech.acts[UserAct.INFORM] & task.untold, wish.slot) and speech.values[wish.slot] == wish.value
        if changed and (attempted or task_at(world, agenda, agenda.task).outcome == Result.FAILURE):
            return True
    return False


@rule
def unmet(world: World, agenda: Record) -> int:
    for position in range(agenda.n_tasks):
        task, entry = task_at(world, agenda, position), agenda.ledger[position]
        given_up = position + 1 < agenda.n_tasks and task_at(world, agenda, position + 1).follows
        if given_up and task.outcome == Result.FAILURE and agenda.opened >> (position + 1):
            continue
        if not has(agenda.opened, position):
            return Unmet.NOT_BEGUN.value
        if not entry.settled and world.services[task.service].intents[task.intent].transactional:
            return (Unmet.NOT_BOOKED if entry.result == Result.NOT_CALLED else Unmet.NOT_REPORTED).value
        if not entry.settled:
            return (Unmet.NO_ENTITY if entry.candidate == NONE else Unmet.WRONG_ENTITY).value
        if entry.misled:
            return Unmet.WRONG_ANSWER.value
        if open_questions(world, agenda, position):
            return Unmet.UNANSWERED.value
    return Unmet.NOTHING.value
