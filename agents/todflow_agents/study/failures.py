"""Keeps failed dialogues, with what the graph said at each step."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from todflow_agents.evaluation import Episode
from todflow_agents.protocol import Agent, Percept
from todflow_agents.study.records import Failure, Line
from todflow_env.batch import DialogueBatch
from todflow_env.graph.explaining import Explanation, explain, render
from todflow_env.graph.grounding import GroundedGraph
from todflow_sim.dialogue import Task, Turn
from todflow_sim.engine.records import Array

PER_CAUSE = 3


class _Log(NamedTuple):
    heard: list[Turn]
    states: list[tuple[int, Array]]
    """The active service and its status words before each step."""


class Witness:
    """Stands in for an agent in a batch that is being recorded, and notes the states in which it acts."""

    def __init__(self, agent: Agent, batch: DialogueBatch) -> None:
        self.agent, self.batch, self.view = agent, batch, agent.view
        self._logs: list[_Log] = []  # in the order in which episodes start, as `play` returns them
        self._current: dict[int, _Log] = {}
        self._explained: dict[tuple[int, bytes], list[Explanation]] = {}

    def reset(self, rows: Array) -> None:
        for row in rows.tolist():
            self._current[row] = _Log(self.batch.simulator.heard_turns[row], [])
            self._logs.append(self._current[row])
        self.agent.reset(rows)

    def act(self, percept: Percept) -> Array | Sequence[Turn]:
        states, rows = self.batch.states, percept.rows
        statuses = states["frames"]["status"][rows, states["active"][rows]]
        for row, service, status in zip(rows.tolist(), percept.services.tolist(), statuses, strict=True):
            self._current[row].states.append((service, status))
        return self.agent.act(percept)

    def failures(self, episodes: Sequence[Episode]) -> list[Failure]:
        """The first few failures of each cause among the episodes that it played."""
        seen: Counter[str] = Counter()
        kept = []
        for episode, log in zip(episodes, self._logs, strict=True):
            cause, dialogue = episode["ending"], episode["dialogue"]
            seen[cause] += 1
            if not episode["success"] and seen[cause] <= PER_CAUSE:
                tasks, lines = list(map(_task, dialogue.goal.tasks)), list(self._lines(dialogue.turns, log))
                kept.append(Failure(cause, episode["goal"], episode["user"], tasks, lines))
        return kept

    @cached_property
    def _grounded(self) -> GroundedGraph:
        """An agent that plays without a graph is explained by the one that it could have had."""
        batch = self.batch
        return batch.grounded if batch.graph else GroundedGraph(batch.config.load_graph(batch.corpus), batch.corpus)

    def _lines(self, turns: list[Turn], log: _Log) -> Iterator[Line]:
        states = iter(log.states)
        for said, heard in zip(turns, log.heard, strict=True):
            line = Line("call" if said.call else said.speaker, _acts(said), said.text)
            if said.speaker == "system":
                done = {label for act in said.acts for label in (act.type, f"{act.type}({act.slot})")}
                line.why = render(self._explain(*next(states)), done=done)
            elif _acts(heard) != line.acts:
                line.heard = _acts(heard)
            yield line

    def _explain(self, service: int, status: Array) -> list[Explanation]:
        if (key := (service, status.tobytes())) not in self._explained:
            self._explained[key] = explain(self._grounded, service, status)
        return self._explained[key]


def _acts(turn: Turn) -> str:
    return str(turn).strip() if turn.call else str(turn).partition(": ")[2]


def _task(task: Task) -> str:
    constraints = ", ".join(f"{slot}={value}" for slot, value in task.constraints.items())
    asks = f", asking for {', '.join(task.asks)}" * bool(task.asks)
    outcome = f" (scripted: {task.outcome})" * (task.outcome != "success")
    return f"{task.service}: {task.intent}({constraints}){asks}{outcome}"
