"""Atomic writes, typed reads, and a cache that processes can share."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TypeVar

import charset_normalizer
import msgspec
import yaml
from filelock import FileLock
from platformdirs import user_cache_path

from todflow_sim.errors import InputError

T = TypeVar("T")


def cache_root() -> Path:
    return Path(os.environ.get("TODFLOW_CACHE") or user_cache_path("todflow"))


def digest(parts: Iterable[bytes | str]) -> str:
    state = hashlib.sha256()
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        state.update(len(data).to_bytes(8, "little"))
        state.update(data)
    return state.hexdigest()[:16]


@cache
def code_digest(folder: Path) -> str:
    """Identifies the modules of a package, so that nothing they cached outlives a change to them."""
    return digest(path.read_bytes() for path in sorted(folder.glob("*.py")))


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a scratch path, which replaces `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n")


def text(data: bytes, name: str) -> str:
    """The text of a file, in whichever of the usual encodings it was saved."""
    match = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if match is None:
        raise InputError(f"{name} is not a text file")
    return str(match)


def decode(data: bytes, kind: type[T], name: str) -> T:
    """Parses and checks JSON, or YAML if `name` ends so. An error names the file and the field."""
    content = text(data, name)
    try:
        if name.lower().endswith((".yaml", ".yml")):
            # Every scalar stays text until its field says otherwise, or `no` would be False and `18:30` be 1110.
            return msgspec.convert(yaml.load(content, yaml.BaseLoader) or {}, kind, strict=False)
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{name}: {error}") from None


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_text(path: Path) -> str:
    return text(read_bytes(path), str(path))


def read(path: Path, kind: type[T]) -> T:
    return decode(read_bytes(path), kind, str(path))


def cached(kind: str, key: str, build: Callable[[Path], None]) -> Path:
    """The cache's folder for `key`. If it is missing, `build` fills a scratch folder that then takes its name."""
    folder = cache_root() / kind / key
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f"{key}.lock")):
            if not folder.exists():
                scratch = folder.with_name(f"{key}.partial")
                shutil.rmtree(scratch, ignore_errors=True)
                scratch.mkdir()
                build(scratch)
                scratch.rename(folder)
    return folder
