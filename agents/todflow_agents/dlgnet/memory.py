"""What the agent carries from turn to turn: the sum of its own blocks, and what the backend has told it.

The environment's tracker cannot serve here, since it hears the user's true acts and the agent may have only words.
"""

from collections.abc import Iterable, Sequence
from copy import copy

from msgspec import Struct

from todflow_agents.dlgnet.blocks import GENERAL, UNFILLED, DialogueAct, Flow, Plan, Results
from todflow_sim.corpus import Corpus
from todflow_sim.dialogue import INTENT_COLUMN, Act, Call, Row
from todflow_sim.schema import Intent, Service
from todflow_sim.values import DONTCARE


class Frame(Struct):
    """One domain's state. Its containers are replaced and never changed, so a shallow copy is a snapshot."""

    service: Service
    intent: Intent | None = None
    values: Row = {}
    stale: bool = True
    """The results do not answer the search slots."""
    count: int = 0
    rows: list[Row] = []
    """The results that have not been offered yet."""
    focus: Row = {}
    """The entity under discussion."""
    offered: Row = {}
    offered_intent: str = ""
    confirmed: frozenset[str] = frozenset()
    agreed: bool = False
    outcome: str = ""
    """Of the latest call, until the user changes what it was about."""

    @property
    def is_booking(self) -> bool:
        return bool(self.intent and self.intent.transactional)

    @property
    def unconfirmed(self) -> set[str]:
        """The slots that the service wants read back before a booking, and that have not been."""
        if not (self.intent and self.is_booking and self.service.confirms):
            return set()
        return {*self.intent.required, *self.intent.defaults} - self.confirmed

    @property
    def cleared(self) -> bool:
        """Whether a booking needs no more confirming."""
        return self.agreed or not (self.unconfirmed or (self.service.confirms and self.confirmed))

    def call(self) -> Call | None:
        """The active intent's call, if the backend would take it."""
        if self.intent is None:
            return None
        parameters = {slot: self.values[slot] for slot in self.intent.inputs if self.values.get(slot, "").strip()}
        ready = parameters.keys() >= set(self.intent.required)
        return Call(self.service.name, self.intent.name, parameters) if ready else None

    def slots(self) -> Row:
        """The active intent's slots, and flags for what has been done about them.

        `confirm` is the paper's trigger for booking a train. Every booking has it here, and where the service does not
        confirm, asking to book is consent enough.
        """
        assert self.intent is not None
        listed = {slot: self.values.get(slot, UNFILLED) for slot in self.intent.inputs}
        if not self.is_booking:
            return listed | {"searched": UNFILLED if self.stale else "yes" if self.count else "no"}
        if self.outcome:
            return listed | {"booked": "yes" if self.outcome == "success" else "no"}
        return listed | {"confirm": "yes" if self.cleared else UNFILLED}

    def begin(self, intent: Intent) -> None:
        if intent != self.intent:
            self.adopt()
        over = self.outcome if intent.transactional else self.outcome == "failure"
        if intent != self.intent or over:
            self.intent, self.stale, self.agreed, self.outcome = intent, not intent.transactional, False, ""
            self.confirmed = frozenset()

    def infer_intent(self, entities: Row) -> None:
        """For a user who names none: it stays, unless they give new values and another intent takes more of them."""
        new = {slot for slot, value in entities.items() if self.values.get(slot) != value}

        def fit(intent: Intent) -> tuple[int, bool, bool]:
            return len(new & set(intent.inputs)), intent == self.intent, not intent.transactional

        if (best := max(self.service.intents, key=fit)) != self.intent:
            self.begin(best)

    def adopt(self) -> None:
        """The user takes the offer, whose values pass to the service's other intents."""
        if self.intent and not self.is_booking:
            adopted = self.service.adopted_slots(self.intent)
            # A user may book without waiting for an offer, and then means the first match.
            values = self.focus | self.values | self.offered
            self.values = self.values | {slot: values[slot] for slot in adopted if slot in values}
        self.offered = {}

    def fill(self, slot: str, value: str) -> None:
        before = self.values.get(slot) or (self.intent.defaults.get(slot) if self.intent else None) or DONTCARE
        self.values = self.values | {slot: value}
        self.offered = {name: held for name, held in self.offered.items() if name != slot}
        if value != before and self.intent and slot in self.intent.inputs:
            self.stale, self.agreed = not self.is_booking, False
            self.confirmed -= {slot}
            self.outcome = self.outcome if self.outcome == "success" else ""

    def hear_call(self, call: Call, k: int) -> Results:
        rows = [{slot: cell for slot, cell in row.items() if slot != INTENT_COLUMN} for row in call.results]
        self.intent, self.outcome, self.stale = self.service.intent(call.intent), call.outcome, False
        if not self.is_booking:
            self.count, self.rows, self.focus, self.offered = call.count, rows, rows[0] if rows else {}, {}
            return Results("noerror" if call.count else "nooffer", call.count, rows[:k])
        self.agreed, self.confirmed = False, frozenset()
        if call.outcome == "failure":
            return Results("nobook", 0, [])
        references = {slot.name: call.reference for slot in self.service.slots if slot.reference and call.reference}
        self.focus = call.parameters | (rows[0] if rows else {}) | references
        return Results("noerror" if call.outcome == "success" else "nobook", 1, [self.focus])

    def next_page(self, k: int) -> Results:
        """Answers a search that has been made already, with the results that are left."""
        self.outcome = "success" if self.rows else "failure"
        return Results("noerror" if self.rows else "nooffer", len(self.rows), self.rows[:k])

    def receipt(self) -> Results:
        return Results("noerror", 1, [self.focus])

    def dialogue_act(self, results: Results | None, action: str, slot: str = "", value: str = "") -> DialogueAct:
        if action in GENERAL:
            return DialogueAct("general", "noerror", action)
        plan: Plan = "booking" if self.is_booking or action == "offer_intent" else "search"
        return DialogueAct(plan, results.status if results else "noerror", action, slot, value)


class Memory:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.frames: dict[str, Frame] = {}
        self.said: list[tuple[str, str]] = []
        """Each entity of the user's, and each value offered."""
        self.past: list[Flow] = []

    def snapshot(self) -> "Memory":
        other = copy(self)
        other.frames = {name: copy(frame) for name, frame in self.frames.items()}
        other.said, other.past = list(self.said), list(self.past)
        return other

    def frame(self, domain: str) -> Frame:
        if domain not in self.frames:
            self.frames[domain] = Frame(self.corpus.service(domain))
        return self.frames[domain]

    @property
    def last(self) -> Flow:
        """The latest turn that was not small talk."""
        return next((flow for flow in reversed(self.past) if flow.domains), None) or Flow()

    def all_entities(self, entities: Row) -> Row:
        return self.last.all_entities | entities

    def all_domains(self, domain: str) -> list[str]:
        return list(dict.fromkeys([domain, *self.last.all_domains]))

    def hear_user(self, domain: str, intents: Sequence[str], entities: Row) -> Frame:
        frame, last = self.frame(domain), self.last
        service = frame.service
        if "select" in intents and last.domains:
            self.frame(last.domains[0]).adopt()
        # A yes or a no answers the previous turn, which may have been about another domain.
        answers = intents if last.domains == [domain] else ()
        accepted = frame.offered_intent if "affirm_intent" in answers else ""
        if named := next((name for name in intents if name in service.intent_names), accepted):
            frame.begin(service.intent(named))
        else:
            frame.infer_intent(entities)
        asked = {act.action for act in last.dlg_acts}
        if "affirm" in answers and frame.outcome == "alternative" and "offer" in asked:
            frame.values, frame.agreed, frame.outcome = frame.values | frame.offered, True, ""
        elif "confirm" in asked and ("affirm" in answers or "negate" in answers):
            frame.agreed = "affirm" in answers
        for slot, value in entities.items():
            if slot in service.slot_names:
                frame.fill(slot, value)
        self.said += entities.items()
        return frame

    def hear_system(self, domain: str, acts: Iterable[Act]) -> None:
        frame, offered = self.frame(domain), Row()
        for act in acts:
            if act.type == "offer":
                offered.setdefault(act.slot, act.value)
            elif act.type == "confirm":
                frame.confirmed |= {act.slot}
            elif act.type == "offer_intent":
                frame.offered_intent = act.value
        if not offered:
            return
        frame.offered = offered
        self.said += offered.items()
        if not frame.is_booking:
            # A logged system may offer what its search did not return.
            for rows in (frame.rows, [frame.focus], self.corpus.table(domain)):
                if row := next((row for row in rows if offered.items() <= row.items()), None):
                    frame.focus, frame.rows = row, [other for other in frame.rows if other is not row]
                    break


def as_acts(flow: Flow) -> list[Act]:
    """A turn's dialogue acts, as the environment takes them."""
    return [Act(act.action, act.slot, act.value, "".join(flow.domains[:1])) for act in flow.dlg_acts]
