"""Writes episodes to a file, and reads them back."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from todflow_env import VERSION
from todflow_sim.corpus import Corpus
from todflow_sim.dialogue import Dialogue, Goal, Turn
from todflow_sim.errors import InputError
from todflow_sim.readers.logged_goals import Tables, goal_from_log
from todflow_sim.readers.sgd import read_logs
from todflow_sim.readers.sgd_format import RawDialogue
from todflow_sim.readers.sgd_writer import write_dialogue
from todflow_sim.storage import atomic, decode, read, read_text

FORMAT_VERSION = 1


class _Line(msgspec.Struct):
    version: int
    goal: Goal
    turns: list[Turn]
    result: dict[str, Any] = {}


def check_export_path(path: Path) -> None:
    if path.suffix.lower() not in (".jsonl", ".json"):
        raise InputError(f"{path}: episodes are exported to .jsonl, or to .json in SGD's format")
    if path.exists():
        raise InputError(f"{path} already exists")


def export_episodes(path: str | Path, episodes: Sequence[Mapping[str, Any]], corpus: Corpus) -> None:
    """Writes the rows of an evaluation with `record=True`: as JSON Lines, or for `.json` in SGD's format.

    JSON Lines keeps the goal and the verdict. SGD's format has room for neither.
    """
    check_export_path(path := Path(path))
    with atomic(path) as scratch, scratch.open("wb") as file:
        if path.suffix.lower() == ".json":
            dialogues = (episode["dialogue"] for episode in episodes)
            services = {service.name: service for service in corpus.services}
            raw = [write_dialogue(f"{one.id}-{number}", one.turns, services) for number, one in enumerate(dialogues)]
            file.write(msgspec.json.encode(raw))
            return
        origin = {"env_version": VERSION, "corpus": corpus.name, "data_hash": corpus.digest}
        for episode in episodes:
            result = {name: value for name, value in episode.items() if name not in ("dialogue", "transcript")}
            line = _Line(FORMAT_VERSION, episode["dialogue"].goal, episode["dialogue"].turns, result | origin)
            file.write(msgspec.json.encode(line) + b"\n")


def read_episodes(path: str | Path, corpus: Corpus) -> list[Dialogue]:
    """The dialogues of an export. In SGD's format, each goal is recovered from its turns."""
    path = Path(path)
    if path.suffix.lower() == ".json":
        services = {service.name: service for service in corpus.services}
        tables = Tables({name: corpus.table(name) for name in services}, grows=False)
        logs = read_logs(read(path, list[RawDialogue]), services, str(path))
        return [Dialogue(goal_from_log(id_, turns, services, tables), turns) for id_, turns in logs.items()]
    numbered = enumerate(read_text(path).encode().splitlines(), start=1)
    lines = [decode(line, _Line, f"{path}, line {number}") for number, line in numbered if line.strip()]
    if newest := max((line.version for line in lines if line.version > FORMAT_VERSION), default=0):
        raise InputError(f"{path} is of version {newest}; this release reads {FORMAT_VERSION}")
    return [Dialogue(line.goal, line.turns) for line in lines]
