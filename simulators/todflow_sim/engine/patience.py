"""What tries the user's patience. All costs are in units of one needless act."""

from todflow_sim.acts import SystemAct, UserAct
from todflow_sim.engine.bits import members, size
from todflow_sim.engine.jit import rule
from todflow_sim.engine.judge import open_questions
from todflow_sim.engine.records import Record, Result, World
from todflow_sim.engine.statuses import SYSTEM_NOW, USER_NOW, Status
from todflow_sim.engine.system import count_acts

BASE_PATIENCE = 30.0
PATIENCE_PER_ITEM = 12.0  # each task, constraint and question of the goal
BASE_STEPS = 12
STEPS_PER_ITEM = 3

LONGEST_TURN = 10  # acts; each one beyond costs 1
MOST_UNASKED = 3  # values that one turn can volunteer
LECTURED = 12.0  # each one beyond
CHECKED = 8.0  # a confirmation that the service does not call for
ASKED_AGAIN = 10.0
MISQUOTED = 14.0  # a confirmation with a value that the user did not give
IGNORED = 16.0  # the user has to repeat themselves
MISLED = 80.0  # an offer, or a claim that nothing matches, against what the user has said
PREMATURE = 5.0  # an offer against what the user has yet to say


@rule
def _unasked(state: Record) -> int:
    agenda = state.agenda
    return state.message.acts[SystemAct.INFORM] & ~(agenda.newly_answered | agenda.asked | agenda.newly_named)


@rule
def needless_acts(world: World, state: Record) -> int:
    """How many of the message's acts serve the user in no way. The judge has seen it, and the tracker has not."""
    agenda, acts, frame = state.agenda, state.message.acts, state.frames[state.active]
    entry, status = agenda.ledger[agenda.task], frame.status
    intent = world.services[agenda.service].intents[agenda.intent]
    under_way = not entry.settled and entry.result == Result.NOT_CALLED
    served = entry.settled and open_questions(world, agenda, agenda.task) == 0
    timely = served and not (acts[SystemAct.OFFER] or status[USER_NOW + UserAct.GOODBYE])
    bookable = entry.settled and frame.offered and not (intent.transactional or (agenda.closed and agenda.declined))
    parting = agenda.closed and agenda.task + 1 >= agenda.n_tasks
    failed = (status[Status.FAILED] & status[Status.UNREPORTED]) or (agenda.reported and entry.result != Result.SUCCESS)
    fresh = status[SYSTEM_NOW + SystemAct.SEARCH] != 0 and frame.count > 0

    # Asking again and checking are in order while anything is in doubt, however slight.
    certain = frame.filled if frame.clarity == 1 else 0
    for slot in members(certain):
        certain &= ~((frame.confidence[slot] < 1) << slot)
    unsure = intent.inputs & ~certain if under_way else 0
    proposed = intent.offers | intent.inputs if agenda.reported and entry.result == Result.ALTERNATIVE else 0

    needless = size(acts[SystemAct.REQUEST] & ~unsure)
    needless += size(acts[SystemAct.CONFIRM] & ~(unsure | status[Status.UNCONFIRMED]))
    needless += size(_unasked(state))
    needless += size(acts[SystemAct.OFFER] & ~(agenda.newly_named | proposed))
    needless += acts[SystemAct.INFORM_COUNT] and not fresh
    needless += acts[SystemAct.ASK_SELECTION] and not (fresh and frame.count > 1)
    needless += acts[SystemAct.OFFER_INTENT] and not bookable
    needless += acts[SystemAct.NOTIFY_SUCCESS] and not (agenda.reported and entry.result == Result.SUCCESS)
    needless += acts[SystemAct.NOTIFY_FAILURE] and not failed
    needless += acts[SystemAct.REQ_MORE] and not (timely or frame.clarity < 1)
    needless += acts[SystemAct.GOODBYE] and not parting
    needless += acts[SystemAct.WELCOME] and not status[USER_NOW + UserAct.THANK_YOU]
    return needless + acts[SystemAct.GREET] + (count_acts(acts) == 0)  # silence is no cheaper than a wrong word


@rule
def annoyance(world: World, state: Record) -> float:
    """What the message costs in patience, beyond its needless acts."""
    agenda, acts = state.agenda, state.message.acts
    intent = world.services[agenda.service].intents[agenda.intent]
    cost = float(max(count_acts(acts) - LONGEST_TURN, 0))
    cost += LECTURED * max(size(_unasked(state)) - MOST_UNASKED, 0)
    blamed = agenda.wrong & ~(agenda.unsaid | agenda.wavering)
    if agenda.ledger[agenda.task].settled:
        return cost
    if acts[SystemAct.CONFIRM]:
        routine = acts[SystemAct.CONFIRM] & intent.to_confirm & ~agenda.agreed
        cost += (0.0 if routine else CHECKED) + (MISQUOTED if blamed & acts[SystemAct.CONFIRM] else 0.0)
    if agenda.wrong & ~acts[SystemAct.CONFIRM]:
        cost += MISLED if blamed & ~acts[SystemAct.CONFIRM] else PREMATURE
    if acts[SystemAct.REQUEST] & agenda.wanted & ~agenda.unsaid:
        cost += ASKED_AGAIN
    return cost


@rule
def feel_ignored(state: Record) -> None:
    """A message that leaves the user to push on alone was itself needless, whatever it held."""
    state.agenda.annoyance += IGNORED
    state.needless += 1
