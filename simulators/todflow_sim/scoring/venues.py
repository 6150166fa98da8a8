"""Which rows of MultiWOZ's tables match a state or a goal, by the protocol's own loose rules."""

import re
from collections.abc import Mapping

from rapidfuzz import fuzz

from todflow_sim.errors import InputError
from todflow_sim.readers.multiwoz.ontology import SERVICES, Speller, read_tables, slot_name
from todflow_sim.readers.source import Source
from todflow_sim.values import DONTCARE, UNKNOWN, normalise

OFFERED_BY = {"attraction": "name", "hotel": "name", "restaurant": "name", "train": "trainid"}
"""The domains in which an entity must be offered, and the placeholder class that offers one."""

# "none" is not here: the standard scorer takes it for a value, which no row has.
_OPEN = {"", "not mentioned", "do not care"}
_FUZZY = {"name", "food", "departure", "destination"}
_PARTIAL_RATIO = 90
_CLOCK = re.compile(r"(\d{1,2}?)(?:\s*[:.]?\s*(\d\d))?(?!\d)\s*(?:([ap])\.?\s?m\b)?")
_TIMES_OF_DAY = {"morning": 8, "afternoon": 13, "noon": 12, "midday": 12, "mid-day": 12, "lunch": 12}


class Venues:
    def __init__(self, source: Source) -> None:
        tables = read_tables(source)
        self._spell = Speller(tables)
        self._rows: dict[str, frozenset[int]] = {}
        self._columns: dict[tuple[str, str], dict[str, list[int]]] = {}
        self._matches: dict[tuple[str, str, str], frozenset[int]] = {}
        for domain in OFFERED_BY:
            if not tables[domain]:
                raise InputError(f"{source.path} has no {domain}_db.json, which Inform needs")
            self._rows[domain] = frozenset(range(len(tables[domain])))
            search = SERVICES[domain].intents[0]
            for slot in {*search.required, *search.optional, *search.offers}:
                column = self._columns[domain, slot] = {}
                for index, row in enumerate(tables[domain]):
                    column.setdefault(normalise(row.get(slot, UNKNOWN)), []).append(index)

    def matching(self, domain: str, constraints: Mapping[str, str]) -> frozenset[int]:
        """The numbers of the rows that meet the constraints. Slots that no search takes are ignored."""
        rows = self._rows[domain]
        for spelling, value in constraints.items():
            key = domain, spelling, value
            if key not in self._matches:
                self._matches[key] = self._meeting(domain, slot_name(domain, spelling) or "", value)
            rows &= self._matches[key]
        return rows

    def _meeting(self, domain: str, slot: str, value: str) -> frozenset[int]:
        column = self._columns.get((domain, slot))
        if column is None or normalise(value) in _OPEN or (respelled := self._spell(domain, slot, value)) == DONTCARE:
            return self._rows[domain]
        # The tables' spelling comes second, or "college" would narrow to one college where it should match them all.
        cells = _cells(slot, normalise(value), column) or _cells(slot, normalise(respelled), column)
        return frozenset(index for cell in (*cells, UNKNOWN) for index in column.get(cell, ()))


def _cells(slot: str, value: str, column: Mapping[str, object]) -> list[str]:
    if slot in ("leave_at", "arrive_by"):
        limit, sign = _minutes(value), 1 if slot == "leave_at" else -1
        return [cell for cell in column if sign * (_minutes(cell) - limit) >= 0]
    if slot in _FUZZY:
        return [cell for cell in column if fuzz.partial_ratio(cell, value, score_cutoff=_PARTIAL_RATIO)]
    return [value] if value in column else []


def _minutes(time: str) -> int:
    """Minutes after midnight in "17 : 15", "after 5:15pm" or "1715". What is no time counts as midnight."""
    if clock := _CLOCK.search(time):
        hour = int(clock[1]) % 12 + 12 * (clock[3] == "p") if clock[3] else int(clock[1])
        return 60 * hour + int(clock[2] or 0)
    return next((60 * hour for word, hour in _TIMES_OF_DAY.items() if word in time), 0)
