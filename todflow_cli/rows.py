"""A config's `rows`: named variations on its settings, which make the lines of a table."""

from typing import Any

from msgspec import Struct

from todflow_env.config import convert
from todflow_sim.errors import InputError


class _Table(Struct):
    rows: list[dict[str, Any]] = []


def expand_rows(settings: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The settings of each row, by its name. Without rows there is one, which has no name."""
    shared = {name: value for name, value in settings.items() if name != "rows"}
    expanded: dict[str, dict[str, Any]] = {}
    for row in convert({"rows": settings.get("rows", [])}, _Table).rows:
        name = row.pop("name", None)
        if not name or not isinstance(name, str) or name in expanded:
            raise InputError(f"each of `rows` needs a `name` of its own, and row {len(expanded) + 1} has {name!r}")
        expanded[name] = {key: value for key, value in (shared | row).items() if value != "null"}
    return expanded or {"": shared}
