"""The services' tables, in SQLite."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from todflow_sim.dialogue import INTENT_COLUMN, Row
from todflow_sim.schema import Service
from todflow_sim.values import DONTCARE, magnitude, normalise

_COMPARISONS = {
    "equal": "{} = ?",
    "at_least": "magnitude({}) >= magnitude(?)",
    "at_most": "magnitude({}) <= magnitude(?)",
}


def quote(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


class Database:
    """One table a service and one column a slot. A row's id is its position in its table.

    Each value is stored in one spelling, so that SQL's plain equality is the equality of `normalise`.
    """

    def __init__(self, services: Iterable[Service], connection: sqlite3.Connection) -> None:
        self.services = {service.name: service for service in services}
        self.connection = connection
        connection.create_function("magnitude", 1, lambda cell: cell and magnitude(cell), deterministic=True)

    @classmethod
    def build(cls, services: Sequence[Service], tables: Mapping[str, Sequence[Row]]) -> "Database":
        connection = sqlite3.connect(":memory:")
        by_key: dict[str, str] = {}
        cells = dict.fromkeys(cell for rows in tables.values() for row in rows for cell in row.values())
        spellings = {cell: by_key.setdefault(normalise(cell), cell) for cell in cells}
        connection.execute("CREATE TABLE _spellings (key TEXT PRIMARY KEY, spelling TEXT) WITHOUT ROWID")
        connection.executemany("INSERT INTO _spellings VALUES (?, ?)", by_key.items())
        for service in services:
            table, columns = quote(service.name), service.slot_names
            definitions = ", ".join(f"{quote(column)} TEXT" for column in (INTENT_COLUMN, *columns))
            connection.execute(f"CREATE TABLE {table} ({definitions})")
            connection.executemany(
                f"INSERT INTO {table} VALUES (?{', ?' * len(columns)})",
                (
                    [row.get(INTENT_COLUMN), *(spellings.get(row.get(column, "")) for column in columns)]
                    for row in tables.get(service.name, ())
                ),
            )
            for column in {slot for intent in service.intents if not intent.transactional for slot in intent.inputs}:
                connection.execute(f"CREATE INDEX {quote(f'{service.name}/{column}')} ON {table} ({quote(column)})")
        connection.execute("ANALYZE")
        connection.commit()
        return cls(services, connection)

    @classmethod
    def open(cls, services: Iterable[Service], path: Path) -> "Database":
        return cls(services, sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, check_same_thread=False))

    def save(self, path: Path) -> None:
        self.connection.execute("VACUUM INTO ?", (str(path),))

    def rows(self, service: str) -> list[Row]:
        """A whole table, without its empty cells."""
        cursor = self.connection.execute(f"SELECT * FROM {quote(service)} ORDER BY _rowid_")
        columns = [description[0] for description in cursor.description]
        return [{column: cell for column, cell in zip(columns, row, strict=True) if cell} for row in cursor]

    def search(self, service: str, intent: str, constraints: Mapping[str, str], limit: int = -1) -> list[int]:
        """The ids of the rows that serve `intent` and meet the constraints."""
        conditions, arguments = [f"coalesce({INTENT_COLUMN}, ?) = ?"], [intent, intent]
        for name, value in constraints.items():
            match = self.services[service].slot(name).match
            if match != "any" and value != DONTCARE:
                conditions.append(_COMPARISONS[match].format(quote(name)))
                arguments.append(self._spelling(value))
        query = f"SELECT _rowid_ - 1 FROM {quote(service)} WHERE {' AND '.join(conditions)} LIMIT ?"
        return sorted(row_id for (row_id,) in self.connection.execute(query, (*arguments, limit)))

    def _spelling(self, value: str) -> str:
        found = self.connection.execute("SELECT spelling FROM _spellings WHERE key = ?", (normalise(value),)).fetchone()
        return found[0] if found else value
