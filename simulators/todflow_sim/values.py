"""Slot values: when two spellings are the same value, how values are ordered, and their integer ids."""

import math
import re
import unicodedata
from collections.abc import Iterable
from datetime import date

DONTCARE = "dontcare"
UNKNOWN = "unknown"

# Ids that every vocabulary starts with. A cell without a value holds NO_VALUE_ID.
NO_VALUE_ID, DONTCARE_ID, UNKNOWN_ID = 0, 1, 2

_TIME = re.compile(r"(\d{1,2}):(\d\d)(?::00)?(?: ?([ap])\.?m\.?)?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def normalise(value: str) -> str:
    """The form in which values are compared: without regard to case or spacing, and with times as HH:MM."""
    text = " ".join(unicodedata.normalize("NFC", value).casefold().split())
    if time := _TIME.fullmatch(text):
        hour = int(time[1]) % 12 + 12 * (time[3] == "p") if time[3] else int(time[1])
        return f"{hour:02}:{time[2]}"
    return text


def magnitude(value: str) -> float:
    """Where a time, an ISO date or a number stands in order; NaN for anything else."""
    text = normalise(value)
    if time := _TIME.fullmatch(text):
        return int(time[1]) * 60 + int(time[2])
    try:
        return date.fromisoformat(text).toordinal() if _DATE.fullmatch(text) else float(text)
    except ValueError:
        return math.nan


class Vocabulary:
    """Gives each value an id, and keeps the spelling in which it was first seen."""

    def __init__(self, spellings: Iterable[str] = ("", DONTCARE, UNKNOWN)) -> None:
        self.spellings = list(spellings)
        self._ids: dict[str, int] = {}

    def add(self, value: str) -> int:
        if (known := self._ids.get(value)) is not None:
            return known
        if not self._ids:  # filled on first use, since array agents never look a value up
            self._ids = {normalise(spelling): index for index, spelling in enumerate(self.spellings)}
        index = self._ids[value] = self._ids.setdefault(normalise(value), len(self.spellings))
        if index == len(self.spellings):
            self.spellings.append(value)
        return index

    def __getitem__(self, index: int) -> str:
        return self.spellings[index]

    def __len__(self) -> int:
        return len(self.spellings)
