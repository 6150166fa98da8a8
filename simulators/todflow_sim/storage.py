"""Atomic writes, typed reads, and a cache that processes can share."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import charset_normalizer
import msgspec
import yaml
from filelock import FileLock
from platformdirs import user_cache_path

from todflow_sim.errors import InputError

T = TypeVar("T")

MIB = 1 << 20
MAX_FILE_BYTES = 2048 * MIB  # MultiWOZ's largest file is under a fifth of this
MAX_YAML_BYTES = 4 * MIB
MAX_YAML_VALUES = 1_000_000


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


class _Loader(yaml.BaseLoader):
    """PyYAML lets the last of two equal keys win, and lets a few aliases stand for billions of values."""

    def construct_document(self, node: yaml.Node) -> Any:
        nodes = [node]
        for one in nodes:
            if isinstance(one, yaml.MappingNode):
                firsts: dict[str, yaml.Node] = {}
                for key, value in one.value:
                    if isinstance(key, yaml.ScalarNode) and firsts.setdefault(key.value, key) is not key:
                        raise yaml.YAMLError(f"line {key.start_mark.line + 1} gives `{key.value}` a second time")
                    nodes += key, value
            elif isinstance(one, yaml.SequenceNode):
                nodes += one.value
            if len(nodes) > MAX_YAML_VALUES:
                raise yaml.YAMLError(f"its aliases come to more than {MAX_YAML_VALUES:,} values")
        return super().construct_document(node)

    def construct_scalar(self, node: Any) -> str:
        """Joins the escaped halves of a character, as JSON writes them."""
        return str(super().construct_scalar(node)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _is_yaml(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def decode(data: bytes, kind: type[T], name: str) -> T:
    """Parses and checks JSON, or YAML if `name` ends so. An error names the file and the field."""
    content = text(data, name)
    try:
        if _is_yaml(name):
            # Every scalar stays text until its field says otherwise, or `no` would be False and `18:30` be 1110.
            return msgspec.convert(yaml.load(content, _Loader) or {}, kind, strict=False)
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, yaml.YAMLError) as error:
        raise InputError(f"{name}: {error}".replace('"<unicode string>", ', "")) from None
    except RecursionError:
        raise InputError(f"{name} is nested too deeply") from None


def check_size(name: object, n_bytes: int, limit: int = MAX_FILE_BYTES) -> None:
    if n_bytes > limit:
        raise InputError(f"{name} has {n_bytes / MIB:,.0f} MiB, and the limit is {limit // MIB:,}")


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        check_size(path, path.stat().st_size, limit)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_text(path: Path) -> str:
    return text(read_bytes(path), str(path))


def read(path: Path, kind: type[T], limit: int = MAX_FILE_BYTES) -> T:
    return decode(read_bytes(path, MAX_YAML_BYTES if _is_yaml(path.name) else limit), kind, str(path))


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
