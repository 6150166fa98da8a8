"""ConvLab's agenda user, as a user of our simulator. It translates, and decides nothing."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from todflow_agents.convlab.acts import GENERAL, Acts, show, their_slot
from todflow_agents.convlab.process import ConvLab
from todflow_sim.corpus import Corpus
from todflow_sim.dialogue import Act, Call, Goal, Row, Turn
from todflow_sim.readers.multiwoz.ontology import SERVICES, Speller, slot_name
from todflow_sim.readers.multiwoz.turns import AnnotatedTurn, RawActs, TurnReader
from todflow_sim.values import DONTCARE, normalise

_SAME = re.compile(r"(?:in )?(?:the )?same\b.*?(?:as the (\w+))?")
_PLACE = re.compile(r"the (attraction|hospital|hotel|police|restaurant)")
_IDENTITY = ("name", "train_id", "day", "leave_at")  # trains share their ids


class ConvLabUser:
    """`history` gives the dialogue so far, whose calls tell what a report of success or failure is about."""

    def __init__(self, convlab: ConvLab, corpus: Corpus, history: Callable[[], list[Turn]]) -> None:
        self.convlab, self.database, self.history = convlab, corpus.database, history
        self.spell = Speller({name: corpus.database.rows(name) for name in SERVICES})
        self.references = {
            (domain, _identity({slot_name(domain, column) or "": cell for column, cell in row.items()})): f"{number:08}"
            for domain, rows in convlab.ask("tables").items()
            for number, row in enumerate(rows)
        }
        self.seed = 0

    def start(self, goal: Goal | None, rng: np.random.Generator) -> Turn:
        reply = self.convlab.ask("reset", seed=self.seed)
        self.goal: dict[str, Any] = reply["goal"]
        self.reward, self.ending = 0.0, ""
        self.lines = [f"   user: {show(reply['acts'])}"]
        """The dialogue as ConvLab saw it."""
        self.reader = TurnReader(self.database, self.spell)
        self.given: list[Act] = []
        return self._hear(reply["acts"], Turn("system"))

    def respond(self, message: Turn) -> Turn:
        said = [list(act) for act in dict.fromkeys(theirs for act in message.acts for theirs in self._say(act))]
        reply = self.convlab.ask("step", acts=said)
        self.reward, self.ending = self.reward + reply["reward"], reply["ending"]
        self.lines += [f" system: {show(said)}", f"   user: {show(reply['acts'])}"]
        return self._hear(reply["acts"], message)

    def _say(self, act: Act) -> Iterator[tuple[str, str, str, str]]:
        domain = act.service
        if act.type in GENERAL:
            yield GENERAL[act.type], "general", "", ""
        elif act.type == "request":
            yield "request", domain, their_slot(domain, act.slot), "?"
        elif act.type == "inform_count":
            yield "inform", domain, "choice", act.value
        elif act.type in ("offer_intent", "ask_selection"):
            yield "offerbook" if act.type == "offer_intent" else "select", domain, "", ""
        elif act.type == "notify_failure":
            call = self._latest_call(domain)
            yield "nobook" if call and _books(call) else "nooffer", domain, "", ""
        elif act.type == "notify_success":
            yield "book", domain, "", ""
            yield from self._reference(domain)
        elif act.slot == "ref":
            yield from self._reference(domain)
        elif act.value != DONTCARE:
            yield "inform", domain, their_slot(domain, act.slot), _their_value(act)

    def _latest_call(self, domain: str) -> Call | None:
        calls = (turn.call for turn in reversed(self.history()) if turn.call and turn.call.service == domain)
        return next(calls, None)

    def _reference(self, domain: str) -> Iterator[tuple[str, str, str, str]]:
        """ConvLab learns what was booked from the reference, which is the number of a row of its table."""
        call = self._latest_call(domain)
        booked = call.results[0] if call and _books(call) and call.outcome == "success" and call.results else {}
        if reference := self.references.get((domain, _identity(booked))):
            yield "inform", domain, "ref", reference

    def _hear(self, acts: Acts, message: Turn) -> Turn:
        """Presents the acts to the MultiWOZ reader as a logged turn, so that it derives intents as it does for logs."""
        labels: RawActs = defaultdict(list)
        referred: dict[str, Row] = defaultdict(dict)
        for intent, domain, spelling, value in acts:
            slot = slot_name(domain, spelling) if domain in SERVICES else None
            if slot and (meant := self._referent(domain, slot, value)) is not None:
                referred[domain][slot], spelling = meant, "none"
            labels[f"{domain}-{intent}"].append([spelling, value])
        for act in message.acts:
            if act.type == "offer":
                self.reader.entity[act.service] = {act.slot: act.value}
        self.reader.offered_booking = any(act.type == "offer_intent" for act in message.acts)
        answer = _answer_to_offer(acts) if self.reader.offered_booking else ""
        heard = self.reader.user_acts(AnnotatedTurn(answer, labels, referred, "", {}, None))
        self.given += [act for act in heard if act.type in ("inform", "refer")]
        return Turn("user", _answer_to_confirmation(message, heard) + heard)

    def _referent(self, domain: str, slot: str, value: str) -> str | None:
        """What "the same day" or a taxi to "the hotel" stands for, from what has been said. None for a plain value."""
        if same := _SAME.fullmatch(value):
            earlier = (act for act in reversed(self.given) if act.slot == slot and act.value != DONTCARE)
            return next((act.value for act in earlier if act.service != domain and same[1] in (None, act.service)), "")
        if domain == "taxi" and (place := _PLACE.fullmatch(value)):
            return self.reader.entity[place[1]].get("name")
        return None


def _answer_to_offer(acts: Acts) -> str:
    """The word from which the reader takes an offer to book as declined or accepted."""
    if any(slot == "NotBook" for _, _, slot, _ in acts):
        return "no"
    return "yes" if any(slot.startswith("book ") for _, _, slot, _ in acts) else ""


def _answer_to_confirmation(message: Turn, heard: list[Act]) -> list[Act]:
    """ConvLab's user has no yes or no. It corrects a wrong value at once, and lets a right one pass."""
    confirmed = [act for act in message.acts if act.type == "confirm"]
    given = {(act.service, act.slot): act.value for act in heard if act.type in ("inform", "refer")}
    corrected = any(given.get((act.service, act.slot), act.value) != act.value for act in confirmed)
    return [Act("negate" if corrected else "affirm", service=act.service) for act in confirmed[:1]]


def _books(call: Call) -> bool:
    return SERVICES[call.service].intent(call.intent).transactional


def _identity(row: Row) -> tuple[str, ...]:
    return tuple(normalise(row.get(slot, "")) for slot in _IDENTITY)


def _their_value(act: Act) -> str:
    """Our tables write an arrival after midnight as 25:07, and ConvLab's as 01:07."""
    late = re.fullmatch(r"(2[5-9])(:\d\d)", act.value) if act.slot == "arrive_by" else None
    return f"{int(late[1]) - 24:02}{late[2]}" if late else act.value
