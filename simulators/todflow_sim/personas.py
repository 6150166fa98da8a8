"""The user's habits as estimated from logs, and the named personas that bend them."""

from pathlib import Path

import numpy as np
from msgspec import Struct

from todflow_sim.corpus import Corpus
from todflow_sim.engine.habits import N_CONTEXTS, N_HABITS, Choosing, Closing, Habit, Next, Prompt, Revision
from todflow_sim.engine.records import Array
from todflow_sim.errors import unknown
from todflow_sim.replay import Moment, imagine_user, stored_log, walk
from todflow_sim.splits import split_name
from todflow_sim.storage import cached, digest
from todflow_sim.world import build_world

MAX_DIALOGUES = 3000  # enough to pin each common habit within a point or two


class Persona(Struct, frozen=True, forbid_unknown_fields=True):
    reticence: float = 1.0
    """The power to which the chances of volunteering are raised: above 1 for less, below 1 for more."""
    lingering: float = 1.0
    """Likewise for the chance of going straight on after a task."""
    patience: float = 1.0
    wavering: float = 0.0
    """The chance that a task starts with a value that the user later changes."""
    whim: float = 0.0
    """The chance of passing over a first offer that would do."""


PERSONAS = {
    "typical": Persona(),
    "cooperative": Persona(reticence=0.4, patience=1.3),
    "terse": Persona(reticence=4),
    "impatient": Persona(lingering=0.2, patience=0.5),
    "indecisive": Persona(wavering=0.4, whim=0.4),
}
MIXED = ("cooperative", "terse", "impatient", "indecisive")

_VOLUNTEERING = [*range(Habit.OPEN_WITH_REQUIRED, Habit.COMPLETE + 1), Habit.ASK_EARLY, Habit.ASK_TOGETHER]


def default_habits() -> Array:
    """What a user does where no log says otherwise."""
    habits = np.zeros((N_HABITS, N_CONTEXTS))
    habits[Habit.OPEN_WITH_REQUIRED : Habit.ADD_OPTIONAL + 1] = 0.35
    habits[Habit.COMPLETE] = 0.85
    habits[Habit.ASK_EARLY : Habit.ASK_TOGETHER + 1] = 0.4
    habits[Habit.RESTATE_INTENT, [Revision.AFTER_EMPTY_SEARCH, Revision.AFTER_FAILED_BOOKING]] = 1
    habits[[Habit.ASK_FOR_ANOTHER, Habit.SELECT, Habit.ANSWER_OFFERED_INTENT, Habit.SAY_GOODBYE]] = 1
    habits[Habit.PROCEED] = 0.5
    by_situation = habits.reshape(N_HABITS, 2, len(Closing), len(Next), len(Prompt))
    by_situation[Habit.THANK, :, Closing.BOOKED] = by_situation[Habit.THANK, 1, :, Next.NOTHING] = 0.9
    by_situation[Habit.NEGATE, 1, :, Next.NOTHING, Prompt.REQ_MORE] = 1
    return habits


def estimate_habits(corpus: Corpus, numbers: Array) -> Array:
    """How often the logged users made each choice, with one imagined user who keeps to the defaults."""
    tallies = np.zeros((2, N_HABITS, N_CONTEXTS))
    world = build_world(corpus, {"habits": tallies})

    def tally(moment: Moment) -> None:
        if moment.by_user:
            imagine_user(world, moment, Choosing.AS_LOGGED)

    walk(world, stored_log(corpus, numbers[:: len(numbers) // MAX_DIALOGUES + 1]), tally)
    return (tallies[1] + default_habits()) / (tallies.sum(axis=0) + 1)


def corpus_habits(corpus: Corpus, train_split: str) -> Array:
    numbers = corpus.select(train_split, train_split)

    def build(folder: Path) -> None:
        np.save(folder / "habits.npy", estimate_habits(corpus, numbers))

    return np.load(cached("habits", digest([corpus.folder.name, split_name(train_split)]), build) / "habits.npy")


def persona_names(user: str) -> tuple[str, ...]:
    """The personas that a `user` option stands for: one name, several with commas between, or `mixed`."""
    names = MIXED if user == "mixed" else tuple(name.strip() for name in user.split(","))
    for name in names:
        if name not in PERSONAS:
            raise unknown("user", name, [*PERSONAS, "mixed"])
    return names


def cast(habits: Array, personas: list[Persona]) -> dict[str, Array]:
    """The `habits` and `patience` of a `World` in which each episode draws one of the personas."""
    bent = np.stack([habits] * len(personas))
    for own, persona in zip(bent, personas, strict=True):
        own[_VOLUNTEERING] **= persona.reticence
        own[Habit.PROCEED] **= persona.lingering
        own[Habit.WAVER], own[Habit.WHIM] = persona.wavering, persona.whim
    return {"habits": bent, "patience": np.array([persona.patience for persona in personas], np.float64)}
