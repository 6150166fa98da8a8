"""The agenda user, who works through the goal one task at a time."""

from todflow_sim.acts import N_SYSTEM_ACTS, SystemAct, UserAct
from todflow_sim.engine.bits import has, members, size
from todflow_sim.engine.chance import below, other_value
from todflow_sim.engine.habits import (
    N_CLOSINGS,
    Choosing,
    Closing,
    Habit,
    Next,
    Prompt,
    Revision,
    closing_context,
    does,
)
from todflow_sim.engine.jit import rule
from todflow_sim.engine.judge import accept_alternative, alternative_offered, open_questions, open_task, task_at
from todflow_sim.engine.patience import feel_ignored
from todflow_sim.engine.records import NONE, Record, Result, World
from todflow_sim.engine.statuses import Status
from todflow_sim.engine.system import count_acts


@rule
def address(state: Record, service: int) -> Record:
    """The part of the turn that goes to a service."""
    if state.n_parts and state.said[state.n_parts - 1].service == service:
        return state.said[state.n_parts - 1]
    if state.n_parts == 0 or count_acts(state.said[state.n_parts - 1].acts):
        state.n_parts += 1
    speech = state.said[state.n_parts - 1]
    speech.service = service
    for act in range(N_SYSTEM_ACTS):
        speech.acts[act] = 0
    return speech


@rule
def respond(world: World, state: Record) -> None:
    """Writes the user's turn into `state.said`."""
    agenda = state.agenda
    state.n_parts = 0
    if agenda.opened == 0:
        _begin_task(world, state, 0, False)
        return
    speech, entry = address(state, agenda.service), agenda.ledger[agenda.task]
    if not entry.settled or open_questions(world, agenda, agenda.task):
        _pursue(world, state, speech)
    elif agenda.task + 1 < agenda.n_tasks and task_at(world, agenda, agenda.task + 1).follows:
        _revise(world, state, speech)
    elif _has_whim(world, state):
        agenda.rejected, agenda.asked = entry.entity, 0
        entry.entity, entry.settled = NONE, False
        speech.acts[UserAct.REQUEST_ALTS] = 1
    else:
        _close(world, state, speech)


@rule
def _intent(world: World, agenda: Record) -> Record:
    return world.services[agenda.service].intents[agenda.intent]


@rule
def _tell(agenda: Record, speech: Record, act: UserAct, slots: int) -> None:
    speech.acts[act] |= slots
    agenda.unsaid &= ~slots
    agenda.last_informed = speech.acts[UserAct.INFORM] | speech.acts[UserAct.REFER] or agenda.last_informed
    for slot in members(slots):
        speech.values[slot] = agenda.first[slot] if has(agenda.wavering, slot) else agenda.want[slot]


@rule
def _state_intent(agenda: Record, speech: Record) -> None:
    speech.acts[UserAct.INFORM_INTENT], speech.intent = 1, agenda.intent


@rule
def _any_of(state: Record, slots: int, logged: int) -> int:
    """One of the slots, as a set."""
    if state.choosing == Choosing.AS_LOGGED and slots & logged:
        slots &= logged
    for _ in range(below(state, size(slots))):
        slots &= slots - 1
    return slots & -slots


@rule
def _some_of(world: World, state: Record, slots: int, habit: Habit, act: UserAct) -> int:
    kind, chosen = int(_intent(world, state.agenda).transactional), 0
    for slot in members(slots):
        chosen |= does(world, state, habit, kind, state.logged[act] & 1 << slot) << slot
    return chosen


@rule
def _begin_task(world: World, state: Record, position: int, accepted: bool) -> None:
    agenda = state.agenda
    open_task(world, agenda, position)
    speech, service, intent = address(state, agenda.service), world.services[agenda.service], _intent(world, agenda)
    if not accepted:
        _state_intent(agenda, speech)
    _tell(agenda, speech, UserAct.REFER, task_at(world, agenda, position).carried & agenda.unsaid)

    # Without a confirmation there would be no moment to change one's mind about a booking.
    changeable = agenda.unsaid & agenda.wanted & ~agenda.wavering
    if intent.transactional:
        changeable &= intent.to_confirm
    if changeable and does(world, state, Habit.WAVER, int(intent.transactional), 0):
        for slot in members(_any_of(state, changeable, 0)):
            agenda.first[slot] = other_value(world, state, service, slot, agenda.want[slot])
            agenda.wavering |= 1 << slot
    _volunteer(world, state, speech, True)
    if not intent.transactional and intent.offers & ~agenda.wanted == 0 and intent.offers & agenda.unsaid == 0:
        _ask(world, state, speech, True)


@rule
def _volunteer(world: World, state: Record, speech: Record, opening: bool) -> None:
    agenda = state.agenda
    intent = _intent(world, agenda)
    habit = Habit.OPEN_WITH_REQUIRED if opening else Habit.ADD_REQUIRED
    told = _some_of(world, state, agenda.unsaid & intent.required, habit, UserAct.INFORM)
    optional = agenda.unsaid & ~intent.required
    habit = Habit.OPEN_WITH_OPTIONAL if opening else Habit.ADD_OPTIONAL
    if agenda.unsaid & intent.required & ~told:
        told |= _some_of(world, state, optional, habit, UserAct.INFORM)
    elif intent.transactional and not world.services[agenda.service].confirms:
        told |= optional  # the booking may be made at once, so this is the last chance
    else:
        told |= _some_of(world, state, optional, Habit.COMPLETE, UserAct.INFORM)
    _tell(agenda, speech, UserAct.INFORM, told)


@rule
def _ask(world: World, state: Record, speech: Record, early: bool) -> None:
    agenda = state.agenda
    questions, logged = open_questions(world, agenda, agenda.task), state.logged[UserAct.REQUEST]
    kind, asked = int(_intent(world, agenda).transactional), agenda.asked & questions
    # Questions about a booking that will fail are asked ahead or not at all.
    doomed = task_at(world, agenda, agenda.task).outcome == Result.ALTERNATIVE
    if questions and not asked and (not early or doomed or does(world, state, Habit.ASK_EARLY, kind, logged)):
        asked = questions if doomed else _any_of(state, questions, logged)
        asked |= _some_of(world, state, questions & ~asked, Habit.ASK_TOGETHER, UserAct.REQUEST)
    speech.acts[UserAct.REQUEST] = agenda.asked = asked


@rule
def _pursue(world: World, state: Record, speech: Record) -> None:
    """Answers the system while the task is under way, and otherwise pushes it on."""
    agenda, acts = state.agenda, state.message.acts
    intent, entry = _intent(world, agenda), agenda.ledger[agenda.task]
    if entry.settled:
        if agenda.asked and not (agenda.newly_answered or agenda.reported):
            feel_ignored(state)
        _ask(world, state, speech, False)
        return
    # Once the booking is made, only news of it matters.
    inputs = intent.inputs if entry.result == Result.NOT_CALLED and state.message.service == agenda.service else 0
    corrections, requested = agenda.wrong & inputs, acts[SystemAct.REQUEST] & inputs
    if acts[SystemAct.CONFIRM] & inputs:
        corrections |= _left_out(world, state)
        speech.acts[UserAct.NEGATE if corrections else UserAct.AFFIRM] = 1
        if not corrections and intent.transactional and intent.to_confirm & ~agenda.echoed == 0:
            _ask(world, state, speech, True)
    if acts[SystemAct.OFFER] and not intent.transactional and (corrections or agenda.repeated):
        context, logged = Revision.AFTER_WRONG_OFFER.value, state.logged[UserAct.REQUEST_ALTS]
        speech.acts[UserAct.REQUEST_ALTS] = not corrections or does(
            world, state, Habit.ASK_FOR_ANOTHER, context, logged
        )
    agenda.wavering &= ~corrections
    if count_acts(speech.acts) == 0 and not (corrections | requested):
        requested = _any_of(state, agenda.unsaid, state.logged[UserAct.INFORM])
        feel_ignored(state)
    _tell(agenda, speech, UserAct.INFORM, corrections | requested)
    if corrections | requested:
        _volunteer(world, state, speech, False)
    elif count_acts(speech.acts) == 0:
        _insist(world, state, speech, inputs)


@rule
def _insist(world: World, state: Record, speech: Record, inputs: int) -> None:
    """The system has not moved the task on, and the user has nothing new to tell it."""
    agenda, logged = state.agenda, state.logged[UserAct.REQUEST]
    kind = int(_intent(world, agenda).transactional)
    if open_questions(world, agenda, agenda.task) and does(world, state, Habit.ASK_WHEN_STALLED, kind, logged):
        _ask(world, state, speech, False)
        return
    _state_intent(agenda, speech)
    if world.setting[0].noise:  # on a bad line, the values may have been lost too
        _tell(agenda, speech, UserAct.INFORM, agenda.last_informed & inputs)
    candidate = agenda.ledger[agenda.task].candidate
    speech.acts[UserAct.REQUEST_ALTS] = agenda.rejected != NONE and candidate in (NONE, agenda.rejected)


@rule
def _left_out(world: World, state: Record) -> int:
    """The optional wishes that a booking about to be made would lack, and changes of mind still to be voiced."""
    agenda, frame = state.agenda, state.frames[state.active]
    intent = _intent(world, agenda)
    if not intent.transactional or not frame.status[Status.READY]:
        return 0
    lacking = agenda.wanted & ~(intent.required | intent.defaulted | frame.filled)
    return lacking | ((agenda.wavering | agenda.unsaid) & ~(intent.to_confirm | agenda.echoed))


@rule
def _revise(world: World, state: Record, speech: Record) -> None:
    """Moves to a task that follows from this one."""
    agenda = state.agenda
    if alternative_offered(world, state):
        speech.acts[UserAct.AFFIRM] = 1
        accept_alternative(world, agenda)
        return
    revision = Revision.CHANGE_OF_MIND
    if _intent(world, agenda).transactional:
        revision = Revision.AFTER_FAILED_BOOKING
    elif agenda.ledger[agenda.task].entity == NONE:
        revision = Revision.AFTER_EMPTY_SEARCH
    open_task(world, agenda, agenda.task + 1)
    silent = agenda.unsaid == 0
    if (silent and revision != Revision.CHANGE_OF_MIND) or does(
        world, state, Habit.RESTATE_INTENT, revision.value, state.logged[UserAct.INFORM_INTENT]
    ):
        _state_intent(agenda, speech)
    if revision == Revision.CHANGE_OF_MIND:
        logged = state.logged[UserAct.REQUEST_ALTS]
        speech.acts[UserAct.REQUEST_ALTS] = silent or does(world, state, Habit.ASK_FOR_ANOTHER, revision.value, logged)
    _tell(agenda, speech, UserAct.INFORM, agenda.unsaid)


@rule
def _has_whim(world: World, state: Record) -> bool:
    agenda = state.agenda
    open_to_more = not agenda.closed and agenda.rejected == NONE and agenda.ledger[agenda.task].entity != NONE
    return (
        open_to_more
        and state.frames[state.active].status[Status.RESULTS_LEFT] != 0
        and not _intent(world, agenda).transactional
        and does(world, state, Habit.WHIM, 0, 0)
    )


@rule
def _situation(world: World, state: Record) -> tuple[Closing, Next, Prompt]:
    agenda, acts = state.agenda, state.message.acts
    entry, closing = agenda.ledger[agenda.task], Closing.FAILED
    if agenda.closed:
        closing = Closing.CLOSED
    elif entry.result == Result.SUCCESS:
        closing = Closing.BOOKED
    elif entry.result == Result.NOT_CALLED and entry.entity != NONE:
        closing = Closing.FOUND
    upcoming = Next.NOTHING
    if agenda.task + 1 < agenda.n_tasks:
        same = task_at(world, agenda, agenda.task + 1).service == agenda.service
        upcoming = Next.SAME_SERVICE if same else Next.OTHER_SERVICE
    prompt = Prompt.REQ_MORE if acts[SystemAct.REQ_MORE] else Prompt.NONE
    return closing, upcoming, Prompt.OFFER_INTENT if acts[SystemAct.OFFER_INTENT] else prompt


@rule
def _close(world: World, state: Record, speech: Record) -> None:
    """Wraps up a task, and perhaps in the same breath starts the next one or takes leave."""
    agenda, logged = state.agenda, state.logged
    closing, upcoming, prompt = _situation(world, state)
    context = closing_context(closing.value, upcoming.value, prompt.value)
    went_on = logged[UserAct.INFORM_INTENT] | logged[UserAct.AFFIRM_INTENT] | state.logged_last
    if state.choosing == Choosing.AS_LOGGED and not went_on and logged[UserAct.INFORM] | logged[UserAct.REQUEST]:
        return  # the logged user strayed from the goal, which says nothing of how tasks are closed
    # A user who has closed a task lingers only to turn down an offer to book.
    lingers = not agenda.closed or (prompt == Prompt.OFFER_INTENT and not agenda.declined)
    proceeds = not lingers or does(world, state, Habit.PROCEED, context, went_on)
    context += N_CLOSINGS * proceeds
    agenda.closed, agenda.declined, agenda.asked = True, prompt == Prompt.OFFER_INTENT, 0

    if closing == Closing.FOUND:
        speech.acts[UserAct.SELECT] = does(world, state, Habit.SELECT, context, logged[UserAct.SELECT])
    speech.acts[UserAct.THANK_YOU] = does(world, state, Habit.THANK, context, logged[UserAct.THANK_YOU])
    if does(world, state, Habit.NEGATE, context, logged[UserAct.NEGATE]):
        speech.acts[UserAct.NEGATE] = 1
    elif closing != Closing.FAILED:  # after a failure, a yes would take up the alternative
        speech.acts[UserAct.AFFIRM] = does(world, state, Habit.AFFIRM, context, logged[UserAct.AFFIRM])
    accepted = False
    if prompt == Prompt.OFFER_INTENT:
        wants = upcoming == Next.SAME_SERVICE and task_at(world, agenda, agenda.task + 1).intent == state.message.intent
        answered = logged[UserAct.AFFIRM_INTENT] | logged[UserAct.NEGATE_INTENT]
        if does(world, state, Habit.ANSWER_OFFERED_INTENT, context, answered):
            speech.acts[UserAct.AFFIRM_INTENT if wants else UserAct.NEGATE_INTENT] = 1
            accepted = wants

    silent = count_acts(speech.acts) == 0
    if upcoming == Next.NOTHING:
        agenda.finished = proceeds or silent
        speech.acts[UserAct.GOODBYE] = silent or (
            agenda.finished and does(world, state, Habit.SAY_GOODBYE, context, logged[UserAct.GOODBYE])
        )
    elif proceeds or accepted or silent:
        _begin_task(world, state, agenda.task + 1, accepted)


@rule
def remember(agenda: Record, speech: Record) -> None:
    """Takes a turn from outside as the agenda user's own, so that it could carry on from there."""
    if speech.service != agenda.service:
        return
    given = speech.acts[UserAct.INFORM] | speech.acts[UserAct.REFER]
    agenda.unsaid &= ~given
    agenda.last_informed = given or agenda.last_informed
    agenda.asked = speech.acts[UserAct.REQUEST]
    for slot in members(given & agenda.wavering):
        agenda.wavering &= ~((speech.values[slot] == agenda.want[slot]) << slot)
    pursuing = given | agenda.asked | speech.acts[UserAct.REQUEST_ALTS] | speech.acts[UserAct.INFORM_INTENT]
    agenda.closed = agenda.ledger[agenda.task].settled and not pursuing
    agenda.declined = speech.acts[UserAct.NEGATE_INTENT] != 0
