"""Decodes one turn, block by block. The model only ever chooses among grounded options, so every block parses."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, get_args

import numpy as np

from todflow_agents.dlgnet.blocks import ACTIONS, UNFILLED, DialogueAct, Flow, Plan
from todflow_agents.dlgnet.codebook import MARKERS, NO_SLOT, TURN_SEP
from todflow_agents.dlgnet.config import Decoding
from todflow_agents.dlgnet.engine import ROOT, Program, Tree
from todflow_agents.dlgnet.grounding import Advice, Move, act_options, api_options, offerable
from todflow_agents.dlgnet.memory import Frame, Memory, as_acts
from todflow_agents.dlgnet.model import Model
from todflow_agents.dlgnet.scribe import Scribe
from todflow_agents.dlgnet.strategies import likelihoods, pick, write
from todflow_agents.dlgnet.templates import completed, copied, delexicalise, fill, spoken_values
from todflow_sim.acts import N_USER_SLOT_ACTS, USER_ACTS
from todflow_sim.dialogue import Call, Row
from todflow_sim.language.lexicon import Mention
from todflow_sim.language.text import key

T = TypeVar("T")

Callback = Callable[[str, Flow], None]
"""Told each block's name once it is in the flow. It may change the block, and decoding goes on from what it leaves."""

STANCES = [act for act in USER_ACTS[N_USER_SLOT_ACTS:] if act != "inform_intent"]


class TurnDecoder:
    """`understand` runs as far as the API action, and `respond` from its results. `given` blocks are not predicted."""

    def __init__(
        self,
        model: Model,
        memory: Memory,
        usr: str,
        services: Sequence[str],
        decoding: Decoding,
        rng: np.random.Generator,
        given: Mapping[str, Any] | None = None,
        callback: Callback | None = None,
    ) -> None:
        self.model, self.memory, self.services, self.decoding, self.rng = model, memory, services, decoding, rng
        self.given, self.callback = given or {}, callback
        self.book, self.flow, self.tree = model.codebook, Flow(), Tree()
        self.scribe = Scribe(model.codebook, model.ontology, model.layout, usr, services)
        self.source = next(one for one in (decoding.policy, "simulated", "logged") if one in model.sources)
        self.node = self.tree.extend(ROOT, self.scribe.context(memory.past, self.source))
        self.advice = Advice()
        self._markers = [self.book[marker] for marker in MARKERS]
        self._settle("usr", usr)

    @property
    def frame(self) -> Frame:
        return self.memory.frame(self.flow.domains[0])

    def understand(self) -> Program[Call | None]:
        """Returns the call that the backend must answer, if there is one."""
        flow, memory = self.flow, self.memory
        names = [name for service in self.services for name in memory.corpus.service(service).intent_names]
        yield from self._block("intents", self._keywords("intents", STANCES, names))
        yield from self._block("entities", self._entities())
        if not (flow.intents or flow.entities or self.given.get("domains")) and (yield from self._is_small_talk()):
            return None
        self._settle("all_entities", memory.all_entities(flow.entities))
        domain = yield from self._domain()
        if "entities" not in self.given:
            flow.entities = self.model.ontology.verified(domain, flow.entities)
        self._settle("all_domains", memory.all_domains(domain))
        self._settle("domains", [domain])
        yield from self._state(memory.hear_user(flow.domains[0], flow.intents, flow.entities))
        yield from self._block("requestable", self._requestable())
        self.node = self.tree.extend(self.node, [self.book[f"{self.source}:"]])
        if "plans" not in self.scribe.hidden:
            yield from self._block("plans", self._keywords("plans", get_args(Plan)))
        yield from self._block("api_acts", self._api_acts())
        needs_backend = flow.api_acts == ["booking-execute"] or (flow.api_acts and self.frame.stale)
        return self.frame.call() if needs_backend else None

    def respond(self, calls: Sequence[Call] = ()) -> Program[Flow]:
        """Finishes the turn from the answered calls, and commits it to the memory."""
        flow, known = self.flow, Row()
        if flow.domains:
            frame, k, results = self.frame, self.model.layout.k, None
            for call in calls:
                results = frame.hear_call(call, k)
            if flow.api_acts and not calls:
                results = frame.receipt() if frame.is_booking else frame.next_page(k)
                # The environment's tracker did not see this lookup, so its graph cannot know what it leads to.
                self.advice = self.advice if results.rows else Advice()
            self._settle("results", results)
            yield from self._block("dlg_acts", self._dialogue_acts())
            self.memory.hear_system(flow.domains[0], as_acts(flow))
            known = frame.values | frame.focus
        yield from self._wording({slot: value for slot, value in known.items() if copied(value)})
        self.memory.past.append(flow)
        return flow

    def _settle(self, name: str, content: Any) -> None:
        setattr(self.flow, name, content)
        if self.callback:
            self.callback(name, self.flow)
        self.node = self.tree.extend(self.node, self.scribe.block(name, self.flow))

    def _block(self, name: str, prediction: Program[Any]) -> Program[None]:
        self._settle(name, self.given[name] if name in self.given else (yield from prediction))

    def _choose(
        self, node: int, options: Mapping[T, Sequence[int]], costs: Mapping[T, float] | None = None
    ) -> Program[T]:
        if len(options) == 1:
            return next(iter(options))
        scores = yield from likelihoods(self.tree, node, list(options.values()))
        if costs:
            scores = scores - [costs.get(option, 0.0) for option in options]
        return list(options)[pick(scores, self.decoding, self.rng)]

    def _next(
        self, node: int, options: Mapping[T, int], costs: Mapping[T | None, float] | None = None
    ) -> Program[T | None]:
        """One of the keywords, or None if the model would rather go on to another block."""
        if not options:
            return None
        row = (yield [node])[0]
        tokens = list(options.values())
        scores = np.append(row[tokens], np.logaddexp.reduce(row[[one for one in self._markers if one not in tokens]]))
        choices = [*options, None]
        if costs:
            scores = scores - [costs.get(choice, 0.0) for choice in choices]
        return choices[pick(scores, self.decoding, self.rng)]

    def _enter(self, name: str) -> Program[int | None]:
        """The node after the block's marker, unless the model skips the block."""
        marker = self.book[f"{name}:"]
        return self.tree.extend(self.node, [marker]) if (yield from self._next(self.node, {name: marker})) else None

    def _keywords(
        self, name: str, any_of: Sequence[str], one_of: Sequence[str] = (), suffix: Sequence[int] = ()
    ) -> Program[list[str]]:
        chosen: list[str] = []
        options = {keyword: self.book[keyword] for keyword in (*any_of, *one_of)}
        node = yield from self._enter(name)
        while node is not None and (keyword := (yield from self._next(node, options))):
            chosen.append(keyword)
            node = self.tree.extend(node, [options[keyword], *suffix])
            for spent in one_of if keyword in one_of else [keyword]:
                options.pop(spent, None)
        return chosen

    def _entities(self) -> Program[Row]:
        """A value is one that the utterance mentions, a category of its slot, or one that was said earlier."""
        scribe, ontology, book, entities = self.scribe, self.model.ontology, self.book, Row()
        implied = ontology.implied(self.services)
        slots = {slot: book[slot] for slot in implied}
        node: int | None = self.tree.extend(self.node, [book["entities:"]]) if scribe.tags else None
        for number, mention in enumerate(scribe.mentions if scribe.tags else ()):
            assert node is not None
            node = self.tree.extend(node, [scribe.symbol(number)])
            tags = {slot: [token] for slot, token in slots.items() if slot in mention.values} | {"": [book[NO_SLOT]]}
            if tag := (yield from self._choose(node, tags, {"": self._oversight(mention)})):
                entities[tag] = mention.values[tag]
                del slots[tag]
            node = self.tree.extend(node, tags[tag])
        if node is None:
            node = yield from self._enter("entities")
        while node is not None and (slot := (yield from self._next(node, slots))):
            node = self.tree.extend(node, [slots.pop(slot)])
            mentioned = [mention.values.get(slot) for mention in scribe.mentions if not scribe.tags]
            earlier = ontology.earlier(slot, self.services, self.memory.said, entities)
            options = {value: scribe.entity(slot, value) for value in (*mentioned, earlier, *implied[slot]) if value}
            entities[slot] = yield from self._choose(node, options)
            node = self.tree.extend(node, options[entities[slot]])
        return entities

    def _oversight(self, mention: Mention) -> float:
        """A missed constraint spoils the rest of the dialogue. Numbers and services' names are too often just words."""
        phrase = self.scribe.utterance.key(mention.start, mention.end)
        spelt = phrase in map(key, mention.values.values()) and phrase not in self.services
        return self.decoding.oversight if spelt and mention.kind not in ("new", "number") else 0.0

    def _is_small_talk(self) -> Program[bool]:
        wording = "sys" if "delex" in self.scribe.hidden else "delex"
        return (yield from self._next(self.node, {wording: self.book[f"{wording}:"]})) is not None

    def _domain(self) -> Program[str]:
        if self.given.get("domains"):
            return self.given["domains"][0]
        fits = {name: self.model.ontology.fit(name, self.flow.entities) for name in self.services}
        services = [self.memory.corpus.service(name) for name, fit in fits.items() if fit == max(fits.values())]
        named = [service for service in services if set(service.intent_names) & set(self.flow.intents)]
        marker = "domains:" if "all_domains" in self.scribe.hidden else "all_domains:"
        options = {service.name: [self.book[service.name]] for service in named or services}
        return (yield from self._choose(self.tree.extend(self.node, [self.book[marker]]), options))

    def _state(self, frame: Frame) -> Program[None]:
        assert frame.intent is not None
        self._settle("active_intent", self.given.get("active_intent") or frame.intent.name)
        frame.intent = frame.service.intent(self.flow.active_intent)
        name = "booking" if frame.is_booking else "search"
        if "values" in self.given:
            frame.values = self.given["values"]
        elif self.model.layout.state == "predicted" and "entities" not in self.given:
            yield from self._predict_slots(name, frame)
        self._settle(name, frame.slots())
        self._refill(frame, getattr(self.flow, name))

    def _predict_slots(self, name: str, frame: Frame) -> Program[None]:
        assert frame.intent is not None
        node, chosen = self.tree.extend(self.node, [self.book[f"{name}:"]]), Row()
        for slot in frame.intent.inputs:
            node = self.tree.extend(node, [self.book[slot]])
            earlier = self.model.ontology.earlier(slot, self.flow.domains, self.memory.said, {})
            values = (frame.values.get(slot), earlier, UNFILLED)
            options = {value: self.scribe.value(value) for value in values if value}
            chosen[slot] = yield from self._choose(node, options)
            node = self.tree.extend(node, options[chosen[slot]])
        self._refill(frame, chosen)

    @staticmethod
    def _refill(frame: Frame, slots: Row) -> None:
        """Makes the state agree with a block of slots."""
        assert frame.intent is not None
        for slot in frame.intent.inputs:
            if (value := slots.get(slot, UNFILLED)) != frame.values.get(slot, UNFILLED):
                frame.fill(slot, value)
                frame.values = {name: held for name, held in frame.values.items() if held != UNFILLED}

    def _requestable(self) -> Program[Row]:
        slots = yield from self._keywords("requestable", self.frame.service.slot_names, (), self.scribe.value(UNFILLED))
        return dict.fromkeys(slots, UNFILLED)

    def _api_acts(self) -> Program[list[str]]:
        advice = self.advice
        for act, move in api_options(self.frame, self.flow):  # there is at most one
            if act == "booking-execute" and not self.frame.cleared and move not in advice.required:
                break
            costs = {act: advice.cost(move), None: advice.penalty if move in advice.required else 0.0}
            if (yield from self._next(self.node, {act: self.book["api_acts:"]}, costs)):
                return [act]
        return []

    def _dialogue_acts(self) -> Program[list[DialogueAct]]:
        flow, frame, advice, book = self.flow, self.frame, self.advice, self.book
        rows, acts = offerable(frame, flow), dict[Move, DialogueAct]()
        options = act_options(frame, flow, rows)
        labels = {action: book[frame.dialogue_act(flow.results, action).label] for action in ACTIONS}
        node, current = self.tree.extend(self.node, [book["dlg_acts:"]]), ""
        while True:
            # A slot has one value in a message, so it takes one act.
            taken = {slot for _, slot in acts if slot}
            free = [move for move in options if move not in acts and move[1] not in taken]
            free = [move for move in free if advice.cost(move) < math.inf]
            move = yield from self._next_move(node, free, current, labels, 0.0 if acts else math.inf)
            if move is None and (owed := [move for move in free if move in advice.required]):
                move = yield from self._next_move(node, owed, current, labels, advice.penalty)
            # Consent to part of a booking is worth nothing, so a confirmation that is begun is finished.
            if move is None and any(action == "confirm" for action, _ in acts):
                rest = [move for move in free if move[0] == "confirm" and move[1] in frame.unconfirmed]
                move = yield from self._next_move(node, rest, current, labels, math.inf)
            if move is None:
                return list(acts.values())
            action, slot = move
            node = self.tree.extend(node, [labels[action]] * (action != current) + [book[slot]] * bool(slot))
            values = {value: self.scribe.value(value) if slot and value else [] for value in options[move]}
            value = yield from self._choose(node, values)
            node, current = self.tree.extend(node, values[value]), action
            acts[move] = frame.dialogue_act(flow.results, action, slot, value)
            if action == "offer" and len(rows) > 1:
                rows = [row for row in rows if row.get(slot, value) == value]
                options = act_options(frame, flow, rows)

    def _next_move(
        self, node: int, moves: Sequence[Move], current: str, labels: Mapping[str, int], cost_of_ending: float
    ) -> Program[Move | None]:
        """Another slot of the current action, or another action and then its slot."""
        cost, book = self.advice.cost, self.book
        options: dict[Move, int] = {}
        costs: dict[Move | None, float] = {None: cost_of_ending}
        for action, slot in moves:
            head = (action, slot if action == current else "")
            options[head] = book[slot] if action == current else labels[action]
            costs[head] = min(costs.get(head, math.inf), cost((action, slot)))
        chosen = yield from self._next(node, options, costs)
        if chosen is None or chosen in moves:
            return chosen
        slots = {move: book[move[1]] for move in moves if move[0] == chosen[0]}
        costs = {None: math.inf} | {move: cost(move) for move in slots}
        return (yield from self._next(self.tree.extend(node, [labels[chosen[0]]]), slots, costs))

    def _wording(self, known: Row) -> Program[None]:
        flow, book, hidden = self.flow, self.book, self.scribe.hidden
        values = known | spoken_values(flow.dlg_acts)
        if "delex" not in hidden:
            placeholders = [book.ids[name] for slot in values if (name := f"[{slot}]") in book.ids]
            template = book.text(
                (yield from self._write("delex", placeholders, TURN_SEP if "sys" in hidden else "sys:"))
            )
            self._settle("delex", completed(template, flow.dlg_acts, self.frame.service) if flow.domains else template)
        if "sys" in hidden:
            self._settle("sys", fill(flow.delex, values))
            return
        spoken = spoken_values(flow.dlg_acts) if self.scribe.symbolic else {}
        slots = {self.scribe.value(value)[0]: book[f"[{slot}]"] for slot, value in spoken.items()}
        tokens = yield from self._write("sys", list(slots), TURN_SEP)
        text = book.text([slots.get(token, token) for token in tokens])
        if "delex" in hidden:  # corpus scoring needs one all the same
            flow.delex = text if slots else delexicalise(text, as_acts(flow), known, "".join(flow.domains))
        self._settle("sys", fill(text, values))

    def _write(self, name: str, keywords: list[int], stop: str) -> Program[list[int]]:
        book = self.book
        bias = np.zeros(len(book), np.float32)
        bias[book.n_words :] = bias[list(book.unspeakable)] = -np.inf
        bias[[*keywords, book[stop]]] = 0
        node = self.tree.extend(self.node, [book[f"{name}:"]])
        return (yield from write(self.tree, node, bias, book[stop], self.decoding, self.rng))
