"""Recovers the user's goal from a dialogue whose calls are logged."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from todflow_sim.dialogue import INTENT_COLUMN, Act, Call, Goal, Link, Row, Task, Turn
from todflow_sim.schema import Service
from todflow_sim.values import DONTCARE


class Tables:
    """The services' rows, which unless told otherwise grow by each logged result that they lack."""

    def __init__(self, rows: Mapping[str, Sequence[Row]], grows: bool = True) -> None:
        self.grows = grows
        self.rows: dict[str, list[Row]] = defaultdict(list, {name: list(table) for name, table in rows.items()})
        self._ids: dict[tuple[str, frozenset[tuple[str, str]]], dict[str, int]] = defaultdict(dict)
        """By the intent that a row serves, which is empty for all."""
        for name, table in rows.items():
            for index, row in enumerate(table):
                cells = frozenset(cell for cell in row.items() if cell[0] != INTENT_COLUMN)
                self._ids[name, cells][row.get(INTENT_COLUMN, "")] = index

    def add(self, service: str, intent: str, row: Row) -> int | None:
        ids = self._ids[service, frozenset(row.items())]
        if self.grows and "" not in ids and intent not in ids:
            ids[intent] = len(self.rows[service])
            self.rows[service].append({**row, INTENT_COLUMN: intent})
        return ids.get("", ids.get(intent))


@dataclass
class _Search:
    """A logged call, and which of its results were offered."""

    call: Call
    offered: list[Row] = field(default_factory=list)
    ran_out: bool = False


@dataclass
class _Draft:
    task: Task
    told: Row = field(default_factory=dict)
    search: _Search | None = None
    on_offer: list[Row] = field(default_factory=list)
    entity: Row | None = None
    echoed: set[str] = field(default_factory=set)


def goal_from_log(id_: str, turns: Sequence[Turn], services: Mapping[str, Service], tables: Tables) -> Goal:
    """Each offer and each booking attempt in the log becomes a task, with the values that its call was made with."""
    reader = _GoalReader(services)
    for turn in turns:
        if turn.call:
            reader.hear_call(turn.call)
        elif turn.speaker == "user":
            for act in turn.acts:
                reader.open_task(act)
            for act in turn.acts:
                reader.hear_user(act)
        else:
            reader.hear_system(turn.acts)
    return Goal(id_, reader.tasks(tables))


class _GoalReader:
    def __init__(self, services: Mapping[str, Service]) -> None:
        self.services = services
        self.drafts: list[_Draft] = []
        self.latest: dict[str, _Draft] = {}
        self.indifferent: dict[str, set[str]] = defaultdict(set)
        self.offered_intent = ""

    def open_task(self, act: Act) -> None:
        last = self.latest.get(act.service)
        if act.type in ("inform_intent", "affirm_intent"):
            intent = act.value or self.offered_intent
            retry = last is not None and last.task.intent == intent
            if intent and not (last and retry and last.search is None):
                self._add(act.service, intent, follows=bool(last and retry and last.task.outcome != "success"))
        elif last and last.search and act.type == "request_alts":
            self._add(act.service, last.task.intent, follows=True).search = last.search
        elif last and last.task.outcome == "alternative" and act.type == "affirm":
            self._add(act.service, last.task.intent, follows=True)

    def hear_user(self, act: Act) -> None:
        if (draft := self.latest.get(act.service)) is None:
            return
        if act.type in ("inform", "refer"):
            if act.slot in draft.echoed and draft.told.get(act.slot, act.value) != act.value:
                draft.task.first[act.slot] = draft.told[act.slot]
            draft.told[act.slot] = act.value
            indifferent = self.indifferent[act.service]
            (indifferent.add if act.value == DONTCARE else indifferent.discard)(act.slot)
            if (act.type == "refer") != (act.slot in draft.task.carried):
                (draft.task.carried.append if act.type == "refer" else draft.task.carried.remove)(act.slot)
        elif act.type == "request" and act.slot not in draft.task.asks:
            draft.task.asks.append(act.slot)
        elif act.type == "select" and act.slot:
            self._choose(act)

    def hear_call(self, call: Call) -> None:
        draft = self.latest.get(call.service)
        if draft is None or draft.task.intent != call.intent:
            draft = self._add(call.service, call.intent, follows=False)
        elif draft.entity is not None or draft.task.outcome != "success":
            draft = self._add(call.service, call.intent, follows=True)
        if draft.search and not call.results and draft.search.call.parameters == call.parameters:
            draft.search.ran_out = True
        else:
            draft.search = _Search(call)
        draft.task.outcome = call.outcome
        intent = self.services[call.service].intent(call.intent)
        if intent.transactional and call.results:
            draft.entity = call.results[0]
        draft.task.constraints = {slot: DONTCARE for slot in intent.optional if slot in self.indifferent[call.service]}
        draft.task.constraints |= call.parameters

    def hear_system(self, acts: Sequence[Act]) -> None:
        offers: dict[str, list[str]] = defaultdict(list)
        for act in acts:
            if act.type == "offer_intent":
                self.offered_intent = act.value
            elif act.type == "offer":
                offers[act.slot].append(act.value)
            elif act.type == "confirm" and act.service in self.latest:
                draft = self.latest[act.service]
                draft.echoed.add(act.slot)
                draft.told.setdefault(act.slot, act.value)
        if offers and (current := self.latest.get(acts[0].service)) and current.search:
            self._hear_offer(current, current.search, offers)

    def _hear_offer(self, draft: _Draft, search: _Search, offers: Mapping[str, list[str]]) -> None:
        task = draft.task
        if task.outcome == "alternative":
            changed = {slot: values[0] for slot, values in offers.items() if slot in task.constraints}
            task.alternative = {slot: value for slot, value in changed.items() if task.constraints[slot] != value}
            return
        if not task.constraints:  # another offer from the search before
            before = next(other for other in self.drafts if other.search is search)
            task.constraints = dict(before.task.constraints)
        fitting = search.call.results
        for slot, values in offers.items():
            fitting = [row for row in fitting if row.get(slot) in values]
        draft.on_offer = [row for row in fitting if row not in search.offered] or fitting
        if draft.on_offer and draft.entity is None:
            draft.entity = draft.on_offer[0]
            search.offered.append(draft.entity)

    def _choose(self, selection: Act) -> None:
        """The user picks one of several entities that were offered together."""
        offers = (
            draft for draft in reversed(self.drafts) if draft.on_offer and draft.task.service == selection.service
        )
        if (draft := next(offers, None)) and draft.search and draft.entity in draft.search.offered:
            chosen = next((row for row in draft.on_offer if row.get(selection.slot) == selection.value), None)
            if chosen and draft.entity:
                draft.search.offered[draft.search.offered.index(draft.entity)] = draft.entity = chosen

    def _add(self, service: str, intent: str, follows: bool) -> _Draft:
        draft = self.latest[service] = _Draft(Task(service, intent, follows=follows))
        self.drafts.append(draft)
        return draft

    def tasks(self, tables: Tables) -> list[Task]:
        drafts = [draft for draft in self.drafts if draft.search]
        for position, draft in enumerate(drafts):
            task, search = draft.task, draft.search
            assert search is not None
            rest = [] if search.ran_out else [row for row in search.call.results if row not in search.offered]
            ids = [tables.add(task.service, task.intent, row) for row in search.offered + rest]
            task.rows = [id_ for id_ in ids if id_ is not None]
            task.carried = [slot for slot in task.carried if slot in task.constraints]
            task.first = {
                slot: value for slot, value in task.first.items() if task.constraints.get(slot, value) != value
            }
            if task.outcome == "failure":
                task.asks = []
            task.links = self._links(draft, drafts[:position])
            if search.call.inferred:
                task.links |= self._implied_links(task, [other.task for other in drafts[:position]])
        return [draft.task for draft in drafts]

    def _implied_links(self, task: Task, earlier: Sequence[Task]) -> dict[str, Link]:
        """People book what the last search found without always naming it, so a deduced call may lack the name."""
        service = self.services[task.service]
        for position, other in reversed(list(enumerate(earlier))):
            if other.service == task.service and not (search := service.intent(other.intent)).transactional:
                unnamed = set(service.adopted_slots(search)) - other.constraints.keys()
                booked = service.intent(task.intent).required if other.outcome == "success" else ()
                return {slot: Link(position, slot) for slot in booked if slot in unnamed}
        return {}

    def _links(self, draft: _Draft, earlier: Sequence[_Draft]) -> dict[str, Link]:
        """Finds the constraints that repeat something the user learned from an entity they took."""
        task, links = draft.task, {}
        taken = [
            (position, other)
            for position, other in enumerate(earlier)
            if other.entity and not (*earlier, draft)[position + 1].task.follows
        ]
        for slot, value in task.constraints.items():
            for position, other in reversed(taken):
                assert other.entity is not None
                if other.task.service == task.service:
                    unspoken = slot not in draft.told or slot in draft.echoed or slot in task.carried
                    sources = [slot] if unspoken and other.entity.get(slot) == value else []
                else:
                    sources = [name for name, cell in other.entity.items() if cell == value and slot in task.carried]
                if sources:
                    if sources[0] not in other.task.constraints:
                        links[slot] = Link(position, sources[0])
                    elif sources[0] in other.task.links:
                        links[slot] = other.task.links[sources[0]]
                    break
        return links
