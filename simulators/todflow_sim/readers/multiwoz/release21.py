"""MultiWOZ 2.1's files and its goals."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from msgspec import Struct, field

from todflow_sim.database import Database
from todflow_sim.dialogue import Goal, Link, Row, Task, Turn
from todflow_sim.errors import InputError
from todflow_sim.readers.multiwoz.ontology import SERVICES, Speller, slot_name
from todflow_sim.readers.multiwoz.turns import AnnotatedTurn, RawActs
from todflow_sim.readers.source import Source
from todflow_sim.splits import split_name


class DomainGoal(Struct):
    info: Row = {}
    fail_info: Row = {}
    book: dict[str, str | bool] = {}
    fail_book: Row = {}
    reqt: list[str] = []


class RawGoal(Struct):
    attraction: DomainGoal = field(default_factory=DomainGoal)
    hospital: DomainGoal = field(default_factory=DomainGoal)
    hotel: DomainGoal = field(default_factory=DomainGoal)
    police: DomainGoal = field(default_factory=DomainGoal)
    restaurant: DomainGoal = field(default_factory=DomainGoal)
    taxi: DomainGoal = field(default_factory=DomainGoal)
    train: DomainGoal = field(default_factory=DomainGoal)
    message: list[str] | str = ""


class DomainState(Struct, gc=False):
    semi: dict[str, Any] = {}
    book: dict[str, Any] = {}


class RawTurn(Struct, gc=False):
    text: str
    metadata: dict[str, DomainState] = {}
    dialog_act: RawActs | str = ""
    span_info: list[tuple[str, str, str, int, int]] = []


class RawDialogue(Struct):
    goal: RawGoal
    log: list[RawTurn]


def read_dialogues(source: Source) -> Iterator[tuple[str, str, RawDialogue]]:
    """Each dialogue's split, id and content. Without its list files, all of a data.json is the training split."""
    files = source.find(r"(train|val|dev|test)\.json") or source.find(r".*data\.json")[:1]
    if not files:
        raise InputError(f"{source.path} is not MultiWOZ: it has no train.json, val.json, test.json or data.json")
    listed = {
        id_.removesuffix(".json"): split_name(split)
        for split in ("val", "test")
        for name in source.find(rf"{split}ListFile\.(txt|json)")
        for id_ in source.read(name).decode("utf-8-sig").split()
    }
    # An archive and its unpacked copy may lie side by side.
    for stem, name in {PurePosixPath(name).stem.lower(): name for name in files}.items():
        for key, dialogue in source.decode(name, dict[str, RawDialogue]).items():
            id_ = key.removesuffix(".json")
            yield listed.get(id_, "train") if stem.endswith("data") else split_name(stem), id_, dialogue


def annotated_turns(raw: RawDialogue) -> Iterator[AnnotatedTurn]:
    for user, system in zip(raw.log[::2], raw.log[1::2], strict=False):
        domains = {domain: state for domain, state in system.metadata.items() if domain in SERVICES}
        state = {
            domain: {
                slot: value
                for key, value in (annotation.semi | annotation.book).items()
                if value and isinstance(value, str) and (slot := slot_name(domain, key))
            }
            for domain, annotation in domains.items()
        }
        booked = {
            domain: annotation.book.get("booked", [])
            for domain, annotation in domains.items()
            if SERVICES[domain].intents[-1].transactional
        }
        yield AnnotatedTurn(user.text, _acts(user), state, system.text, _acts(system), booked)


def _acts(turn: RawTurn) -> RawActs:
    return turn.dialog_act if isinstance(turn.dialog_act, dict) else {}  # a string says "No Annotation"


def read_goal(id_: str, raw: RawGoal, turns: Sequence[Turn], database: Database, speller: Speller) -> Goal:
    """The goal's domains in the order in which the user took them up, and a taxi last, since it joins two places."""
    order = list(dict.fromkeys([act.service for turn in turns for act in turn.acts] + list(SERVICES)))
    tasks: list[Task] = []
    for domain in sorted(order, key=lambda name: name == "taxi"):
        goal: DomainGoal = getattr(raw, domain)
        if goal.info or goal.reqt:
            _add_tasks(tasks, domain, goal, database, speller)
    if tasks and tasks[-1].service == "taxi":
        _link_taxi(tasks, " ".join(raw.message) if isinstance(raw.message, list) else raw.message)
    return Goal(id_, tasks)


def _add_tasks(tasks: list[Task], domain: str, goal: DomainGoal, database: Database, speller: Speller) -> None:
    def values(annotation: dict[str, str] | dict[str, str | bool]) -> Row:
        named = ((slot_name(domain, key), value) for key, value in annotation.items())
        return {slot: speller(domain, slot, value) for slot, value in named if slot and isinstance(value, str)}

    search, booking = SERVICES[domain].intents[0], SERVICES[domain].intents[-1]
    wanted, booked = values(goal.info), values(goal.book)
    asks = [slot_name(domain, key) or key for key in goal.reqt]
    if search.transactional:
        tasks.append(Task(domain, search.name, wanted, asks=asks))
        return

    # Nearly half of the constraints that are meant to find nothing do match a row. Those are not replayed.
    hopeless = values(goal.fail_info)
    fails = bool(hopeless) and not database.search(domain, search.name, hopeless, limit=1)
    if fails:
        tasks.append(Task(domain, search.name, hopeless, outcome="failure"))
    key, links = search.offers[0], {}
    if fails or asks or not booked or key not in wanted:
        links = {key: Link(len(tasks), key)}
        tasks.append(Task(domain, search.name, wanted, asks=asks, follows=fails))
    if booked:
        booked[key] = wanted.get(key, "")
        if goal.fail_book:
            tasks.append(Task(domain, booking.name, booked | values(goal.fail_book), links, outcome="failure"))
        tasks.append(Task(domain, booking.name, booked, links, asks=["ref"], follows=bool(goal.fail_book)))


def _link_taxi(tasks: list[Task], message: str) -> None:
    """A taxi without both endpoints runs between the places that the other tasks found."""
    taxi = tasks[-1]
    places = {task.service: index for index, task in enumerate(tasks) if "name" in SERVICES[task.service].slot_names}
    order = list(places)
    if leaves := re.search(r"leave the (?:<[^>]*>)?(\w+)", message):
        order.sort(key=lambda domain: domain != leaves[1])
    elif "arrives the restaurant" in message:
        order.sort(key=lambda domain: domain == "restaurant")
    for slot, domain in zip(("departure", "destination"), order[:1] + order[1:][-1:], strict=False):
        if slot not in taxi.constraints:
            taxi.constraints[slot] = tasks[places[domain]].constraints.get("name", "")
            taxi.links[slot] = Link(places[domain], "name")
