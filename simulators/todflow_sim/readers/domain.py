"""Reads a user's own domain: a YAML schema or an SGD schema.json, its tables, and perhaps logs."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

from msgspec import Struct
from msgspec.structs import replace

from todflow_sim.corpus import Contents
from todflow_sim.database import Database
from todflow_sim.dialogue import Dialogue, Row
from todflow_sim.errors import InputError
from todflow_sim.readers.logged_goals import Tables, goal_from_log
from todflow_sim.readers.sgd import Logs, describe, read_logs
from todflow_sim.readers.sgd_format import RawDialogue, RawService, read_service
from todflow_sim.readers.source import Source
from todflow_sim.readers.table_files import SUFFIXES, column_key, read_table
from todflow_sim.schema import Intent, Service, Slot
from todflow_sim.splits import split_name
from todflow_sim.storage import digest, read, read_bytes

FORMAT_VERSION = 1
SCHEMA_FILES = ("schema.yaml", "schema.yml", "schema.json")
_LOG_FILES = r"dialogues.*\.json"


class ServiceEntry(Struct, forbid_unknown_fields=True):
    name: str
    slots: list[str | Slot]
    intents: list[Intent]
    description: str = ""
    confirms: bool = True
    table: str = ""
    """Its path from the schema's folder. By default, the file there that is named after the service."""


class SchemaFile(Struct, forbid_unknown_fields=True):
    services: list[ServiceEntry]
    version: int = FORMAT_VERSION
    name: str = ""
    description: str = ""
    logs: str = ""
    """A file, folder or zip of dialogues in SGD's format."""


class Domain:
    """A domain's files. Its tables and logs are read only if the cache does not have them."""

    def __init__(self, path: Path) -> None:
        self.path = next((path / name for name in SCHEMA_FILES if (path / name).exists()), path)
        if self.path.is_dir():
            raise InputError(f"{path} has no schema.yaml or schema.json. `todflow data init` writes a starter.")
        folder = self.path.resolve().parent
        if self.path.suffix.lower() == ".json":
            self.name, self.services = folder.name, [read_service(raw) for raw in read(self.path, list[RawService])]
            named = {}
            logs = (
                folder / "logs"
                if (folder / "logs").exists()
                else folder
                if any(folder.glob("dialogues*.json"))
                else None
            )
        else:
            schema = read(self.path, SchemaFile)
            if schema.version > FORMAT_VERSION:
                raise InputError(f"{self.path} is of version {schema.version}; this release reads {FORMAT_VERSION}")
            self.name, self.services = schema.name or folder.name, [self._service(entry) for entry in schema.services]
            named = {entry.name: folder / entry.table for entry in schema.services if entry.table}
            logs = folder / schema.logs if schema.logs else None
        names = [column_key(service.name) for service in self.services]
        if not names or len(set(names)) < len(names):
            raise InputError(f"{self.path} needs at least one service, and each under a name of its own")
        beside = {column_key(file.stem): file for file in sorted(folder.iterdir()) if file.suffix.lower() in SUFFIXES}
        files = {
            service.name: named.get(service.name) or beside.get(column_key(service.name)) for service in self.services
        }
        self.tables = {name: file for name, file in files.items() if file}
        for name, file in self.tables.items():
            if not file.is_file():
                raise InputError(f"{self.path}: the table of {name} is missing: {file}")
        self.logs = Source(logs) if logs else None

    def _service(self, entry: ServiceEntry) -> Service:
        slots = tuple(Slot(slot) if isinstance(slot, str) else slot for slot in entry.slots)
        try:
            return Service(entry.name, slots, tuple(entry.intents), entry.description, entry.confirms)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None

    def digest(self) -> str:
        files = map(read_bytes, (self.path, *self.tables.values()))
        return digest([*files, *self.tables, self.logs.digest() if self.logs else ""])

    def read(self) -> Contents:
        services = {service.name: service for service in self.services}
        tables = Tables({name: read_table(file, services[name]) for name, file in self.tables.items()})
        logs = self._read_logs(self.logs, services) if self.logs else {}
        services = describe(services, (log for split in logs.values() for log in split.items()))
        splits = {
            split: [Dialogue(goal_from_log(id_, turns, services, tables), turns) for id_, turns in dialogues.items()]
            for split, dialogues in logs.items()
        }
        complete = [self._complete(service, tables.rows[name], bool(logs)) for name, service in services.items()]
        return Contents(complete, Database.build(complete, tables.rows), splits)

    def _read_logs(self, source: Source, services: dict[str, Service]) -> dict[str, Logs]:
        """Logs in folders named `dev` or `test` are those splits, and all others are for training."""
        logs: dict[str, Logs] = defaultdict(dict)
        files = source.find(_LOG_FILES) or [
            name for name in source.find(r".*\.json") if not name.endswith("schema.json")
        ]
        if not files:
            raise InputError(f"{source.path} holds no .json file of dialogues")
        for name in files:
            split = split_name(PurePosixPath(name).parent.name)
            logs[split if split in ("dev", "test") else "train"] |= read_logs(
                source.decode(name, list[RawDialogue]), services, name
            )
        return logs

    def _complete(self, service: Service, rows: list[Row], has_logs: bool) -> Service:
        """Checks that each intent can be served, and says how a result is offered where nothing else has."""
        intents = []
        for intent in service.intents:
            if not intent.transactional and not rows and not has_logs:
                raise InputError(
                    f"{self.path}: {intent.name} searches {service.name}, which has no table: add {service.name}.csv"
                )
            for slot in intent.required if intent.transactional and not has_logs else ():
                if not service.slot(slot).values and not any(slot in row for row in rows):
                    raise InputError(f"{self.path}: give {service.name}'s slot {slot!r} some `values`, or a column")
            offers = intent.offers
            if rows and not offers and not intent.transactional:
                offers = (max(service.slot_names, key=lambda slot: len({row.get(slot) for row in rows})),)
            intents.append(replace(intent, offers=offers))
        return replace(service, intents=tuple(intents))
