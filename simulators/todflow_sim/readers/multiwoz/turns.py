"""Turns MultiWOZ's annotations into the common acts.

The corpus labels no intents, no yes or no, and no calls. They are derived here, so that its logs and the simulated
user speak alike. What the user did, and each search, is derived without looking at the system's reply.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from todflow_sim.database import Database
from todflow_sim.dialogue import Act, Call, Outcome, Row, Turn
from todflow_sim.readers.multiwoz.ontology import SERVICES, Speller, same_answer, slot_name
from todflow_sim.schema import Intent
from todflow_sim.values import DONTCARE, normalise

RawActs = dict[str, list[list[str]]]


class AnnotatedTurn(NamedTuple):
    """A user's utterance and the system's reply, as either release annotates them."""

    user_text: str
    user_acts: RawActs
    state: dict[str, Row]
    system_text: str
    system_acts: RawActs
    booked: dict[str, list[Row]] | None
    """Every booking so far, where the release records them."""


_YES = re.compile(r"\W*(yes|yeah|yep|sure|please do|ok|okay|absolutely|definitely|that (would|will) be (great|fine))\b")
_NO = re.compile(r"\W*(no|nope|not (yet|right now|at th\w+|just yet|now|today))\b")
_BOOK = re.compile(r"\b(book|reserve|reservation|booking)\b")
_NOT = re.compile(r"\b(not|no need)\b|n't")
_FINISHED = re.compile(
    r"\b(bye|goodbye|all (i|we) need|that ?('s|is|will be|should be|'ll be|was) (all|it|every)|all set)"
)
_OTHER = re.compile(r"\b(another|any other|different) (one|option|place|hotel|restaurant|train|guest ?house)")
_GENERAL = {"reqmore": "req_more", "bye": "goodbye", "greet": "greet", "welcome": "welcome"}
_SLOTLESS = {"select": "ask_selection", "nooffer": "notify_failure", "nobook": "notify_failure"}
_KEPT_RESULTS = 10


def read_turns(log: Iterable[AnnotatedTurn], database: Database, speller: Speller) -> list[Turn]:
    reader = TurnReader(database, speller)
    turns = []
    for turn in log:
        turns.append(Turn("user", reader.user_acts(turn), turn.user_text))
        calls = [reader.search()]
        message = reader.system_acts(turn)
        calls += reader.bookings(turn, message)
        for call in filter(None, calls):
            kind = "book" if SERVICES[call.service].intent(call.intent).transactional else "search"
            turns.append(Turn("system", [Act(kind, service=call.service)], call=call))
        turns.append(Turn("system", list(dict.fromkeys(message)), turn.system_text))
    # A dialogue may open with small talk, which belongs to the service that comes next.
    first = next((act.service for turn in turns for act in turn.acts if act.service), "")
    for said in turns:
        said.acts = [act if act.service else Act(act.type, service=first) for act in said.acts if first]
    return turns


def _split(acts: RawActs) -> Iterator[tuple[str, str, str, str]]:
    for label, pairs in acts.items():
        domain, _, kind = label.lower().partition("-")
        for slot, value in pairs:
            yield domain, kind, slot.lower(), value.strip()


class TurnReader:
    """Follows one dialogue, a turn at a time."""

    def __init__(self, database: Database, speller: Speller) -> None:
        self.database, self.spell = database, speller
        self.active = ""
        self.annotated: dict[str, Row] = defaultdict(dict)
        self.state: dict[str, Row] = defaultdict(dict)
        self.intents: dict[str, Intent] = {}
        self.searched: dict[str, Row] = {}
        self.results: dict[str, list[Row]] = defaultdict(list)
        self.entity: dict[str, Row] = defaultdict(dict)
        self.n_booked: dict[str, int] = defaultdict(int)
        self.offered_booking = False

    def user_acts(self, turn: AnnotatedTurn) -> list[Act]:
        text = normalise(turn.user_text)
        parts = self._slot_acts(turn, text)
        acts = [Act(kind, service=self.active) for kind in self._stance(turn, text, bool(parts))]
        agreed = any(act.type == "affirm_intent" for act in acts)
        for domain in sorted({self.active, *parts} - {""}, key=lambda name: (name != self.active, name)):
            said = parts.get(domain, [])
            asks_to_book = len(parts.keys() - {domain}) == 0 and bool(_BOOK.search(text)) and not _NOT.search(text)
            accepts = agreed and domain == self.active
            intent = self._intent(domain, said, accepts or asks_to_book)
            if intent != self.intents.get(domain):
                self.intents[domain] = intent
                self.searched.pop(domain, None)
                acts += [] if accepts and intent.transactional else [Act("inform_intent", "", intent.name, domain)]
            acts += said
            self.state[domain] |= {act.slot: act.value for act in said if act.type != "request"}
        self.active = acts[-1].service if acts else self.active
        return list(dict.fromkeys(acts))

    def _slot_acts(self, turn: AnnotatedTurn, text: str) -> dict[str, list[Act]]:
        """The labelled acts, and the changes of state that the labels miss."""
        labelled: dict[str, dict[str, str]] = {}
        parts: dict[str, list[Act]] = {}
        for domain, kind, spelling, said in _split(turn.user_acts):
            if domain in SERVICES:
                parts.setdefault(domain, [])
                if (slot := slot_name(domain, spelling)) and kind == "request":
                    parts[domain].append(Act("request", slot, "", domain))
                elif slot:
                    labelled.setdefault(domain, {})[slot] = said
        for domain in SERVICES:
            spans = labelled.get(domain, {})
            state = {slot: self.spell(domain, slot, value) for slot, value in turn.state.get(domain, {}).items()}
            changed = {
                slot: value for slot, value in state.items() if value and self.annotated[domain].get(slot) != value
            }
            self.annotated[domain] = state
            for slot, value in (
                {slot: self.spell(domain, slot, said) for slot, said in spans.items()} | changed
            ).items():
                spoken = slot in spans or value == DONTCARE or same_answer(value, text)
                # The state also takes the name that the system is about to offer, which the user never said.
                known = slot not in spans and self.state[domain].get(slot) == value
                if value and not known and (spoken or slot != "name"):
                    said = spans.get(slot, value)
                    act = Act("inform" if spoken else "refer", slot, value, domain, said if said != value else "")
                    parts.setdefault(domain, []).append(act)
        return parts

    def _stance(self, turn: AnnotatedTurn, text: str, has_content: bool) -> Iterator[str]:
        suffix = "_intent" if self.offered_booking else ""
        if _YES.match(text):
            yield f"affirm{suffix}"
        elif _NO.match(text):
            yield f"negate{suffix}"
        if self.entity[self.active] and _OTHER.search(text):
            yield "request_alts"
        if "general-thank" in turn.user_acts:
            yield "thank_you"
        if "general-bye" in turn.user_acts or (not has_content and _FINISHED.search(text)):
            yield "goodbye"

    def _intent(self, domain: str, said: list[Act], asks_to_book: bool) -> Intent:
        first, last = SERVICES[domain].intents[0], SERVICES[domain].intents[-1]
        new = {act.slot for act in said if act.type != "request" and self.state[domain].get(act.slot) != act.value}
        has_entity = self.entity[domain] or "name" in new or "name" in self.state[domain]
        if has_entity and (asks_to_book or new & (set(last.inputs) - set(first.inputs))):
            return last
        return first if new & set(first.inputs) else self.intents.get(domain, first)

    def search(self) -> Call | None:
        """The search that the active service's constraints call for, if they have changed."""
        intent, domain = self.intents.get(self.active), self.active
        if intent is None or intent.transactional:
            return None
        parameters = self._parameters(domain, intent)
        if self.searched.get(domain) == parameters or not parameters.keys() >= set(intent.required):
            return None
        self.searched[domain] = parameters
        table = self.spell.tables[domain]
        found = self.results[domain] = [table[row] for row in self.database.search(domain, intent.name, parameters)]
        if self.entity[domain] not in found:
            self.entity[domain] = found[0] if len(found) == 1 else {}
        outcome: Outcome = "success" if found else "failure"
        return Call(domain, intent.name, parameters, found[:_KEPT_RESULTS], len(found), outcome, inferred=True)

    def _parameters(self, domain: str, intent: Intent) -> Row:
        state = self.state[domain]
        return {slot: state[slot] for slot in intent.inputs if state.get(slot, DONTCARE) != DONTCARE}

    def system_acts(self, turn: AnnotatedTurn) -> list[Act]:
        acts = []
        labels = list(_split(turn.system_acts))
        named = [domain for domain, *_ in labels if domain in SERVICES]
        self.active = self.active if self.active in named or not named else named[-1]
        # Offers come first, so that the other values are read as that entity's.
        for label, kind, spelling, said in sorted(labels, key=lambda act: act[2] not in ("name", "id", "trainid")):
            domain = label if label in SERVICES else self.active
            if label == "general":
                acts += [Act(_GENERAL[kind], service=domain)] if kind in _GENERAL else []
            elif domain:
                acts += self._domain_acts(
                    domain, "offerbook" if (label, kind) == ("booking", "inform") else kind, spelling, said
                )
        self.offered_booking = any(act.type == "offer_intent" for act in acts)
        return acts

    def _domain_acts(self, domain: str, kind: str, spelling: str, said: str) -> Iterator[Act]:
        service, slot = SERVICES[domain], slot_name(domain, spelling)
        if kind == "offerbook" and service.intents[-1].transactional:
            yield Act("offer_intent", "", service.intents[-1].name, domain)
        if kind in _SLOTLESS:
            yield Act(_SLOTLESS[kind], service=domain)
        if kind in ("nooffer", "nobook"):
            return
        if spelling == "choice":
            yield Act("inform_count", "", said, domain)
        elif slot:
            value = self.spell(domain, slot, said)
            if slot in service.intents[0].offers and kind not in ("request", "book", "offerbooked"):
                self._focus(domain, slot, value)
                yield Act("offer", slot, value, domain, said if said != value else "")
            elif kind in ("request", "select"):
                yield Act("request", slot, "", domain)
            else:
                cell = self.entity[domain].get(slot, "")
                value = cell if cell and (not value or same_answer(said, cell)) else value
                yield Act("inform", slot, value, domain, said if said not in (value, "none") else "")

    def _focus(self, domain: str, slot: str, value: str) -> None:
        rows = (*self.results[domain], *self.spell.tables[domain])
        self.entity[domain] = next((row for row in rows if row.get(slot) == value), {})

    def bookings(self, turn: AnnotatedTurn, message: list[Act]) -> Iterator[Call]:
        """The bookings that this reply reports. Their success is added to the message."""
        kinds = {kind for _, kind, _, _ in _split(turn.system_acts)}
        for domain, receipt in self._receipts(turn, message, kinds):
            message.append(Act("notify_success", service=domain))
            yield self._booking(domain, receipt)
        if "nobook" in kinds and self.active and SERVICES[self.active].intents[-1].transactional:
            yield self._booking(self.active, None)

    def _receipts(self, turn: AnnotatedTurn, message: list[Act], kinds: set[str]) -> Iterator[tuple[str, Row]]:
        if turn.booked is not None:
            for domain, receipts in turn.booked.items():
                for receipt in receipts[self.n_booked[domain] :]:
                    yield domain, {slot_name(domain, key) or key: str(value) for key, value in receipt.items()}
                self.n_booked[domain] = max(self.n_booked[domain], len(receipts))
            return
        told = {act.slot: act.value for act in message if act.type == "inform" and act.service == self.active}
        made = "car" in told or ("ref" in told and bool(kinds & {"book", "offerbooked"}))
        if made and not self.n_booked[self.active] and SERVICES[self.active].intents[-1].transactional:
            self.n_booked[self.active] = 1
            yield self.active, told

    def _booking(self, domain: str, receipt: Row | None) -> Call:
        intent, key = SERVICES[domain].intents[-1], "".join(SERVICES[domain].intents[0].offers)
        parameters = self._parameters(domain, intent)
        name = (
            self.spell(domain, key, (receipt or {}).get(key, "")) or self.entity[domain].get(key) or parameters.get(key)
        )
        if key and name:
            parameters[key] = name
            if self.entity[domain].get(key) != name:
                self._focus(domain, key, name)
        if receipt is None:
            return Call(domain, intent.name, parameters, outcome="failure", inferred=True)
        if not key:
            self.entity[domain] = {slot: receipt[slot] for slot in ("car", "phone") if slot in receipt}
        results = [self.entity[domain]] if self.entity[domain] else []
        return Call(domain, intent.name, parameters, results, 1, reference=receipt.get("ref", ""), inferred=True)
