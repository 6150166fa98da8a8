"""Printing. Results go to standard output, and progress to standard error. Nothing printed is read as markup."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\n\t"}


def inert(value: object) -> str:
    """As text that a terminal shows and does not obey."""
    return str(value).translate(_CONTROLS)


def say(*values: object, sep: str = " ", end: str = "\n") -> None:
    print(*map(inert, values), sep=sep, end=end)


def console(stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = 200
    return made


def print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value), indent=2).decode())


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, name in enumerate(header):
        table.add_column(inert(name), justify="right" if position else "left", overflow="fold")
    for row in rows:
        table.add_row(
            *("-" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else inert(cell) for cell in row)
        )
    console().print(table)


def progress_bar() -> Progress:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    errors = console(stderr=True)
    return Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal)


def print_results(results: Sequence[Mapping[str, Any]]) -> None:
    """Evaluations side by side, with their failures by cause."""
    first = results[0]
    say(f"{first['corpus']}, {first['split']}: {first['goals']} goals, noise {first['noise']}, user {first['user']}")
    for cause, count in first["unplayable"].items():
        say(f"{count} cannot be played: {cause}")
    print_table(
        ["agent", "mask", "episodes", "success", "95% interval", "return", "turns", "needless", "violations"],
        (
            [
                *(result[name] for name in ("agent", "mask", "episodes", "success")),
                "{:.3f} to {:.3f}".format(*result["success_interval"]),
                *(result[name] for name in ("return", "turns", "needless", "violations")),
            ]
            for result in results
        ),
    )
    if causes := sorted({cause for result in results for cause in result["failures"]}):
        say()
        rows = ([cause, *(result["failures"].get(cause, 0) for result in results)] for cause in causes)
        print_table(["failures", *(result["agent"] for result in results)], rows)
