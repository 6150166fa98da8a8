"""Puts an agent at the controls of a batch of dialogues, in whichever view it reads."""

from functools import cached_property
from typing import Any

import numpy as np

from todflow_agents.protocol import Agent, Percept
from todflow_env.batch import DialogueBatch, Outcome
from todflow_env.text import TextChannel
from todflow_sim.dialogue import Turn
from todflow_sim.engine.records import Array
from todflow_sim.errors import InputError


class Player:
    def __init__(self, agent: Agent, batch: DialogueBatch) -> None:
        self.agent, self.batch = agent, batch
        self.out: Outcome = batch.blank()
        self._actions = np.zeros((batch.n, batch.n_actions), np.int8)
        batch.simulator.record |= agent.view != "arrays"

    @cached_property
    def channel(self) -> TextChannel:
        return TextChannel(self.batch)

    def reset(self, rows: Array, goals: Array | None = None) -> None:
        self.batch.reset(self.out, rows, goals)
        self.agent.reset(rows)

    def percept(self, rows: Array) -> Percept:
        simulator, states = self.batch.simulator, self.batch.states
        services = states["frames"]["service"][rows, states["active"][rows]]
        percept = Percept(rows, self.out.observations[rows], self.out.masks[rows], services)
        if self.agent.view == "acts":
            percept.histories = [list(simulator.heard_turns[row]) for row in rows]
            percept.states = [simulator.tracked(row) for row in rows]
        elif self.agent.view == "text":
            percept.observations = percept.observations[:, :0]  # they would give away what the words mean
            percept.histories = [self.channel.history(row) for row in rows]
        return percept

    def step(self, rows: Array) -> None:
        """Has the agent take one step in each of the rows."""
        decided: Any = self.agent.act(self.percept(rows))
        if len(decided) == len(rows) and isinstance(decided[0], Turn):
            self.channel.supply(rows, list(decided))
        elif np.shape(decided) == (len(rows), self.batch.n_actions):
            self._actions[rows] = np.asarray(decided) > 0.5
        else:
            expected = f"{len(rows)} turns, or bits of shape {(len(rows), self.batch.n_actions)}"
            raise InputError(f"the agent's act() returned shape {np.shape(decided)}; expected {expected}")
        self.batch.step(self.out, self._actions, rows)
