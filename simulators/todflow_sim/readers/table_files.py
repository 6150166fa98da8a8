"""Reads a service's table from CSV, JSON or SQLite."""

import csv
import io
import math
import re
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

from todflow_sim.database import quote
from todflow_sim.dialogue import Row
from todflow_sim.errors import InputError, unknown
from todflow_sim.schema import Service
from todflow_sim.storage import read, read_text
from todflow_sim.values import DONTCARE, magnitude, normalise

MAX_ROWS = 2_000_000
SUFFIXES = (".csv", ".tsv", ".json", ".sqlite", ".sqlite3", ".db")
_HEADER_LINES = 20  # how far down a header is looked for, below titles and notes
_CONTROLS = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f]")

Cell = str | int | float | bool | None


def read_table(path: Path, service: Service) -> list[Row]:
    """The rows of a table, in the columns that are the service's slots. Other columns are ignored."""
    if path.suffix.lower() == ".json":
        records = read(path, list[dict[str, Cell]])
        _check_length(path, len(records))
        header = list(dict.fromkeys(column for record in records for column in record))
        return _rows(path, service, header, ([record.get(column) for column in header] for record in records))
    if path.suffix.lower() in (".csv", ".tsv"):
        try:
            text = read_text(path)
            if text.count("\n") + text.count("\r") > MAX_ROWS:  # only then is it worth a pass of its own
                _check_length(path, sum(map(any, _csv_lines(text, service))) - 1)
            lines = _csv_lines(text, service)
            return _rows(path, service, next(lines, []), lines)
        except csv.Error as error:
            raise InputError(f"{path}: {error}") from None
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: a table is one of {', '.join(SUFFIXES)}. Save a spreadsheet as CSV.")
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            table = quote(_sqlite_table(connection, path, service))
            _check_length(path, *connection.execute(f"SELECT count(*) FROM {table}").fetchone())
            cursor = connection.execute(f"SELECT * FROM {table}")
            return _rows(path, service, [column[0] for column in cursor.description], cursor)
    except sqlite3.Error as error:
        raise InputError(f"{path}: {error}") from None


def _check_length(path: Path, n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise InputError(f"{path} has {n_rows:,} rows, and the limit is {MAX_ROWS:,}")


def column_key(name: str) -> str:
    """`Price Range` heads the column of `price_range`."""
    return re.sub(r"[\W_]+", "_", normalise(name)).strip("_")


def _sqlite_table(connection: sqlite3.Connection, path: Path, service: Service) -> str:
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'"
    tables = {column_key(name): name for (name,) in connection.execute(query)}
    if len(tables) != 1 and column_key(service.name) not in tables:
        raise unknown(f"table in {path}", service.name, tables.values())
    return str(tables.get(column_key(service.name)) or next(iter(tables.values())))


def _csv_lines(text: str, service: Service) -> Iterator[list[str]]:
    """The lines from the header on. The header, and with it the delimiter, is whichever names the most slots."""
    slots = {column_key(slot) for slot in service.slot_names}

    def lines(delimiter: str, strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)

    candidates = (
        (len(slots & set(map(column_key, line))), -start, delimiter)
        for delimiter in ",;\t|"
        for start, line in enumerate(islice(lines(delimiter), _HEADER_LINES))
    )
    _, start, delimiter = max(candidates, key=lambda candidate: candidate[:2], default=(0, 0, ","))
    return islice(lines(delimiter, strict=True), -start, None)


def _rows(path: Path, service: Service, header: Sequence[str], lines: Iterable[Sequence[Cell]]) -> list[Row]:
    slots = {column_key(slot): slot for slot in service.slot_names}
    columns = [(index, slots[column_key(name)]) for index, name in enumerate(header) if column_key(name) in slots]
    names = [slot for _, slot in columns]
    if len(set(names)) < len(names):
        raise InputError(f"{path} has two columns for {max(names, key=names.count)!r}")
    for intent in service.intents:
        for slot in () if intent.transactional else (*intent.inputs, *intent.offers):
            if slot not in names and (slot in intent.offers or service.slot(slot).match != "any"):
                raise InputError(
                    f"{path} has no column {slot!r}, which {intent.name} needs. It has: {', '.join(header)}"
                )
    rows = []
    for number, line in enumerate(lines, start=1):
        if any(line[len(header) :]):
            raise InputError(f"{path}: row {number} has {len(line)} cells under a header of {len(header)}")
        cells = ((slot, line[index]) for index, slot in columns if index < len(line) and line[index] is not None)
        if row := {slot: value for slot, cell in cells if (value := _text(cell))}:
            _check_offerable(path, service, row, number)
            rows.append(row)
    if not rows:
        raise InputError(f"{path} has no rows")
    _check_order(path, service, rows)
    return rows


def _text(cell: Cell) -> str:
    whole = int(cell) if isinstance(cell, float) and cell.is_integer() else cell
    return " ".join(_CONTROLS.sub(" ", unicodedata.normalize("NFC", str(whole))).split())


def _check_offerable(path: Path, service: Service, row: Row, number: int) -> None:
    """A row that no search could present is most likely a note or a total."""
    lacking = [[slot for slot in one.offers if slot not in row] for one in service.intents if not one.transactional]
    if lacking and all(lacking):
        raise InputError(
            f"{path}: row {number} has no {lacking[0][0]!r}, so it cannot be offered. Fill it in or remove it."
        )


def _check_order(path: Path, service: Service, rows: list[Row]) -> None:
    for slot in (slot for slot in service.slots if slot.match in ("at_least", "at_most")):
        for value in dict.fromkeys(row.get(slot.name, DONTCARE) for row in rows):
            if value != DONTCARE and math.isnan(magnitude(value)):
                raise InputError(
                    f"{path}: {slot.name} is compared by order, and {value!r} is not a number such as 12.5, "
                    "a time such as 09:30 or a date such as 2025-03-01"
                )
