"""Compiles goals into the engine's arrays, and says why any cannot be played."""

from collections import defaultdict
from collections.abc import Iterable
from typing import get_args

import numpy as np

from todflow_sim.database import Database
from todflow_sim.dialogue import Goal, Link, Outcome, Task
from todflow_sim.engine.records import GOAL, MAX_TASKS, NONE, TASK, WISH, Array
from todflow_sim.errors import InputError, unknown
from todflow_sim.schema import Intent, Service
from todflow_sim.values import DONTCARE, UNKNOWN, Vocabulary

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)


def obstacle(goal: Goal, database: Database) -> str:
    """Why no agent could meet a goal, or "" if one can."""
    if not 0 < len(goal.tasks) <= MAX_TASKS:
        return f"more than {MAX_TASKS} tasks" if goal.tasks else "no task"
    for position, task in enumerate(goal.tasks):
        if task.service not in database.services:
            raise unknown("service", task.service, database.services)
        if any(not 0 <= link.task < position for link in task.links.values()):
            raise InputError(f"goal {goal.id}: a link of task {position} does not point at an earlier task")
        service = database.services[task.service]
        intent = service.intent(task.intent)
        if not set(task.asks) <= set(service.slot_names) or not task.constraints.keys() <= set(intent.inputs):
            return "a slot that the service lacks"
        if any(not task.constraints.get(slot) and slot not in task.links for slot in intent.required):
            return "a required value is missing"
        if task.outcome != "failure" and not task.rows and not _has_row(task, service, intent, database):
            return "no row matches"
    return ""


def _has_row(task: Task, service: Service, intent: Intent, database: Database) -> bool:
    constraints = {slot: value for slot, value in task.constraints.items() if value}
    if intent.transactional:  # only the entity that it names must exist
        names = {
            slot
            for search in service.intents
            if not (search.transactional or search.personal)
            for slot in search.offers
        }
        constraints = {slot: constraints[slot] for slot in constraints.keys() & names - task.links.keys()}
        return not constraints or any(
            database.search(service.name, name, constraints, 1) for name in service.intent_names
        )
    return bool(database.search(service.name, intent.name, constraints, limit=1))


def compile_goals(
    goals: Iterable[Goal], database: Database, vocabulary: Vocabulary
) -> tuple[dict[str, Array], list[str]]:
    """The `goals`, `tasks`, `wishes` and `logged_rows` of a `World`, and each goal's obstacle."""
    compiler, obstacles = _Compiler(database.services, vocabulary), []
    for goal in goals:
        obstacles.append(obstacle(goal, database))
        compiler.add([] if obstacles[-1] else goal.tasks)
    arrays = {
        "goals": np.array(compiler.goals, GOAL),
        "tasks": np.array(compiler.tasks, TASK),
        "wishes": np.array(compiler.wishes, WISH),
        "logged_rows": np.array(compiler.rows, np.int32),
    }
    return arrays, obstacles


class _Compiler:
    def __init__(self, services: dict[str, Service], vocabulary: Vocabulary) -> None:
        self.services, self.id_of = services, vocabulary.add
        self.positions = {name: position for position, name in enumerate(services)}
        self.slots = {name: {slot: index for index, slot in enumerate(s.slot_names)} for name, s in services.items()}
        self.goals: list[tuple[int, ...]] = []
        self.tasks: list[tuple[int, ...]] = []
        self.wishes: list[tuple[int, ...]] = []
        self.rows: list[int] = []

    def add(self, tasks: list[Task]) -> None:
        # What each service's state holds when a task begins, if all has gone well. That much needs no saying again.
        state: dict[str, dict[str, str | Link]] = defaultdict(dict)
        on_offer: dict[str, dict[str, str | Link]] = defaultdict(dict)
        first_task, size = len(self.tasks), 0
        for position, task in enumerate(tasks):
            service, slots = self.services[task.service], self.slots[task.service]
            intent, before = service.intent(task.intent), tasks[position - 1]
            follows = task.follows and position > 0 and (before.service, before.intent) == (task.service, task.intent)
            if not follows:
                state[task.service] |= on_offer.pop(task.service, {})
            first_wish = len(self.wishes)
            # Where nothing is confirmed, an outdated value would be booked unless the user replaced it at once.
            outdated = list(state[task.service]) if intent.transactional and not service.confirms else []
            untold = self._add_wishes(tasks, task, intent, state[task.service])
            if not intent.transactional and task.outcome == "success":
                adopted = (
                    slot for slot in service.adopted_slots(intent) if task.constraints.get(slot, DONTCARE) == DONTCARE
                )
                on_offer[task.service] = {slot: Link(position, slot) for slot in adopted}
            asks, carried = (
                sum(1 << slots[slot] for slot in set(names)) for names in (task.asks, task.carried + outdated)
            )
            another = follows and not untold and not intent.transactional
            self.tasks.append(
                (
                    *(self.positions[task.service], service.intent_index(task.intent), OUTCOMES.index(task.outcome)),
                    *(follows, another, asks, untold, carried),
                    *(first_wish, len(self.wishes) - first_wish, len(self.rows), len(task.rows)),
                )
            )
            self.rows += task.rows
            size += 1 + untold.bit_count() + len(task.asks) + len(task.first)
        self.goals.append((first_task, len(tasks), size))

    def _add_wishes(self, tasks: list[Task], task: Task, intent: Intent, state: dict[str, str | Link]) -> int:
        """Adds a wish for each input of the intent. Returns the set of those that the user has to say."""
        untold = 0
        for slot in intent.inputs:
            index, link = self.slots[task.service][slot], task.links.get(slot)
            default = intent.defaults.get(slot, DONTCARE)
            value = task.constraints.get(slot, default) or UNKNOWN
            if (task.first.get(slot) or link or value) != state.get(slot, default):
                untold |= 1 << index
            if slot in state or untold >> index & 1 or slot in task.first:
                state[slot] = link or value
            first, alternative = self.id_of(task.first.get(slot, "")), self.id_of(task.alternative.get(slot, ""))
            source = (link.task, self.slots[tasks[link.task].service][link.slot]) if link else (NONE, NONE)
            self.wishes.append((index, self.id_of(value), first, alternative, *source))
        return untold
