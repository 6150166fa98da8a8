"""A batch of dialogues under a graph. Every interface, Gymnasium's and SB3's, is a thin layer over this."""

from typing import Any, NamedTuple

import numpy as np

from todflow_env.config import EnvConfig, Shaping, split_keywords
from todflow_env.graph.control import with_rules
from todflow_env.graph.grounding import GroundedGraph
from todflow_env.graph.model import FlowGraph
from todflow_env.kernels.flow import FLOW, FREE, GUIDANCE, MAX_MILESTONES, OFF, ON, constrain, guide
from todflow_env.threads import default_threads, share
from todflow_sim.acts import action_names
from todflow_sim.dialogue import Goal, Turn
from todflow_sim.engine.records import Array, Ending
from todflow_sim.engine.statuses import feature_names
from todflow_sim.errors import InputError
from todflow_sim.loading import load_corpus
from todflow_sim.personas import corpus_habits
from todflow_sim.sampling import sample_goals
from todflow_sim.simulator import GoalSet, Simulator, UserOption, verdict
from todflow_sim.tracked import TrackedState
from todflow_sim.world import NO_ACTIONS

__all__ = ["FREE", "OFF", "ON", "DialogueBatch", "Inspectable", "Outcome", "interleave"]

MAX_DIALOGUES = 1_000_000


class Outcome(NamedTuple):
    """Fresh arrays with a row for each dialogue. Only the rows that took part are written."""

    observations: Array
    masks: Array
    rewards: Array
    ended: Array


class DialogueBatch:
    """`n` dialogues. `user`, `graph` and `goals` take objects, in place of the config's settings of those names.

    With `goals=[]` there is no goal and no judge, which suits a person at the keyboard.
    """

    def __init__(
        self,
        config: EnvConfig,
        n: int,
        user: UserOption | None = None,
        graph: FlowGraph | None = None,
        goals: list[Goal] | None = None,
        record: bool = False,
    ) -> None:
        if not 1 <= n <= MAX_DIALOGUES:
            raise InputError(f"a batch has from 1 to {MAX_DIALOGUES:,} dialogues, not {n:,}")
        self.config, self.n = config, n
        self.corpus = corpus = load_corpus(config.corpus, config.data)
        habits = corpus_habits(corpus, config.train_split)
        if goals is None and config.goals:
            goals = sample_goals(corpus, config.goals, services=config.services)
        numbers = corpus.select(config.split or config.train_split, config.train_split, config.services)
        self.goals = None if goals == [] else GoalSet(corpus, goals or numbers)
        self.simulator = Simulator(
            corpus, n, self.goals, habits, user or config.user, config.noise, config.reward, record
        )
        self.states, self.all_rows = self.simulator.states, self.simulator.all_rows
        self.n_actions, self.n_features = self.simulator.n_actions, self.simulator.n_features
        self.flows, self.n_threads = np.zeros(n, FLOW), default_threads()

        shaping = config.shaping_weights
        if config.rules and config.mask == "none":
            raise InputError("rules act through the mask, which is off. Add --mask enforce (mask= in Python).")
        if graph is not None:
            graph = with_rules(graph, config.rules, corpus)
        elif config.mask != "none" or shaping.potential or shaping.violation:
            graph = config.load_graph(corpus)
        self._use(graph, shaping)

    @classmethod
    def from_keywords(cls, n: int, record: bool, keywords: dict[str, Any]) -> "DialogueBatch":
        config, objects = split_keywords(keywords)
        return cls(config, n, record=record, **objects)

    def _use(self, graph: FlowGraph | None, shaping: Shaping) -> None:
        self.graph = graph
        self.grounded = GroundedGraph(graph or FlowGraph(), self.corpus)
        self._milestones = self.grounded.preconditions()[: MAX_MILESTONES if shaping.potential else 0]
        weights, mode = (shaping.potential, shaping.violation, shaping.discount), self.config.mask
        self._guidance = np.array([(*weights, graph is not None, mode != "none", mode == "enforce")], GUIDANCE)

    def set_discount(self, discount: float) -> None:
        """Tells the potential of the learner's discount, so that shaping leaves its best policy unchanged."""
        self._guidance["discount"] = discount

    def blank(self) -> Outcome:
        n = self.n
        return Outcome(
            np.empty((n, self.n_features), np.float32),
            np.empty((n, self.n_actions), np.int8),
            np.empty(n),
            np.empty(n, bool),
        )

    def reset(self, out: Outcome, rows: Array, goals: Array | int | None = None) -> Outcome:
        """Starts new episodes in the rows, on the goals of the given numbers or on ones drawn at random."""
        self.simulator.reset(out.observations, rows, goals)
        return self._guide(out, rows)

    def step(self, out: Outcome, actions: Array, rows: Array, reset_ended: bool = False) -> Outcome:
        """Plays the rows' actions. With `reset_ended`, a row whose episode had ended starts another instead."""
        if actions.shape != (self.n, self.n_actions):
            expected, given = (self.n, self.n_actions), actions.shape
            raise InputError(f"expected actions of shape {expected[self.n == 1 :]}, not {given[self.n == 1 :]}")
        if actions.dtype != np.int8 or not actions.flags.c_contiguous:
            if actions.dtype.kind not in "biuf":
                raise InputError(f"actions must be bits, not {actions.dtype}")
            if actions.dtype.kind == "f" and np.isnan(actions).any():
                raise InputError("actions must be bits, and these hold NaN")
            actions = np.ascontiguousarray(actions > 0.5).view(np.int8)

        def play(some: Array) -> None:
            constrain(self.simulator.world.services, self.states, self.flows, some, self._guidance, actions)
            self.simulator.step(out.observations, NO_ACTIONS, some, reset_ended)
            self._guide(out, some)

        in_python = self.simulator.record or self.simulator.users
        share(play, rows, 1 if in_python else self.n_threads)
        return out

    def _guide(self, out: Outcome, rows: Array) -> Outcome:
        guide(self.grounded.conditions, self._milestones, self.states, self.flows, rows, self._guidance, *out[1:])
        return out

    def succeeded(self) -> Array:
        return self.states["ending"] == Ending.SUCCESS

    def verdict(self, row: int) -> str:
        """`ongoing`, `success`, or the cause of a failure."""
        return verdict(self.states["ending"][row], self.states["unmet"][row])

    def reward_terms(self) -> dict[str, Array]:
        """The latest step's reward in its three terms, and the counts that they come from."""
        return {
            "task": self.states["reward"].copy(),
            "progress": self.flows["progress_reward"].copy(),
            "violation": self.flows["violation_reward"].copy(),
            "violations": self.flows["violations"].copy(),
            "needless_so_far": self.states["needless"].copy(),
            "steps_so_far": self.states["steps"].copy(),
        }

    def transcript(self, row: int) -> str:
        """A row's dialogue so far, if it is being recorded, with what the tracker misheard."""
        lines = []
        for said, heard in zip(self.simulator.turns[row], self.simulator.heard_turns[row], strict=True):
            lines += [str(said)] + [f"  heard:{str(heard).partition(':')[2]}"] * (said.acts != heard.acts)
        if self.states["ending"][row]:
            lines.append(f" ending: {self.verdict(row)}, return {self.states['reward'][row]:.2f}")
        return "\n".join(lines)


class Inspectable:
    """What wrappers can read from either environment. Nothing is decoded until it is asked for."""

    batch: DialogueBatch

    def action_names(self, row: int = 0) -> list[str]:
        """The name of each action bit, for the service that is active in a row."""
        return action_names(self.batch.corpus.n_slots, self.batch.simulator.service(row))

    def feature_names(self, row: int = 0) -> list[str]:
        return feature_names(self.batch.corpus.n_slots, self.batch.simulator.service(row))

    def last_turns(self, row: int = 0) -> list[Turn]:
        """The latest system step, and the user's answer as the tracker heard it."""
        return self.batch.simulator.last_turns(row, heard=True)

    def tracked_state(self, row: int = 0) -> list[TrackedState]:
        """Each service's state, the active one last."""
        return self.batch.simulator.tracked(row)

    def _goal_number(self, id_: str) -> int:
        if self.batch.goals is None:
            raise InputError("this environment has no goals")
        return self.batch.goals.find(id_)


def interleave(masks: Array) -> Array:
    """Masks in MaskablePPO's layout: for each bit, whether it may be off and whether it may be on."""
    return np.stack([masks != ON, masks != OFF], axis=-1).reshape(*masks.shape[:-1], -1)
