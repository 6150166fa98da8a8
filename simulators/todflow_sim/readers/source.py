"""A corpus's files, in a folder or a zip."""

import re
import zipfile
import zlib
from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache, partial
from pathlib import Path, PurePath, PurePosixPath
from typing import TypeVar

from todflow_sim.errors import InputError
from todflow_sim.storage import MIB, check_size, decode, digest, read_bytes

T = TypeVar("T")

MAX_ARCHIVE_BYTES = 16_384 * MIB  # unpacked
_SUFFIXES = (".json", ".txt", ".zip")


class Source:
    """The files of a folder or a zip, by name. Zips within a folder are read as part of it.

    A single file brings along the tables and split lists that lie beside it.
    """

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"no such file or folder: {path}")
        self.path = path
        found = sorted(path.rglob("*")) if path.is_dir() else [path, *_companions(path.parent)]
        self._paths = [file for file in found if _is_data(file) and file.is_file()]
        self._readers = {name: reader for file in self._paths for name, reader in self._members(file)}

    def find(self, pattern: str) -> list[str]:
        """The files whose base name matches a regular expression, in any letter case."""
        return sorted(name for name in self._readers if re.fullmatch(pattern, PurePosixPath(name).name, re.IGNORECASE))

    def read(self, name: str) -> bytes:
        try:
            return self._readers[name]()
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
            raise InputError(f"cannot read {name} in {self.path}: {error}") from None

    def decode(self, name: str, kind: type[T]) -> T:
        return decode(self.read(name), kind, f"{self.path}: {name}")

    def digest(self) -> str:
        stamps = tuple((stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in map(Path.stat, self._paths))
        return _digest(tuple((self._name(file), file.resolve()) for file in self._paths), stamps)

    def _name(self, file: Path) -> str:
        if self.path.is_dir():
            return file.relative_to(self.path).as_posix()
        return "" if file == self.path else file.name

    def _members(self, file: Path) -> Iterator[tuple[str, Callable[[], bytes]]]:
        if file.suffix.lower() != ".zip":
            yield self._name(file) or file.name, partial(read_bytes, file)
            return
        try:
            with zipfile.ZipFile(file) as archive:
                members = [member for member in archive.infolist() if _is_data(PurePosixPath(member.filename))]
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise InputError(f"{file} is not a zip file, or is cut short") from None
        check_size(f"{file}, unpacked,", sum(member.file_size for member in members), MAX_ARCHIVE_BYTES)
        for member in members:
            check_size(f"{file}: {member.filename}, unpacked,", member.file_size)
            name = (PurePosixPath(self._name(file)).parent / member.filename).as_posix()
            yield name, partial(_read_member, file, member.filename)


@lru_cache(maxsize=8)
def _digest(files: tuple[tuple[str, Path], ...], stamps: Hashable) -> str:
    """Every environment asks for this, so the files are read again only once their `stamps` change."""
    return digest(part for name, file in files for part in (name, read_bytes(file)))


def _is_data(file: PurePath) -> bool:
    """Hidden files are the twins that macOS adds to an archive, or writes that were cut short."""
    return file.suffix.lower() in _SUFFIXES and not file.name.startswith(".")


def _companions(folder: Path) -> list[Path]:
    return sorted(file for pattern in ("*_db.json", "db/*_db.json", "*ListFile.*") for file in folder.glob(pattern))


def _read_member(file: Path, name: str) -> bytes:
    with zipfile.ZipFile(file) as archive:
        return archive.read(name)
