"""Plays logged dialogues through the engine, so that logs are tracked and judged exactly as live episodes are."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from todflow_sim.acts import N_SYSTEM_ACTS, SystemAct
from todflow_sim.corpus import Corpus
from todflow_sim.dialogue import Dialogue
from todflow_sim.engine import step
from todflow_sim.engine.records import MAX_PARTS, STATE, Array, Ending, World
from todflow_sim.engine.script import Script, load
from todflow_sim.engine.statuses import N_STATUSES
from todflow_sim.world import NO_ACTIONS, NO_OBSERVATIONS, build_world

CHUNK = 1024


class Log(NamedTuple):
    """Encoded dialogues. `numbers` are those of their goals in the corpus."""

    numbers: Array
    first_lines: Array
    n_lines: Array
    lines: Array
    items: Array


def stored_log(corpus: Corpus, numbers: Array) -> Log:
    starts = corpus.arrays["first_lines"]
    return Log(numbers, starts[numbers], np.diff(starts)[numbers], corpus.arrays["lines"], corpus.arrays["items"])


def encode_log(corpus: Corpus, numbers: Array, dialogues: list[Dialogue]) -> Log:
    """A log of dialogues that stand in for the corpus's own, such as edited copies."""
    lengths = np.array([len(dialogue.turns) for dialogue in dialogues])
    lines, items = corpus.codec.encode(((dialogue.turns, 0) for dialogue in dialogues), logged=True)
    return Log(numbers, np.cumsum(lengths) - lengths, lengths, lines, items)


@dataclass
class Moment:
    """The point just before one speaker's turn in some of the dialogues, which has been loaded but not played."""

    states: Array
    rows: Array
    dialogues: Array  # positions in the log
    position: int
    by_user: bool
    last: Array  # whether it is that speaker's last turn
    lines: Array


def walk(world: World, log: Log, watch: Callable[[Moment], None] | None = None) -> tuple[Array, Array]:
    """Replays a log, showing each turn to `watch`. Returns each dialogue's `Ending` and what was `Unmet`."""
    endings, unmet = np.zeros((2, len(log.numbers)), np.int64)
    states = np.zeros(min(CHUNK, len(log.numbers)), STATE)

    def advance(rows: Array, stages: int) -> None:
        step.advance(world, states, rows, stages, NO_ACTIONS, NO_OBSERVATIONS)

    for start in range(0, len(log.numbers), CHUNK):
        chunk = np.arange(start, min(start + CHUNK, len(log.numbers)))
        everyone, lengths = chunk - start, log.n_lines[chunk]
        states["next_goal"][everyone] = log.numbers[chunk]
        advance(everyone, step.RESET)
        for position in range(lengths.max()):
            rows = np.flatnonzero(lengths > position)
            lines = log.lines[log.first_lines[chunk[rows]] + position]
            for by_user in (True, False):
                speaking = (lines["script"] == Script.USER) == by_user
                now = rows[speaking]
                load(states, now, lines[speaking], log.items)
                if watch and len(now):
                    last = lengths[now] <= position + 1 + by_user
                    watch(Moment(states, now, chunk[now], position, by_user, last, lines[speaking]))
                advance(now, step.HEAR | step.FOLLOW if by_user else step.ACT)
            # A bad booking is the verdict, but the rest of the dialogue is still to be tracked.
            endings[chunk] = np.where(endings[chunk], endings[chunk], states["ending"][everyone])
            states["ending"] = Ending.ONGOING
        states["ending"][everyone], states["called"], states["agenda"]["finished"] = endings[chunk], False, True
        advance(everyone, step.CONCLUDE)
        endings[chunk], unmet[chunk] = states["ending"][everyone], states["unmet"][everyone]
    return endings, unmet


def user_parts(states: Array, rows: Array) -> Iterator[tuple[Array, Array]]:
    """For each part of the rows' user turns, its service and its acts, which are empty where there is no such part."""
    for part in range(MAX_PARTS):
        present = part < states["n_parts"][rows]
        yield states["said"]["service"][rows, part], states["said"]["acts"][rows, part] * present[:, None]


def imagine_user(world: World, moment: Moment, choosing: int) -> list[tuple[Array, Array]]:
    """The parts of what the agenda user would say in place of the logged turn. The dialogues are left as they were."""
    states, rows = moment.states, moment.rows
    kept = {field: states[field][rows] for field in ("agenda", "said", "n_parts")}
    states["logged"][rows] = np.bitwise_or.reduce([acts for _, acts in user_parts(states, rows)])
    states["logged_last"][rows], states["choosing"][rows], states["n_parts"][rows] = moment.last, choosing, 0
    step.advance(world, states, rows[kept["agenda"]["n_tasks"] > 0], step.RESPOND, NO_ACTIONS, NO_OBSERVATIONS)
    parts = list(user_parts(states, rows))
    for field, values in kept.items():
        states[field][rows] = values
    return parts


@dataclass
class Steps:
    """Logged steps of one speaker, each with the statuses that held before it. They are in the order of the log."""

    dialogue: Array  # its number in the corpus
    position: Array  # in the dialogue's turns
    service: Array  # the active one
    statuses: Array  # (steps, N_STATUSES)
    acts: Array  # (steps, act types): sets of slots, or 1 for a slotless act
    n_elsewhere: Array  # how many more acts the step has, about services other than the active one

    def __len__(self) -> int:
        return len(self.dialogue)

    def __getitem__(self, chosen: Array) -> "Steps":
        return Steps(*(getattr(self, field.name)[chosen] for field in fields(self)))


def n_acts(acts: Array) -> Array:
    """How many acts each row of sets holds."""
    return np.bitwise_count(acts).sum(axis=-1, dtype=np.int64)


def logged_steps(corpus: Corpus, numbers: Array, by_user: bool = False) -> Steps:
    """The system's steps in some dialogues, or else the user's, each on the service that was active before it."""
    world, batches = build_world(corpus), []

    def watch(moment: Moment) -> None:
        if moment.by_user != by_user or (moment.position == 0 and not by_user):
            return
        states, rows = moment.states, moment.rows
        frames, active = states["frames"], states["active"][rows]
        service, statuses = frames["service"][rows, active], frames["status"][rows, active]
        if by_user:
            if moment.position == 0:
                service, statuses = states["said"]["service"][rows, 0], np.zeros_like(statuses)
            acts = np.bitwise_or.reduce([said * (to == service)[:, None] for to, said in user_parts(states, rows)])
            total = sum(n_acts(said) for _, said in user_parts(states, rows))
        else:
            addressed, acts = _system_acts(world, states, rows)
            total = n_acts(acts) + moment.lines["n_dropped"]
            acts *= (addressed == service)[:, None]
        position = np.full(len(rows), moment.position)
        batches.append((numbers[moment.dialogues], position, service, statuses, acts, total - n_acts(acts)))

    walk(world, stored_log(corpus, numbers), watch)
    if not batches:
        empty = np.zeros(0, np.int64)
        return Steps(empty, empty, empty, empty.reshape(0, N_STATUSES), empty.reshape(0, N_SYSTEM_ACTS), empty)
    steps = Steps(*map(np.concatenate, zip(*batches, strict=True)))
    return steps[np.lexsort((steps.position, steps.dialogue))]


def _system_acts(world: World, states: Array, rows: Array) -> tuple[Array, Array]:
    called = states["scripted"][rows] == Script.LOGGED_CALL
    service = np.where(called, states["call"]["service"][rows], states["message"]["service"][rows])
    booked = called & world.services["intents"]["transactional"][service, states["call"]["intent"][rows]]
    acts = states["message"]["acts"][rows] * ~called[:, None]
    acts[:, SystemAct.SEARCH], acts[:, SystemAct.BOOK] = called & ~booked, booked
    return service, acts
