"""A batch of dialogues between an agent and the user, under the judge."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Protocol

import numpy as np
from msgspec.structs import replace

from todflow_sim.acts import action_size
from todflow_sim.corpus import Corpus
from todflow_sim.dialogue import Goal, Turn
from todflow_sim.engine import step
from todflow_sim.engine.chance import WORD, mix
from todflow_sim.engine.records import NONE, STATE, Array, Ending, Unmet
from todflow_sim.engine.script import load
from todflow_sim.engine.statuses import observation_size
from todflow_sim.errors import InputError
from todflow_sim.goals import compile_goals
from todflow_sim.personas import PERSONAS, Persona, cast, persona_names
from todflow_sim.schema import Service
from todflow_sim.tracked import TrackedState, tracked_states
from todflow_sim.world import NO_ACTIONS, NO_OBSERVATIONS, Reward, build_world, with_new_values


class User(Protocol):
    """A user written in Python, in place of the agenda user. The tracker and the judge work as ever.

    Its turns carry acts, and may carry text. The first must name a service, and one with a `goodbye` is the last.
    """

    def start(self, goal: Goal | None, rng: np.random.Generator) -> Turn:
        """The opening turn of an episode."""

    def respond(self, message: Turn) -> Turn:
        """The answer to a system message."""


UserOption = str | Persona | Callable[[], User]


class GoalSet:
    """The goals that episodes are drawn from: some of the corpus's by number, or any others."""

    def __init__(self, corpus: Corpus, goals: Array | Sequence[Goal]) -> None:
        self.corpus, self._own = corpus, None if isinstance(goals, np.ndarray) else list(goals)
        self.arrays: dict[str, Array] = {}
        if isinstance(goals, np.ndarray):
            self.numbers, obstacles = goals, [corpus.obstacle(number) for number in goals]
        else:
            self.numbers = np.arange(len(goals))
            self.arrays, obstacles = compile_goals(goals, corpus.database, corpus.vocabulary)
        self.playable = self.numbers[np.array([not cause for cause in obstacles], bool)]
        self.unplayable = {cause: obstacles.count(cause) for cause in sorted(set(obstacles) - {""})}
        """How many goals cannot be played, by cause."""
        self._obstacles = dict(zip(self.numbers.tolist(), obstacles, strict=True))

    def __getitem__(self, number: int) -> Goal:
        return self.corpus.goal(number) if self._own is None else self._own[number]

    def id(self, number: int) -> str:
        return self.corpus.ids[number] if self._own is None else self._own[number].id

    def services(self, number: int) -> list[str]:
        return self.corpus.visited(number) if self._own is None else self._own[number].services

    def find(self, id_: str) -> int:
        number = next((number for number in self._obstacles if self.id(number) == id_), None)
        if number is None:
            raise InputError(f"no goal {id_!r} in this split; its ids look like {self.id(self.numbers[0])!r}")
        if self._obstacles[number]:
            raise InputError(f"goal {id_!r} cannot be played: {self._obstacles[number]}")
        return number


class Simulator:
    """Steps `n` dialogues at once. It knows nothing of graphs or of Gymnasium.

    With `record`, it keeps each row's dialogue in `turns`, and in `heard_turns` as the tracker heard it.
    Without `goals` there is no judge, and the user must be a Python one.
    """

    def __init__(
        self,
        corpus: Corpus,
        n: int,
        goals: GoalSet | None,
        habits: Array,
        user: UserOption = "typical",
        noise: float = 0.0,
        reward: Reward | None = None,
        record: bool = False,
    ) -> None:
        if not 0 <= noise <= 1:
            raise InputError(f"noise must be from 0 to 1, not {noise}")
        if goals and len(goals.playable) == 0:
            causes = "; ".join(f"{cause}: {count}" for cause, count in goals.unplayable.items())
            raise InputError(f"no goal of {corpus.name} can be played ({causes or 'the split and services have none'})")
        self.corpus, self.goals, self.n = corpus, goals, n
        self.personas = persona_names(user) if isinstance(user, str) else ("custom",)
        personas = [user] if isinstance(user, Persona) else [PERSONAS.get(name, Persona()) for name in self.personas]
        drawn = goals.arrays | {"playable": goals.playable} if goals else {}
        self.world = build_world(corpus, drawn | cast(habits, personas), noise, reward)
        self.users = [user() for _ in range(n)] if callable(user) else None
        self.record = record
        self._texts: dict[tuple[int, str], str] = {}  # of the supplied turns, until they are recorded
        self.turns: list[list[Turn]] = [[] for _ in range(n)]
        self.heard_turns: list[list[Turn]] = [[] for _ in range(n)]

        self.n_actions, self.n_features = action_size(corpus.n_slots), observation_size(corpus.n_slots)
        self.states = np.zeros(n, STATE)
        self.states["next_goal"] = NONE
        self.all_rows = np.arange(n)
        self.seed(0)

    def seed(self, seed: int | Sequence[int] | Array, rows: Array | None = None) -> None:
        """Restarts the rows' streams of episodes. From one seed, row i takes `seed + i`."""
        rows = self.all_rows if rows is None else rows
        seeds = [seed + row for row in rows.tolist()] if isinstance(seed, int) else [int(one) for one in seed]
        self.states["stream"][rows] = [mix((mix((one >> 32) & WORD) + one) & WORD) for one in seeds]

    def reset(self, observations: Array, rows: Array, goals: Array | int | None = None) -> None:
        """Starts new episodes in the rows, on the given goals or on ones drawn at random."""
        if goals is not None or self.goals is None:
            self.states["next_goal"][rows] = goals if self.goals else step.NO_GOAL
        self._advance(rows, step.RESET, NO_ACTIONS, observations)

    def step(self, observations: Array, actions: Array, rows: Array, reset_ended: bool = False) -> None:
        """Plays one system step in each of the rows. `actions` is an int8 array with a row for every dialogue."""
        self._advance(rows, step.ACT | step.RESET_ENDED if reset_ended else step.ACT, actions, observations)

    def supply(self, rows: Array, turns: Sequence[Turn]) -> None:
        """Has the rows' next step play these turns, with their own values, in place of the action bits."""
        lines, items = self.corpus.codec.encode(
            ([turn], self._active(row)) for row, turn in zip(rows, turns, strict=True)
        )
        self.world = with_new_values(self.world, self.corpus.vocabulary)
        load(self.states, rows, lines, items)
        self._texts |= {(row, turn.speaker): turn.text for row, turn in zip(rows.tolist(), turns, strict=True)}

    def _advance(self, rows: Array, stages: int, actions: Array, observations: Array) -> None:
        if self.users is None:
            stages |= step.RESPOND | step.HEAR | step.CONCLUDE
            step.advance(self.world, self.states, rows, stages, actions, observations)
        else:
            step.advance(self.world, self.states, rows, stages, actions, NO_OBSERVATIONS)
            self._ask_users(self.users, rows, observations)
        if self.record:
            for row in rows.tolist():
                if self.states[row].steps == 0:
                    self.turns[row], self.heard_turns[row] = [], []
                turns = self.last_turns(row)
                self.turns[row] += turns
                self.heard_turns[row] += self.last_turns(row, heard=True) if self.world.setting[0].noise else turns
        self._texts.clear()

    def _ask_users(self, users: list[User], rows: Array, observations: Array) -> None:
        leaving = []
        for row in rows.tolist():
            state = self.states[row]
            if state.called or state.ending or state.agenda.finished:
                continue
            if state.steps:
                message = self._system_turn(row)
                turn = users[row].respond(message)
                self._texts[row, "system"] = message.text
            else:
                goal = self.goals[state.goal] if self.goals else None
                turn = users[row].start(goal, np.random.default_rng(state.chance))
                if not turn.acts or not turn.acts[0].service:
                    raise InputError("a user's first turn needs an act that names its service")
            self.supply(np.array([row]), [turn])
            leaving += [row] if any(act.type == "goodbye" for act in turn.acts) else []
        step.advance(self.world, self.states, rows, step.HEAR | step.FOLLOW | step.CONCLUDE, NO_ACTIONS, observations)
        self.states["agenda"]["finished"][leaving] = True

    def _active(self, row: int) -> int:
        state = self.states[row]
        return int(state.frames[state.active].service)

    def service(self, row: int) -> Service:
        """The service that a row's acts and observation refer to."""
        return self.corpus.services[self._active(row)]

    def _system_turn(self, row: int) -> Turn:
        state = self.states[row]
        if state.called:
            return self.corpus.codec.call(state.call)
        frame = next(frame for frame in state.frames if frame.service == state.message.service)
        return replace(self.corpus.codec.message(state.message, frame.count), text=self._texts.get((row, "system"), ""))

    def last_turns(self, row: int, heard: bool = False) -> list[Turn]:
        """A row's latest system step, and the user's answer if there was one."""
        state = self.states[row]
        turns = [self._system_turn(row)] if state.steps else []
        if state.answered:
            turn = self.corpus.codec.user_turn((state.heard if heard else state.said)[: state.n_parts])
            garbled = heard and self.world.setting[0].noise
            turns.append(turn if garbled else replace(turn, text=self._texts.get((row, "user"), "")))
        return turns

    def tracked(self, row: int) -> list[TrackedState]:
        return tracked_states(self.corpus.codec, self.states[row])


@cache
def verdict(ending: int, unmet: int) -> str:
    """An ending's name, with what the goal lacked if the user or the step limit ended it: `user_left/unanswered`."""
    name = Ending(ending).name.lower()
    cut_short = unmet != Unmet.NOTHING and ending in (Ending.USER_LEFT, Ending.STEP_LIMIT, Ending.UNFINISHED)
    return f"{name}/{Unmet(unmet).name.lower()}" if cut_short else name
