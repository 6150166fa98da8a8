"""Logged system steps as an agent would have met them, with nothing read from the step itself."""

from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np

from todflow_env.bits import existing, to_masks
from todflow_env.config import EnvConfig
from todflow_env.graph import learning
from todflow_env.graph.grounding import GroundedGraph
from todflow_env.graph.model import FlowGraph
from todflow_sim.corpus import Corpus
from todflow_sim.engine.records import Array
from todflow_sim.engine.statuses import observation_size
from todflow_sim.engine.step import advance
from todflow_sim.replay import CHUNK, Moment, Steps, logged_steps, n_acts, stored_log, walk
from todflow_sim.splits import split_name
from todflow_sim.storage import cached, code_digest, digest
from todflow_sim.tracked import TrackedState, tracked_states
from todflow_sim.world import NO_ACTIONS, build_world


@lru_cache(maxsize=8)
def infers_calls(corpus: Corpus) -> bool:
    """Whether the corpus logs no calls. A reader deduces all of them or none, so the first one tells."""
    calls = (turn.call for number in range(len(corpus.ids)) for turn in corpus.dialogue(number).turns if turn.call)
    return next((call.inferred for call in calls), False)


def annotated_steps(corpus: Corpus, numbers: Array) -> Steps:
    """The system steps that the corpus itself records, without the calls that its reader deduced.

    A deduced search follows from the user's turn, so the reply may know its result. A deduced booking was read off
    the reply, which therefore takes the position and the statuses from before the booking.
    """
    steps = logged_steps(corpus, numbers)
    if not infers_calls(corpus):
        return steps
    dialogues = {number: corpus.dialogue(number).turns for number in numbers.tolist()}
    turns = [dialogues[number][position] for number, position in zip(steps.dialogue, steps.position, strict=True)]
    inferred = np.array([turn.call is not None and turn.call.inferred for turn in turns], bool)
    booking = inferred & np.array([any(act.type == "book" for act in turn.acts) for turn in turns], bool)
    after_booking = np.zeros(len(steps), bool)
    after_booking[1:] = booking[:-1] & (steps.dialogue[1:] == steps.dialogue[:-1])
    before = np.maximum.accumulate(np.where(after_booking, 0, np.arange(len(steps))))

    replies, seen = steps[~inferred], steps[before[~inferred]]
    seen.acts = replies.acts * (replies.service == seen.service)[:, None]
    seen.n_elsewhere = replies.n_elsewhere + n_acts(replies.acts) - n_acts(seen.acts)
    return seen


def annotated_graph(corpus: Corpus, config: EnvConfig) -> FlowGraph:
    """The config's graph. One that has to be learned is learned on the annotated steps, as it is applied to them."""
    learner = config.graph
    if isinstance(learner, str) or not infers_calls(corpus):
        return config.load_graph(corpus)

    def learn(folder: Path) -> None:
        numbers = corpus.select(config.train_split, config.train_split)
        steps = learning.learning_steps(corpus, numbers, learner)
        steps["system"] = annotated_steps(corpus, numbers)
        learning.learn_from_steps(corpus, steps, learner).save(folder / "graph.json")

    code = code_digest(Path(learning.__file__).parent), Path(__file__).read_bytes()
    key = digest([corpus.folder.name, split_name(config.train_split), msgspec.json.encode(learner), *code])
    return msgspec.structs.replace(config, graph=str(cached("graphs", key, learn) / "graph.json")).load_graph(corpus)


def logged_masks(corpus: Corpus, steps: Steps, config: EnvConfig) -> Array:
    """The mask before each step."""
    if config.mask == "none":
        return to_masks(existing(steps.statuses), np.zeros_like(steps.acts), corpus.n_slots)
    graph = GroundedGraph(annotated_graph(corpus, config), corpus)
    return to_masks(*graph.mask(steps.service, steps.statuses), corpus.n_slots)


def observe(corpus: Corpus, steps: Steps, tracked: bool = False) -> tuple[Array, list[list[TrackedState]]]:
    """The observation before each step and, if wanted, the tracked states."""
    observations = np.zeros((len(steps), observation_size(corpus.n_slots)), np.float32)
    states: list[list[TrackedState]] = [[] for _ in range(len(steps) * tracked)]
    numbers, dialogue_of = np.unique(steps.dialogue, return_inverse=True)
    world, log = build_world(corpus), stored_log(corpus, numbers)
    step_at = np.full((len(numbers), log.n_lines.max(initial=0)), -1)
    step_at[dialogue_of, steps.position] = np.arange(len(steps))
    scratch = np.empty((CHUNK, observations.shape[1]), np.float32)

    def watch(moment: Moment) -> None:
        found = step_at[moment.dialogues, moment.position]
        rows, found = moment.rows[found >= 0], found[found >= 0]
        advance(world, moment.states, rows, 0, NO_ACTIONS, scratch)  # with no stage to run, it only observes
        observations[found] = scratch[rows]
        for step, row in zip(found, rows if tracked else (), strict=False):
            states[step] = tracked_states(corpus.codec, moment.states[row])

    walk(world, log, watch)
    return observations, states
