"""Responses to logged dialogues, in the paper's three modes, for corpus scoring."""

from collections.abc import Callable, Sequence
from typing import Literal, get_args

import numpy as np
from msgspec.structs import replace

from todflow_agents.dlgnet.blocks import Flow
from todflow_agents.dlgnet.config import Decoding
from todflow_agents.dlgnet.engine import Program, run
from todflow_agents.dlgnet.labelling import Exchange, dialogue_acts, exchanges, label
from todflow_agents.dlgnet.memory import Frame, Memory
from todflow_agents.dlgnet.model import Model
from todflow_agents.dlgnet.turn import Callback, TurnDecoder
from todflow_sim.corpus import Corpus
from todflow_sim.dialogue import Call, Dialogue
from todflow_sim.engine.records import MAX_RESULTS, N_REFERENCES
from todflow_sim.errors import unknown
from todflow_sim.scoring import PredictedTurn, Predictions
from todflow_sim.values import DONTCARE

Mode = Literal["context-result", "context-state", "end-to-end"]

_STATE = ("intents", "entities", "domains", "active_intent", "requestable")
_GIVEN = {"context-result": (*_STATE, "plans", "api_acts"), "context-state": _STATE, "end-to-end": ()}


def respond(
    model: Model,
    corpus: Corpus,
    dialogues: Sequence[Dialogue],
    mode: str,
    decoding: Decoding | None = None,
    seed: int = 0,
    callback: Callback | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Predictions:
    """A template for each system turn of the dialogues. The history is always the log's.

    End to end, the model is told nothing of the user's turns but their words, and its states are its own throughout.
    """
    if mode not in _GIVEN:
        raise unknown("mode", mode, get_args(Mode))
    decoding, rng = decoding or Decoding(), np.random.default_rng(seed)
    readers = [_Reader(model, corpus, mode, decoding, rng, callback) for _ in dialogues]
    logs = [list(exchanges(dialogue.turns)) for dialogue in dialogues]
    for position in range(longest := max(map(len, logs), default=0)):
        going = [(reader, log[position]) for reader, log in zip(readers, logs, strict=True) if position < len(log)]
        decoders = [reader.begin(exchange) for reader, exchange in going]
        jobs = [
            (one.tree, reader.answer(one, exchange)) for one, (reader, exchange) in zip(decoders, going, strict=True)
        ]
        run(model.network, jobs, decoding.batch_size)
        if progress:
            progress(position + 1, longest)
    return {dialogue.id: reader.predicted for dialogue, reader in zip(dialogues, readers, strict=True)}


class _Reader:
    """Follows one logged dialogue."""

    def __init__(
        self,
        model: Model,
        corpus: Corpus,
        mode: str,
        decoding: Decoding,
        rng: np.random.Generator,
        callback: Callback | None,
    ) -> None:
        self.model, self.corpus, self.mode, self.decoding, self.rng = model, corpus, mode, decoding, rng
        self.callback, self.memory, self.predicted = callback, Memory(corpus), list[PredictedTurn]()

    def begin(self, exchange: Exchange) -> TurnDecoder:
        memory, given = self.memory.snapshot(), {}
        if self.mode != "end-to-end":
            gold = label(self.memory, exchange, self.model.layout.k)
            given = {name: getattr(gold, name) for name in _GIVEN[self.mode]}
        services, usr = [service.name for service in self.corpus.services], exchange.user.text
        return TurnDecoder(self.model, memory, usr, services, self.decoding, self.rng, given, self.callback)

    def answer(self, decoder: TurnDecoder, exchange: Exchange) -> Program[None]:
        call = yield from decoder.understand()
        if self.mode == "context-result":
            calls = [logged for logged in exchange.calls if [logged.service] == decoder.flow.domains]
        else:
            calls = [self._execute(call, decoder.frame)] if call else []
        before_reply = decoder.memory.snapshot()
        flow = yield from decoder.respond(calls)
        state = None
        if self.mode == "end-to-end":
            self.memory = before_reply
            state = {
                domain: {slot: value for slot, value in frame.values.items() if value != DONTCARE}
                for domain, frame in before_reply.frames.items()
            }
            self._follow_log(flow, calls, exchange)
        self.predicted.append(PredictedTurn(flow.delex, state, flow.domains))

    def _execute(self, call: Call, frame: Frame) -> Call:
        """The database answers a search. A booking has no user's script to fail by, so it goes through."""
        corpus = self.corpus
        if frame.is_booking:
            reference = corpus.vocabulary[corpus.first_reference + int(self.rng.integers(N_REFERENCES))]
            named = any(frame.focus.get(slot) == value for slot, value in call.parameters.items())
            rows = [frame.focus] if named else corpus.table(call.service)[:1]
            return replace(call, results=[row | call.parameters for row in rows], count=1, reference=reference)
        assert frame.intent is not None
        found = corpus.database.search(call.service, call.intent, frame.intent.defaults | call.parameters)
        rows = [corpus.table(call.service)[row] for row in found[:MAX_RESULTS]]
        return replace(call, results=rows, count=len(found), outcome="success" if found else "failure")

    def _follow_log(self, flow: Flow, own_calls: Sequence[Call], exchange: Exchange) -> None:
        """The user's next turn answers the logged reply, so that is what the memory keeps, with the model's search."""
        memory, reply = self.memory, exchange.reply
        kept = replace(flow, dlg_acts=[], delex="", sys=reply.text)
        if flow.domains:
            frame = memory.frame(domain := flow.domains[0])
            booked = [call for call in exchange.calls if call.service == domain]
            booked = [call for call in booked if frame.service.intent(call.intent).transactional]
            results = None
            for call in [*([] if frame.is_booking else own_calls), *booked]:
                results = frame.hear_call(call, self.model.layout.k)
            kept.dlg_acts = dialogue_acts(reply.acts, frame, results)
            memory.hear_system(domain, [act for act in reply.acts if act.service == domain])
        memory.past.append(kept)
