"""MultiWOZ's seven services, their tables, and the many spellings of their slots and values."""

import re
import zlib
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from rapidfuzz import fuzz, process

from todflow_sim.dialogue import Row
from todflow_sim.readers.source import Source
from todflow_sim.schema import Intent, Match, Service, Slot
from todflow_sim.values import DONTCARE, UNKNOWN, normalise

_ORDERED: dict[str, Match] = {"leave_at": "at_least", "arrive_by": "at_most"}
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_COUNTS = tuple(str(count) for count in range(1, 9))
_VALUES = {"day": _DAYS, "people": _COUNTS, "stay": _COUNTS}


def _service(name: str, slots: str, *intents: Intent) -> Service:
    made = (
        Slot(slot, values=_VALUES.get(slot, ()), match=_ORDERED.get(slot, "equal"), reference=slot == "ref")
        for slot in slots.split()
    )
    return Service(name, tuple(made), intents, confirms=False)


def _find(name: str, offer: str, optional: str, required: str = "") -> Intent:
    return Intent(f"find_{name}", required=tuple(required.split()), optional=tuple(optional.split()), offers=(offer,))


def _book(name: str, required: str, optional: str = "") -> Intent:
    return Intent(
        f"book_{name}", transactional=True, required=tuple(required.split()), optional=tuple(optional.split())
    )


SERVICES = {
    service.name: service
    for service in (
        _service(
            "attraction",
            "name type area entrance_fee price_range open_hours address phone postcode",
            _find("attraction", "name", "name type area"),
        ),
        _service("hospital", "department address phone postcode", _find("hospital", "department", "department")),
        _service(
            "hotel",
            "name type area price_range stars parking internet day stay people address phone postcode ref",
            _find("hotel", "name", "name type area price_range stars parking internet"),
            _book("hotel", "name day stay people"),
        ),
        _service("police", "name address phone postcode", _find("police", "name", "")),
        _service(
            "restaurant",
            "name food area price_range day time people address phone postcode ref",
            _find("restaurant", "name", "name food area price_range"),
            _book("restaurant", "name day time people"),
        ),
        _service(
            "taxi",
            "departure destination leave_at arrive_by car phone",
            _book("taxi", "departure destination", "leave_at arrive_by"),
        ),
        _service(
            "train",
            "train_id departure destination day leave_at arrive_by people duration price ref",
            _find("train", "train_id", "leave_at arrive_by", required="departure destination day"),
            _book("train", "train_id people"),
        ),
    )
}

# Keys are lower case, without spaces or a leading "book".
_SLOT_SPELLINGS = {
    "addr": "address", "post": "postcode", "reference": "ref", "fee": "entrance_fee", "entrancefee": "entrance_fee",
    "open": "open_hours", "openhours": "open_hours", "pricerange": "price_range", "price": "price_range",
    "depart": "departure", "dest": "destination", "leave": "leave_at", "leaveat": "leave_at", "arrive": "arrive_by",
    "arriveby": "arrive_by", "trainid": "train_id", "cartype": "car",
}  # fmt: skip
_OWN_SPELLINGS = {
    "train": {"id": "train_id", "ticket": "price", "price": "price", "time": "duration"},
    "taxi": {"type": "car"},
}
_INDIFFERENT = {"dontcare", "dont care", "don't care", "do n't care", "do nt care", "any"}
_ABSENT = {"", "none", "not mentioned", "?"}
_PLACES = ("attraction", "hotel", "restaurant")

_CAR_COLOURS = ("black", "white", "red", "yellow", "blue", "grey")
_CAR_MAKES = ("toyota", "skoda", "bmw", "honda", "ford", "audi", "lexus", "volvo", "volkswagen", "tesla")
_HOSPITAL = {"address": "hills rd, cambridge", "postcode": "cb20qq"}  # Cambridge's own table leaves these out


def slot_name(domain: str, spelling: str) -> str | None:
    """The slot that a goal, a state, an act or a table calls `spelling`, if the service has it."""
    key = spelling.lower().removeprefix(f"{domain}-").replace(" ", "").removeprefix("book")
    name = _OWN_SPELLINGS.get(domain, {}).get(key) or _SLOT_SPELLINGS.get(key, key)
    return name if name in SERVICES[domain].slot_names else None


def read_tables(source: Source) -> dict[str, list[Row]]:
    # Taxis are made on request, so any car serves any journey.
    cars = (" ".join(car) for car in product(_CAR_COLOURS, _CAR_MAKES))
    tables = {"taxi": [{"car": car, "phone": f"07{zlib.crc32(car.encode()) % 10**9:09}"} for car in cars]}
    for domain in (name for name in SERVICES if name != "taxi"):
        files = source.find(rf"{domain}_db\.json")
        raw = source.decode(files[0], list[dict[str, Any]]) if files else []
        tables[domain] = [_read_row(domain, row) for row in raw]
    return tables


def _read_row(domain: str, raw: Mapping[str, Any]) -> Row:
    row = dict(_HOSPITAL) if domain == "hospital" else {}
    for column, cell in raw.items():
        if isinstance(cell, str) and column != "id" and (slot := slot_name(domain, column)):
            row[slot] = UNKNOWN if cell == "?" else cell
    if domain == "train" and row["arrive_by"] < row["leave_at"]:
        # It arrives the next day: 25:07 must not pass for a train that gets in before the morning.
        row["arrive_by"] = f"{int(row['arrive_by'][:2]) + 24}{row['arrive_by'][2:]}"
    return row


class Speller:
    """Maps annotators' spellings of a value to the tables' own."""

    def __init__(self, tables: Mapping[str, Sequence[Row]]) -> None:
        self.tables = tables
        self._columns: dict[tuple[str, str], dict[str, str]] = {}
        for domain, rows in tables.items():
            for row in rows:
                for slot, cell in row.items():
                    self._columns.setdefault((domain, slot), {})[_squeeze(cell)] = cell
        places = {key: name for domain in _PLACES for key, name in self._columns.get((domain, "name"), {}).items()}
        self._columns["taxi", "departure"] = self._columns["taxi", "destination"] = places
        self._spelled: dict[tuple[str, str, str], str] = {}

    def __call__(self, domain: str, slot: str, value: str) -> str:
        """The tables' spelling if they have one near enough, or "" if the annotation says nothing."""
        if (domain, slot, value) not in self._spelled:
            self._spelled[domain, slot, value] = self._spell(domain, slot, normalise(value.split("|")[0]))
        return self._spelled[domain, slot, value]

    def _spell(self, domain: str, slot: str, value: str) -> str:
        if value in _ABSENT:
            return ""
        if value in _INDIFFERENT:
            return DONTCARE
        if slot in ("parking", "internet"):
            return "no" if value == "no" else "yes"
        column, key = self._columns.get((domain, slot), {}), _squeeze(value)
        if key in column or any(letter.isdigit() for letter in key):
            return column.get(key, value)
        # Names are often cut short, but a food or a type that is part of another is a different one.
        scorer = fuzz.WRatio if slot in ("name", "departure", "destination") and len(key) > 4 else fuzz.ratio
        nearest = process.extractOne(key, list(column), scorer=scorer, score_cutoff=88)
        return column[nearest[0]] if nearest else value


def same_answer(said: str, cell: str) -> bool:
    """Whether an annotated span, often a fragment such as "east of town", gives a cell's value."""
    said, cell = _squeeze(said), _squeeze(cell)
    return fuzz.partial_ratio(said, cell) >= (100 if any(letter.isdigit() for letter in said) else 85)


def _squeeze(value: str) -> str:
    return re.sub(r"^the |[^\w:]", "", normalise(value))
