"""The edge between strings and the engine: turns into the items that it loads, and its records back into turns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby

import numpy as np

from todflow_sim.acts import N_SYSTEM_SLOT_ACTS, N_USER_SLOT_ACTS, SYSTEM_ACTS, USER_ACTS
from todflow_sim.dialogue import INTENT_COLUMN, Act, Call, Row, Turn
from todflow_sim.engine.bits import members
from todflow_sim.engine.records import NONE, Array, Record, Result
from todflow_sim.engine.script import ITEM, LINE, Item, Script
from todflow_sim.errors import unknown
from todflow_sim.goals import OUTCOMES
from todflow_sim.schema import Service
from todflow_sim.values import DONTCARE, Vocabulary

Items = list[tuple[int, int, int]]

_CODES = {
    "user": ({name: code for code, name in enumerate(USER_ACTS)}, N_USER_SLOT_ACTS),
    "system": ({name: code for code, name in enumerate(SYSTEM_ACTS)}, N_SYSTEM_SLOT_ACTS),
}
# A turn reads best with what it settles first and what it asks last.
_ORDER = {
    "user": (
        *("affirm", "negate", "select", "affirm_intent", "negate_intent", "thank_you", "request_alts"),
        *("inform_intent", "refer", "inform", "request", "goodbye"),
    ),
    "system": (
        *("greet", "welcome", "notify_success", "notify_failure", "inform_count", "offer", "inform", "confirm"),
        *("request", "ask_selection", "offer_intent", "req_more", "goodbye"),
    ),
}


class Codec:
    def __init__(self, services: Sequence[Service], vocabulary: Vocabulary, table: Callable[[str], list[Row]]) -> None:
        self.services, self.vocabulary, self.table = list(services), vocabulary, table
        self._positions = {service.name: position for position, service in enumerate(services)}
        self._slots = [{name: index for index, name in enumerate(service.slot_names)} for service in services]

    def position(self, service: str) -> int:
        if service not in self._positions:
            raise unknown("service", service, self._positions)
        return self._positions[service]

    def encode(self, scripts: Iterable[tuple[Sequence[Turn], int]], logged: bool = False) -> tuple[Array, Array]:
        """The lines and items of some runs of turns, each given with the service that is active at its start.

        A `logged` call keeps its result. Any other is left for the backend to answer.
        """
        lines, items = [], Items()
        for turns, active in scripts:
            for turn in turns:
                first, dropped = len(items), 0
                if turn.call:
                    script = Script.LOGGED_CALL if logged else Script.CALL
                    active = self._encode_call(turn.call, logged, items)
                else:
                    script = Script.USER if turn.speaker == "user" else Script.MESSAGE
                    active = self._encode_speech(turn, active, items)
                    if script == Script.MESSAGE:
                        kept = ("", self.services[active].name)
                        dropped = len({(act.type, act.slot) for act in turn.acts if act.service not in kept})
                lines.append((script, first, len(items) - first, dropped))
        return np.array(lines, LINE), np.array(items, ITEM)

    def _slot(self, position: int, name: str) -> int:
        index = self._slots[position].get(name)
        return self.services[position].slot_index(name) if index is None else index

    def _encode_speech(self, turn: Turn, active: int, items: Items) -> int:
        codes, n_slot_acts = _CODES[turn.speaker]
        parts = [
            (self.position(name) if name else active, list(acts))
            for name, acts in groupby(turn.acts, lambda act: act.service)
        ]
        if turn.speaker == "system" and len(parts) > 1:  # a message is about one service
            kept = active if any(position == active for position, _ in parts) else parts[-1][0]
            parts = [(kept, [act for position, acts in parts if position == kept for act in acts])]
        started = NONE
        for active, acts in parts or [(active, [])]:  # noqa: B020
            if active != started:
                items.append((Item.SERVICE, 0, started := active))
            for act in acts:
                if act.type not in codes:
                    raise unknown(f"{turn.speaker} act", act.type, codes)
                if act.type in ("inform_intent", "offer_intent"):
                    items.append((Item.INTENT, 0, self._intent(active, act)))
                if codes[act.type] >= n_slot_acts:
                    items.append((codes[act.type], 0, 0))
                else:
                    value = 0 if act.type == "request" else self.vocabulary.add(act.value or "unknown")
                    items.append((codes[act.type], self._slot(active, act.slot), value))
            if offered := [act.slot for act in acts if act.type == "offer"]:
                items.append((Item.ENTITIES, 0, offered.count(offered[0])))
        return active

    def _intent(self, position: int, act: Act) -> int:
        service = self.services[position]
        if act.value or act.type == "inform_intent":
            return service.intent_index(act.value)
        return next((index for index, intent in enumerate(service.intents) if intent.transactional), NONE)

    def _encode_call(self, call: Call, logged: bool, items: Items) -> int:
        position = self.position(call.service)
        index = self.services[position].intent_index(call.intent)
        intent = self.services[position].intents[index]
        items += (Item.SERVICE, 0, position), (Item.INTENT, 0, index)
        for slot, value in (intent.defaults | call.parameters).items():
            if value != DONTCARE:
                items.append((Item.PARAMETER, self._slot(position, slot), self.vocabulary.add(value)))
        if logged:
            rows = (self._row_ids.get((call.service, frozenset(row.items())), NONE) for row in call.results)
            items += ((Item.ROW, 0, row) for row in rows if row != NONE)
            items += (Item.COUNT, 0, call.count), (Item.RESULT, 0, OUTCOMES.index(call.outcome))
            items.append((Item.REFERENCE, 0, self.vocabulary.add(call.reference)))
        return position

    @cached_property
    def _row_ids(self) -> dict[tuple[str, frozenset[tuple[str, str]]], int]:
        return {
            (service.name, frozenset(item for item in row.items() if item[0] != INTENT_COLUMN)): index
            for service in self.services
            for index, row in reversed(list(enumerate(self.table(service.name))))
        }

    def values(self, service: int, slots: int, values: Array) -> Row:
        names = self.services[service].slots
        return {names[slot].name: self.vocabulary[values[slot]] for slot in members(slots)}

    def row(self, service: int, row: int) -> Row:
        found = self.table(self.services[service].name)[row]
        return {slot: value for slot, value in found.items() if slot != INTENT_COLUMN}

    def user_turn(self, parts: Iterable[Record]) -> Turn:
        return Turn("user", [act for part in parts for act in self._acts(part, "user")])

    def message(self, message: Record, count: int) -> Turn:
        return Turn("system", list(self._acts(message, "system", count)))

    def _acts(self, speech: Record, speaker: str, count: int = 0) -> Iterator[Act]:
        (codes, n_slot_acts), service = _CODES[speaker], self.services[speech["service"]]
        acts, values = speech["acts"].tolist(), speech["values"]
        for kind in _ORDER[speaker]:
            for slot in members(acts[codes[kind]]):
                if codes[kind] < n_slot_acts:
                    value = "" if kind == "request" else self.vocabulary[values[slot]]
                    yield Act(kind, service.slots[slot].name, value, service.name)
                elif kind in ("inform_intent", "offer_intent"):
                    yield Act(kind, "", service.intents[speech["intent"]].name, service.name)
                else:
                    yield Act(kind, "", str(count) if kind == "inform_count" else "", service.name)

    def call(self, call: Record) -> Turn:
        position, service = call["service"], self.services[call["service"]]
        intent = service.intents[call["intent"]]
        parameters = self.values(position, call["given"], call["values"])
        results = [self.row(position, row) for row in call["rows"][: call["n_rows"]]]
        if intent.transactional and call["count"] and (not results or call["result"] == Result.ALTERNATIVE):
            results = [(results[0] if results else {}) | self.values(position, call["given"], call["proposed"])]
        outcome, reference = OUTCOMES[call["result"]], self.vocabulary[call["reference"]]
        made = Call(service.name, intent.name, parameters, results, int(call["count"]), outcome, reference)
        return Turn("system", [Act("book" if intent.transactional else "search", service=service.name)], call=made)
