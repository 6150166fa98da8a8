"""Reads the Schema-Guided Dialogue corpus. Its databases were never released, so they are rebuilt from its logs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import PurePosixPath

from msgspec.structs import replace

from todflow_sim.corpus import Contents
from todflow_sim.database import Database
from todflow_sim.dialogue import Call, Dialogue, Row, Turn
from todflow_sim.errors import InputError
from todflow_sim.readers.logged_goals import Tables, goal_from_log
from todflow_sim.readers.sgd_format import RawDialogue, RawService, read_service, read_turns
from todflow_sim.readers.source import Source
from todflow_sim.schema import Intent, Service
from todflow_sim.splits import split_name, tenth

Logs = dict[str, list[Turn]]

OFFERED_SHARE = 0.9  # of an intent's offers name the slot
UNFILTERED_SHARE = 0.03  # of the searches on a slot return another value of it
PERSONAL_SHARE = 0.02  # of repeated searches return a row that another user was given


def read_sgd(source: Source) -> Contents:
    services = {
        raw.service_name: read_service(raw)
        for name in source.find(r"schema\.json")
        for raw in source.decode(name, list[RawService])
    }
    files = source.find(r"dialogues_\d+\.json")
    if not services or not files:
        raise InputError(f"{source.path} is not SGD: it has no schema.json with dialogues_001.json beside it")
    logs: dict[str, Logs] = defaultdict(dict)
    for name in files:
        split = split_name(PurePosixPath(name).parent.name or source.path.resolve().name)
        logs[split] |= read_logs(source.decode(name, list[RawDialogue]), services, name)

    services = describe(services, (log for split in logs.values() for log in split.items()))
    tables = Tables({})
    splits = {
        split: [Dialogue(goal_from_log(id_, turns, services, tables), turns) for id_, turns in dialogues.items()]
        for split, dialogues in logs.items()
    }
    return Contents(list(services.values()), Database.build(list(services.values()), tables.rows), splits)


def read_logs(raw: list[RawDialogue], services: Mapping[str, Service], file: str) -> Logs:
    logs = {}
    for dialogue in raw:
        try:
            logs[dialogue.dialogue_id] = read_turns(dialogue, services)
        except InputError as error:
            raise InputError(f"{file}, dialogue {dialogue.dialogue_id}: {error}") from None
    return logs


def describe(services: Mapping[str, Service], logs: Iterable[tuple[str, list[Turn]]]) -> dict[str, Service]:
    """Adds what a schema.json leaves out and the logs show: how each API filters, and how its results are offered."""
    calls: dict[tuple[str, str], list[tuple[str, Call, Turn]]] = defaultdict(list)
    for id_, turns in logs:
        if tenth(id_) != "heldout":
            for turn, report in pairwise(turns):
                if turn.call and turn.call.results:
                    calls[turn.call.service, turn.call.intent].append((id_, turn.call, report))

    described = {}
    for name, service in services.items():
        intents = tuple(_describe_intent(intent, calls[name, intent.name]) for intent in service.intents)
        searches = [call for intent in intents if not intent.transactional for _, call, _ in calls[name, intent.name]]
        loose = set(_unfiltered_slots(searches))
        slots = tuple(replace(slot, match="any") if slot.name in loose else slot for slot in service.slots)
        described[name] = replace(service, slots=slots, intents=intents)
    return described


def _describe_intent(intent: Intent, calls: Sequence[tuple[str, Call, Turn]]) -> Intent:
    offers = [slots for _, _, report in calls if (slots := {act.slot: 1 for act in report.acts if act.type == "offer"})]
    counts = Counter(slot for slots in offers for slot in slots)
    offered = tuple(sorted(slot for slot, count in counts.items() if count >= OFFERED_SHARE * len(offers)))

    first_answers: dict[frozenset[tuple[str, str]], tuple[str, list[Row]]] = {}
    shared = []
    for id_, call, _ in calls:
        asker, rows = first_answers.setdefault(frozenset(call.parameters.items()), (id_, call.results))
        if asker != id_:
            shared.append(call.results == rows)
    personal = not intent.transactional and len(shared) >= 20 and sum(shared) <= PERSONAL_SHARE * len(shared)
    return replace(intent, offers=intent.offers or offered, personal=personal)


def _unfiltered_slots(searches: Sequence[Call]) -> Iterator[str]:
    asked = Counter(slot for call in searches for slot in call.parameters)
    missed = Counter(
        slot
        for call in searches
        for slot, value in call.parameters.items()
        if any(row.get(slot, value) != value for row in call.results)
    )
    return (slot for slot, count in missed.items() if count > UNFILTERED_SHARE * asked[slot])
