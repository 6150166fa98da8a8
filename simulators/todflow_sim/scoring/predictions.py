"""The field's prediction files: JSON from a dialogue's id to its system turns."""

import posixpath
from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias, TypeVar

import msgspec

from todflow_sim.errors import InputError
from todflow_sim.readers.source import Source
from todflow_sim.storage import decode, read_bytes

T = TypeVar("T")

State: TypeAlias = dict[str, dict[str, str]]
"""A belief state: domain, then slot, then value."""


class PredictedTurn(msgspec.Struct, omit_defaults=True):
    response: str
    """Delexicalised: "[value_name] is in the [value_area]"."""
    state: State | None = None
    active_domains: list[str] | None = None


Predictions: TypeAlias = dict[str, list[PredictedTurn]]


def read_predictions(path: str | Path) -> Predictions:
    return _decode(read_bytes(Path(path).expanduser()), str(path))


def read_prediction_archive(path: str | Path) -> dict[str, Predictions]:
    """The prediction files in a zip or a folder, each under its name without `.json`."""
    source = Source(Path(path).expanduser())
    files = source.find(r"(?!.*(_db|ListFile)\.).*\.json")  # a source brings along the corpus's files beside it
    if not files:
        raise InputError(f"{path} holds no .json files")
    shared = posixpath.commonpath([posixpath.dirname(file) for file in files])
    names = (posixpath.splitext(file.removeprefix(f"{shared}/"))[0] for file in files)
    return {name: _decode(source.read(file), f"{path}: {file}") for name, file in zip(names, files, strict=True)}


def by_dialogue_id(dialogues: Mapping[str, T], name: str) -> dict[str, T]:
    """The same dialogues, with ids in lower case and without `.json`."""
    renamed: dict[str, T] = {}
    for key, dialogue in dialogues.items():
        id_ = key.lower().removesuffix(".json")
        if id_ in renamed:
            raise InputError(f"{name}: dialogue {id_!r} appears twice")
        renamed[id_] = dialogue
    if not renamed:
        raise InputError(f"{name}: there are no dialogues")
    return renamed


def _decode(data: bytes, name: str) -> Predictions:
    predictions = {}
    # One dialogue at a time, because msgspec's errors do not say under which key they arose.
    for id_, turns in by_dialogue_id(decode(data, dict[str, object], name), name).items():
        try:
            predictions[id_] = msgspec.convert(turns, list[PredictedTurn])
        except msgspec.ValidationError as error:
            raise InputError(f"{name}: dialogue {id_!r}: {error}") from None
    return predictions
