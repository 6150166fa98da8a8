"""Draws new goals from the database."""

import random
from collections.abc import Sequence
from itertools import islice

from todflow_sim.corpus import Corpus
from todflow_sim.dialogue import INTENT_COLUMN, Goal, Link, Row, Task
from todflow_sim.errors import InputError
from todflow_sim.goals import obstacle
from todflow_sim.schema import Intent, Service

# The chance of each turn of events. They are near those of SGD's logs.
ANOTHER_SERVICE = 0.55
OPTIONAL_CONSTRAINT = 0.4
EMPTY_SEARCH = 0.08
CHANGE_OF_MIND = 0.2
ANOTHER_OFFER = 0.2
QUESTION = 0.45
BOOKING = 0.65
DIRECT_BOOKING = 0.15
FAILED_BOOKING = 0.15
SECOND_TRY = 0.7
CORRECTION = 0.15
CARRIED_OVER = 0.5
MAX_SERVICES = 3
MAX_OPTIONAL = 3
MAX_DRAWS = 20  # for each goal, since a booking can combine values that no row has


def sample_goals(corpus: Corpus, n: int, seed: int = 0, services: Sequence[str] | None = None) -> list[Goal]:
    """`n` goals that the database can satisfy, over all of the corpus's services or the named ones."""
    sampler = _Sampler(corpus, random.Random(seed))
    usable = [
        service
        for service in (map(corpus.service, services) if services else corpus.services)
        if sampler.can_serve(service)
    ]
    if not usable:
        raise InputError(f"cannot sample goals: no service of {corpus.name} has rows to find or values to book")
    drawn = (Goal("", sampler.tasks(usable)) for _ in range(MAX_DRAWS * n))
    possible = islice((goal for goal in drawn if not obstacle(goal, corpus.database)), n)
    return [Goal(f"sampled-{seed}-{index}", goal.tasks) for index, goal in enumerate(possible)]


class _Sampler:
    def __init__(self, corpus: Corpus, rng: random.Random) -> None:
        self.corpus, self.rng = corpus, rng
        self.values: dict[tuple[str, str], list[str]] = {}
        self.rows: dict[tuple[str, str], list[int]] = {}
        for service, record in zip(corpus.services, corpus.arrays["services"], strict=True):
            for index, slot in enumerate(service.slot_names):
                pool = corpus.arrays["pool"][record.pool_starts[index] : record.pool_starts[index + 1]]
                self.values[service.name, slot] = [corpus.vocabulary[value] for value in pool.tolist()]
            for intent in service.intents:
                needed = () if intent.transactional else (*intent.required, *intent.offers, *intent.defaults)
                self.rows[service.name, intent.name] = [
                    index
                    for index, row in enumerate(corpus.table(service.name))
                    if row.get(INTENT_COLUMN, intent.name) == intent.name and all(slot in row for slot in needed)
                ]

    def _happens(self, chance: float) -> bool:
        return self.rng.random() < chance

    def _searches(self, service: Service) -> list[Intent]:
        return [
            intent for intent in service.intents if not intent.transactional and self.rows[service.name, intent.name]
        ]

    def _bookings(self, service: Service) -> list[Intent]:
        bookings = (intent for intent in service.intents if intent.transactional)
        return [intent for intent in bookings if all(self.values[service.name, slot] for slot in intent.required)]

    def can_serve(self, service: Service) -> bool:
        return bool(self._searches(service) or self._bookings(service))

    def tasks(self, services: Sequence[Service]) -> list[Task]:
        n_services = 1
        while n_services < min(MAX_SERVICES, len(services)) and self._happens(ANOTHER_SERVICE):
            n_services += 1
        tasks: list[Task] = []
        for service in self.rng.sample(services, n_services):
            searches, bookings = self._searches(service), self._bookings(service)
            search = self.rng.choice(searches) if searches else None
            booking = self.rng.choice(bookings) if bookings else None
            if booking and (search is None or self._happens(DIRECT_BOOKING)):
                self._add_booking(tasks, service, booking, self._any_row(service, search or booking), found=False)
            elif search:
                row = self._add_search(tasks, service, search)
                if booking and self._happens(BOOKING):
                    self._add_booking(tasks, service, booking, row, found=True)
        return tasks

    def _any_row(self, service: Service, intent: Intent) -> Row:
        rows = self.rows[service.name, intent.name]
        return self.corpus.table(service.name)[self.rng.choice(rows)] if rows else {}

    def _optional(self, slots: Sequence[str]) -> list[str]:
        chosen = [slot for slot in slots if self._happens(OPTIONAL_CONSTRAINT)]
        return self.rng.sample(chosen, min(len(chosen), MAX_OPTIONAL))

    def _questions(self, row: Row, known: Sequence[str]) -> list[str]:
        askable = [slot for slot in row if slot not in (*known, INTENT_COLUMN)]
        n_questions = sum(self._happens(QUESTION) for _ in range(2))
        return self.rng.sample(askable, min(n_questions, len(askable)))

    def _add_search(self, tasks: list[Task], service: Service, intent: Intent) -> Row:
        index = self.rng.choice(self.rows[service.name, intent.name])
        row = self.corpus.table(service.name)[index]
        # Few users know the name of what they are looking for.
        optional = [
            slot for slot in intent.optional if slot in row and (slot not in intent.offers or self._happens(0.2))
        ]
        wanted = {slot: row[slot] for slot in (*intent.required, *intent.defaults, *self._optional(optional))}
        start = len(tasks)

        def add(constraints: Row, **details: object) -> None:
            tasks.append(Task(service.name, intent.name, constraints, follows=len(tasks) > start, **details))  # type: ignore[arg-type]

        if wanted and not intent.personal and self._happens(EMPTY_SEARCH + CHANGE_OF_MIND):
            slot = self.rng.choice(list(wanted))
            first = wanted | {slot: self.rng.choice(self.values[service.name, slot])}
            if first != wanted:
                found = self.corpus.database.search(service.name, intent.name, first, limit=1)
                add(first, outcome="success" if found else "failure")
        several = len(self.corpus.database.search(service.name, intent.name, wanted, limit=2)) > 1
        if several and not intent.personal and self._happens(ANOTHER_OFFER):
            add(wanted)
        add(wanted, asks=self._questions(row, [*wanted, *intent.offers]), rows=[index] if intent.personal else [])
        return row

    def _add_booking(self, tasks: list[Task], service: Service, intent: Intent, row: Row, found: bool) -> None:
        task = Task(service.name, intent.name)
        searched = tasks[-1].constraints if found else {}
        earlier = {
            slot: value
            for other in tasks
            if not other.links.keys() & other.constraints
            for slot, value in other.constraints.items()
        }
        free = []
        for slot in (*intent.required, *self._optional(intent.optional)):
            values = self.values[service.name, slot]
            if slot in row:
                task.constraints[slot] = row[slot]
                if found and (slot not in searched or service.slot(slot).match != "equal"):
                    task.links[slot] = Link(len(tasks) - 1, slot)
            elif earlier.get(slot) in values and self._happens(CARRIED_OVER):
                task.constraints[slot] = earlier[slot]
                task.carried.append(slot)
            elif values:
                task.constraints[slot] = self.rng.choice(values)
                free += [slot] if len(values) > 1 else []
        references = [slot.name for slot in service.slots if slot.reference]
        task.asks = references + self._questions(
            row, [*task.constraints, *searched, *(tasks[-1].asks if found else ())]
        )
        tasks.append(task)
        if free:
            self._complicate(tasks, service, intent, self.rng.choice(free))

    def _complicate(self, tasks: list[Task], service: Service, intent: Intent, slot: str) -> None:
        """Perhaps has the user correct one value of the last task, a booking, or has the booking fail on it."""
        task = tasks[-1]
        other = self.rng.choice([value for value in self.values[service.name, slot] if value != task.constraints[slot]])
        if service.confirms and slot in intent.required and self._happens(CORRECTION):
            task.first[slot] = other
        elif self._happens(FAILED_BOOKING):
            retry = Task(
                service.name, intent.name, task.constraints | {slot: other}, task.links, asks=task.asks, follows=True
            )
            proposes = service.confirms and slot in intent.offers and self._happens(0.5)
            task.outcome, task.alternative = ("alternative", {slot: other}) if proposes else ("failure", {})
            task.asks = []
            tasks += [retry] if self._happens(SECOND_TRY) else []
