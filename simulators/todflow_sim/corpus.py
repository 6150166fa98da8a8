"""A corpus, read once and kept in the cache in the forms that the rest of the code wants."""

from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from todflow_sim.codec import Codec
from todflow_sim.database import Database
from todflow_sim.dialogue import Dialogue, Goal, Row, Turn
from todflow_sim.engine.records import GOAL, N_REFERENCES, SERVICE, TASK, WISH, Array
from todflow_sim.engine.script import ITEM, LINE
from todflow_sim.errors import InputError
from todflow_sim.goals import compile_goals
from todflow_sim.schema import Service
from todflow_sim.splits import TENTHS, split_name, tenth
from todflow_sim.tables import compile_pool, compile_tables
from todflow_sim.values import Vocabulary, magnitude

_RECORDS = {"services": SERVICE, "goals": GOAL, "tasks": TASK, "wishes": WISH, "lines": LINE, "items": ITEM}


class Contents(NamedTuple):
    """What a reader returns."""

    services: list[Service]
    database: Database
    splits: dict[str, list[Dialogue]]
    report_split: str = "heldout"
    """Where results are reported unless the user names a split."""


class _Catalogue(msgspec.Struct):
    services: list[Service]
    report_split: str
    spellings: list[str]
    first_reference: int
    # One entry for each dialogue.
    ids: list[str]
    splits: list[str]
    obstacles: list[str]
    visited: list[list[str]]


def write_corpus(folder: Path, contents: Contents) -> None:
    services, database = contents.services, contents.database
    dialogues = [dialogue for split in contents.splits.values() for dialogue in split]
    vocabulary, table = Vocabulary(), cache(database.rows)
    arrays = compile_tables(services, {service.name: table(service.name) for service in services}, vocabulary)
    compiled, obstacles = compile_goals((dialogue.goal for dialogue in dialogues), database, vocabulary)
    arrays |= compiled
    arrays["pool"] = compile_pool(services, arrays, vocabulary)
    scripts = ((dialogue.turns, 0) for dialogue in dialogues)
    arrays["lines"], arrays["items"] = Codec(services, vocabulary, table).encode(scripts, logged=True)
    arrays["first_lines"] = np.cumsum([0, *(len(dialogue.turns) for dialogue in dialogues)])
    first_reference = len(vocabulary)
    codes = np.random.default_rng(0).choice(list("ABCDEFGHJKLMNPQRSTUVWXYZ23456789"), (N_REFERENCES, 8))
    vocabulary.spellings += ("".join(code) for code in codes.tolist())
    arrays["magnitudes"] = np.array([magnitude(value) for value in vocabulary.spellings])

    catalogue = _Catalogue(
        services,
        contents.report_split,
        vocabulary.spellings,
        first_reference,
        ids=[dialogue.id for dialogue in dialogues],
        splits=[name for name, split in contents.splits.items() for _ in split],
        obstacles=obstacles,
        visited=[dialogue.goal.services for dialogue in dialogues],
    )
    (folder / "catalogue.msgpack").write_bytes(msgspec.msgpack.encode(catalogue))
    (folder / "goals.msgpack").write_bytes(msgspec.msgpack.encode([dialogue.goal for dialogue in dialogues]))
    (folder / "turns.msgpack").write_bytes(msgspec.msgpack.encode([dialogue.turns for dialogue in dialogues]))
    np.savez(folder / "arrays.npz", allow_pickle=False, **arrays)
    database.save(folder / "database.sqlite")


class Corpus:
    """Services, their database, and dialogues with their goals. A dialogue is known by its number.

    Only the catalogue is read at once: an environment never needs the dialogues' text.
    """

    def __init__(self, folder: Path, name: str, digest: str) -> None:
        self.folder, self.name = folder, name
        self.digest = digest
        """Of the data alone."""
        self._catalogue = msgspec.msgpack.decode((folder / "catalogue.msgpack").read_bytes(), type=_Catalogue)
        self.services, self.ids = self._catalogue.services, self._catalogue.ids
        self.report_split, self.first_reference = self._catalogue.report_split, self._catalogue.first_reference
        self.vocabulary = Vocabulary(self._catalogue.spellings)
        self.n_slots = max(len(service.slots) for service in self.services)
        self.table = cache(self._table)
        self.codec = Codec(self.services, self.vocabulary, self.table)

    def service(self, name: str) -> Service:
        return self.services[self.codec.position(name)]

    @cached_property
    def database(self) -> Database:
        return Database.open(self.services, self.folder / "database.sqlite")

    def _table(self, service: str) -> list[Row]:
        return self.database.rows(service)

    @cached_property
    def arrays(self) -> dict[str, Array]:
        with np.load(self.folder / "arrays.npz") as stored:
            return {name: array.view(_RECORDS.get(name, array.dtype)) for name, array in stored.items()}

    @cached_property
    def splits(self) -> list[str]:
        return sorted(set(self._catalogue.splits))

    def select(self, split: str, train_split: str = "train", services: Sequence[str] | None = None) -> Array:
        """The numbers of a split's dialogues. With `services`, only those that use no other."""
        split, train_split = split_name(split), split_name(train_split)
        source = train_split if split in TENTHS else split
        if source not in self.splits:
            option = "--train-split (train_split=" if source == train_split else "--split (split="
            found = ", ".join("val (or dev)" if name == "dev" else name for name in self.splits)
            raise InputError(
                f"{self.name} has no {source!r} split here. It has: {found}. Choose with {option} in Python)."
            )
        part = split if split in TENTHS else None
        wanted = {self.service(name).name for name in services} if services else None
        catalogue = self._catalogue
        chosen = [
            number
            for number, id_ in enumerate(self.ids)
            if catalogue.splits[number] == source
            and (source != train_split or tenth(id_) == part)
            and (wanted is None or (catalogue.visited[number] and wanted.issuperset(catalogue.visited[number])))
        ]
        return np.array(chosen, np.int64)

    def visited(self, number: int) -> list[str]:
        """The services of a dialogue's goal."""
        return self._catalogue.visited[number]

    def obstacle(self, number: int) -> str:
        """Why a dialogue's goal cannot be played, or "" if it can."""
        return self._catalogue.obstacles[number]

    def goal(self, number: int) -> Goal:
        return msgspec.msgpack.decode(self._packed_goals[number], type=Goal)

    def dialogue(self, number: int) -> Dialogue:
        return Dialogue(self.goal(number), msgspec.msgpack.decode(self._packed_turns[number], type=list[Turn]))

    @cached_property
    def _packed_goals(self) -> list[msgspec.Raw]:
        return msgspec.msgpack.decode((self.folder / "goals.msgpack").read_bytes(), type=list[msgspec.Raw])

    @cached_property
    def _packed_turns(self) -> list[msgspec.Raw]:
        return msgspec.msgpack.decode((self.folder / "turns.msgpack").read_bytes(), type=list[msgspec.Raw])
