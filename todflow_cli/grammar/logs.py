"""The grammar of the commands that work on logged dialogues."""

from typing import Any


def add_commands(commands: Any) -> None:
    pass
