"""DLGNet-Task in the environment, where its calls go to the live backend."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from todflow_agents.dlgnet.blocks import Flow, serialise
from todflow_agents.dlgnet.config import DLGNetConfig
from todflow_agents.dlgnet.engine import Program, run
from todflow_agents.dlgnet.grounding import Advice
from todflow_agents.dlgnet.labelling import understanding
from todflow_agents.dlgnet.memory import Memory, as_acts
from todflow_agents.dlgnet.model import Model
from todflow_agents.dlgnet.turn import Callback, TurnDecoder
from todflow_agents.protocol import Percept, View
from todflow_env.config import MaskMode
from todflow_sim.corpus import Corpus
from todflow_sim.dialogue import Call, Turn
from todflow_sim.engine.records import Array
from todflow_sim.errors import InputError


class DLGNetAgent:
    """A turn that needs the backend takes two steps: the call, and then the reply to its result."""

    def __init__(
        self,
        model: Model,
        corpus: Corpus,
        config: DLGNetConfig,
        mask: MaskMode = "enforce",
        seed: int = 0,
        callback: Callback | None = None,
    ) -> None:
        if unseen := [service.name for service in corpus.services if service.name not in model.ontology.lexicons]:
            raise InputError(f"this model was trained on another corpus, and has no ontology for {unseen[0]}")
        self.model, self.corpus, self.config, self.callback = model, corpus, config, callback
        self.view: View = config.view
        self.penalty = {"enforce": math.inf, "advise": config.decoding.penalty, "none": 0.0}[mask]
        self.rng = np.random.default_rng(seed)
        self._memories: dict[int, Memory] = {}
        self._waiting: dict[int, TurnDecoder] = {}

    def reset(self, rows: Array) -> None:
        for row in rows.tolist():
            self._memories[row] = Memory(self.corpus)
            self._waiting.pop(row, None)

    def act(self, percept: Percept) -> list[Turn]:
        jobs = []
        for position, row in enumerate(percept.rows.tolist()):
            service, last = self.corpus.services[percept.services[position]], percept.histories[position][-1]
            waiting = self._waiting.pop(row, None)
            decoder = waiting or self._begin(percept, position, service.name)
            if self.penalty:
                decoder.advice = Advice.from_mask(percept.masks[position], self.corpus.n_slots, service, self.penalty)
            program = self._reply(decoder, [last.call] if last.call else []) if waiting else self._step(row, decoder)
            jobs.append((decoder.tree, program))
        return run(self.model.network, jobs, self.config.decoding.batch_size)

    def flows(self, row: int) -> list[Flow]:
        """The blocks of each turn of a row's dialogue, as far as it has got."""
        return self._memories[row].past + ([self._waiting[row].flow] if row in self._waiting else [])

    def describe(self, row: int) -> str:
        """The blocks of the latest turn."""
        return "".join(map(serialise, self.flows(row)[-1:]))

    def _begin(self, percept: Percept, position: int, domain: str) -> TurnDecoder:
        user, given = percept.histories[position][-1], dict[str, Any]()
        if self.view == "acts":
            state = percept.states[position][-1]
            given = dict(zip(("intents", "entities", "requestable"), understanding(user.acts, domain), strict=True))
            given |= {"domains": [domain], "active_intent": state.intent, "values": state.values}
        memory, usr = self._memories[int(percept.rows[position])], user.text if self.view == "text" else ""
        return TurnDecoder(self.model, memory, usr, [domain], self.config.decoding, self.rng, given, self.callback)

    def _step(self, row: int, decoder: TurnDecoder) -> Program[Turn]:
        if call := (yield from decoder.understand()):
            self._waiting[row] = decoder
            return Turn("system", call=call)
        return (yield from self._reply(decoder, []))

    def _reply(self, decoder: TurnDecoder, calls: Sequence[Call]) -> Program[Turn]:
        flow = yield from decoder.respond(calls)
        return Turn("system", as_acts(flow) if self.config.speaks == "acts" else [], flow.sys)
