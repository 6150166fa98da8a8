"""The user's habits: every choice that the goal leaves open, each a probability in a context."""

from enum import IntEnum, auto

from todflow_sim.engine.chance import uniform
from todflow_sim.engine.jit import rule
from todflow_sim.engine.records import Record, World


class Habit(IntEnum):
    # The context is the intent's kind: 0 for a search, 1 for a booking.
    OPEN_WITH_REQUIRED = 0  # volunteers a constraint along with the intent
    OPEN_WITH_OPTIONAL = auto()
    ADD_REQUIRED = auto()  # volunteers one along with an answer
    ADD_OPTIONAL = auto()
    COMPLETE = auto()  # holds back no optional constraint once the required ones are out
    ASK_EARLY = auto()  # asks a question before the offer or the booking
    ASK_TOGETHER = auto()  # asks a further question in the same turn
    ASK_WHEN_STALLED = auto()  # asks a question, in place of repeating the intent
    WAVER = auto()  # gives a value, and later changes it
    WHIM = auto()  # passes over an offer that would do

    # The context is a `Revision`.
    RESTATE_INTENT = auto()
    ASK_FOR_ANOTHER = auto()

    # The context is a `closing_context`. All but the first also depend on whether the user proceeds.
    PROCEED = auto()  # goes on to the next task, or takes leave, in the turn that closes this one
    SELECT = auto()
    THANK = auto()
    AFFIRM = auto()
    NEGATE = auto()
    ANSWER_OFFERED_INTENT = auto()
    SAY_GOODBYE = auto()


class Revision(IntEnum):
    CHANGE_OF_MIND = 0
    AFTER_EMPTY_SEARCH = 1
    AFTER_FAILED_BOOKING = 2
    AFTER_WRONG_OFFER = 3


class Closing(IntEnum):
    FOUND = 0
    BOOKED = 1
    FAILED = 2
    CLOSED = 3  # in an earlier turn


class Next(IntEnum):
    SAME_SERVICE = 0
    OTHER_SERVICE = 1
    NOTHING = 2


class Prompt(IntEnum):
    NONE = 0
    REQ_MORE = 1
    OFFER_INTENT = 2


class Choosing(IntEnum):
    SAMPLE = 0
    MOST_LIKELY = 1
    AS_LOGGED = 2


N_HABITS = len(Habit)
N_CLOSINGS = len(Closing) * len(Next) * len(Prompt)
N_CONTEXTS = 2 * N_CLOSINGS
_N_NEXT, _N_PROMPTS = len(Next), len(Prompt)


@rule
def closing_context(closing: int, upcoming: int, prompt: int) -> int:
    return (closing * _N_NEXT + upcoming) * _N_PROMPTS + prompt


@rule
def does(world: World, state: Record, habit: Habit, context: int, logged: int) -> bool:
    """Whether the user follows a habit now.

    Habits are estimated by the very code that acts on them. Walking a logged dialogue, the user chooses whatever the
    logged user did, and `world.habits` holds two tallies in place of personas: of the noes and of the yeses.
    """
    if state.choosing == Choosing.AS_LOGGED:
        world.habits[int(logged != 0), habit, context] += 1
        return logged != 0
    draw = uniform(state) if state.choosing == Choosing.SAMPLE else 0.5
    return draw < world.habits[state.persona, habit, context]
