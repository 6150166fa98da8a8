"""A step: the system acts, the user answers, the tracker updates, and the judge gives its verdict."""

from todflow_sim.acts import UserAct
from todflow_sim.engine import tracker
from todflow_sim.engine.backend import describe_result, execute
from todflow_sim.engine.chance import STRIDE, WORD, below, mix
from todflow_sim.engine.channel import transmit
from todflow_sim.engine.jit import kernel, rule
from todflow_sim.engine.judge import concerns, follow, hear_consent, judge_booking, judge_message, turn_to, unmet
from todflow_sim.engine.patience import (
    BASE_PATIENCE,
    BASE_STEPS,
    PATIENCE_PER_ITEM,
    STEPS_PER_ITEM,
    annoyance,
    needless_acts,
)
from todflow_sim.engine.records import NONE, Array, Ending, Record, Unmet, World
from todflow_sim.engine.reference import by_reference
from todflow_sim.engine.script import Script
from todflow_sim.engine.system import compose, identify, pack
from todflow_sim.engine.user import remember, respond

# The stages, as bits. A user from outside takes the place of RESPOND, and FOLLOW keeps the judge abreast of them.
RESET = 1
RESET_ENDED = 2
ACT = 4
RESPOND = 8
FOLLOW = 16
HEAR = 32
CONCLUDE = 64

NO_GOAL = -2
NO_LIMIT = 1 << 30


@kernel
def advance(arrays: World, states: Array, rows: Array, stages: int, actions: Array, observations: Array) -> None:
    """Runs the given stages for each of the rows.

    `actions` and `observations` are by row. Without actions, the acts are those already in `state.message`.
    """
    world = by_reference(arrays)
    for row in rows:
        state = states[row]
        if stages & RESET or (stages & RESET_ENDED and state.ending != Ending.ONGOING):
            _reset(world, state)
        elif stages & ACT:
            if state.scripted == Script.NONE and len(actions):
                pack(actions[row], world.services[state.frames[state.active].service].n_slots, state.message.acts)
            _act(world, state)
        # After a goodbye, the system's reply is the last word.
        listening = not state.called and state.ending == Ending.ONGOING and not state.agenda.finished
        listening &= state.agenda.annoyance <= state.patience or not stages & CONCLUDE
        if listening and stages & RESPOND:
            respond(world, state)
        state.answered = listening
        if listening and stages & HEAR:
            _hear(world, state, stages & FOLLOW != 0)
        if stages & CONCLUDE:
            _conclude(world, state, not (listening or state.called))
        if len(observations):
            tracker.observe(state, observations[row])


@rule
def _reset(world: World, state: Record) -> None:
    state.stream = (state.stream + STRIDE) & WORD
    state.chance = mix(state.stream)
    drawn = below(state, len(world.playable))
    state.goal = world.playable[drawn] if state.next_goal == NONE else state.next_goal
    state.next_goal = NONE
    state.persona = below(state, len(world.patience))
    state.steps = state.turns = state.needless = state.n_frames = state.n_parts = 0
    state.ending, state.unmet, state.scripted = Ending.ONGOING, Unmet.NOTHING, Script.NONE
    state.reward, state.called = 0.0, False
    state.call.service = state.message.service = NONE

    agenda = state.agenda
    agenda.n_tasks = agenda.task = agenda.opened = 0
    agenda.service, agenda.finished, agenda.annoyance = NONE, False, 0.0
    state.patience, state.step_limit = NO_LIMIT, NO_LIMIT
    if state.goal != NO_GOAL:
        goal = world.goals[state.goal]
        agenda.first_task, agenda.n_tasks = goal.first_task, goal.n_tasks
        state.patience = world.patience[state.persona] * (BASE_PATIENCE + PATIENCE_PER_ITEM * goal.n_items)
        state.step_limit = BASE_STEPS + STEPS_PER_ITEM * goal.n_items


@rule
def _act(world: World, state: Record) -> None:
    script, state.scripted = state.scripted, Script.NONE
    needless = 0
    if script == Script.NONE:
        needless = compose(world, state)
    else:
        state.called = script != Script.MESSAGE
    frame = tracker.enter(state, state.call.service if state.called else state.message.service)
    service = world.services[frame.service]
    if state.called:
        if script != Script.LOGGED_CALL:
            execute(world, state)
        describe_result(world, state.call)
        if state.agenda.n_tasks and service.intents[state.call.intent].transactional:
            if script == Script.LOGGED_CALL and not concerns(state.agenda, state.call):
                # A log need not label the user's wish to book. That the booking was made shows it.
                turn_to(world, state.agenda, state.call.service, state.call.intent)
            judge_booking(world, state)
        tracker.hear_result(frame, service, state.call)
    else:
        if script == Script.MESSAGE:
            identify(world, state)
        if state.agenda.opened:
            judge_message(world, state)
            needless += needless_acts(world, state)
            state.agenda.annoyance += annoyance(world, state)
        tracker.hear_message(frame, service, state.message)
        state.turns += 1
    tracker.refresh(frame, service)
    state.steps += 1
    state.needless += needless
    state.agenda.annoyance += needless


@rule
def _hear(world: World, state: Record, from_outside: bool) -> None:
    state.scripted = Script.NONE
    for part in range(state.n_parts):
        said, heard = state.said[part], state.heard[part]
        frame, service = tracker.enter(state, said.service), world.services[said.service]
        hear_consent(state, said)
        if from_outside:
            intent = frame.offered_intent if said.acts[UserAct.AFFIRM_INTENT] else NONE
            follow(world, state, said, said.intent if said.acts[UserAct.INFORM_INTENT] else intent)
            remember(state.agenda, said)
        transmit(world, state, said, heard)
        tracker.hear_user(frame, service, heard)
        tracker.refresh(frame, service)


@rule
def _conclude(world: World, state: Record, over: bool) -> None:
    """Ends the episode if it is over, and pays for a success: 1 less its costs, and always more than a failure."""
    agenda, setting = state.agenda, world.setting[0]
    if not (over or state.steps >= state.step_limit or state.ending != Ending.ONGOING):
        return
    state.unmet = unmet(world, agenda)
    if state.ending != Ending.ONGOING:
        return
    # A user who walks out has not heard the last message, so it cannot be what meets the goal.
    left = over and not agenda.finished
    if state.unmet == Unmet.NOTHING and (agenda.closed or not left):
        state.ending = Ending.SUCCESS
        costs = setting.step_cost * state.steps + setting.needless_cost * state.needless
        state.reward = max(1 - costs, setting.min_reward)
    else:
        state.ending = Ending.USER_LEFT if left else Ending.UNFINISHED if over else Ending.STEP_LIMIT
