"""The values that a service's slots take, their other spellings, and where an utterance mentions them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct
from rapidfuzz import fuzz, process

from todflow_sim.corpus import Corpus
from todflow_sim.dialogue import Row, Turn
from todflow_sim.language.text import TRUTH, Kind, Tokens, key, kind_of, literal
from todflow_sim.values import DONTCARE, UNKNOWN, magnitude

Pools = dict[str, list[str]]

_LONGEST_LITERAL = 5  # tokens, as in 2019 - 03 - 08
_OPPOSITES = {"true": "False", "false": "True", "yes": "no", "no": "yes"}


class Mention(NamedTuple):
    start: int
    end: int
    kind: str
    """A literal's kind, `text` for any other known value, or `new`."""
    values: Row
    """Its value as each of the slots that could take it. The slot of a count is ""."""


class Lexicon(Struct):
    """Of one service."""

    kinds: dict[str, Kind]
    entries: dict[str, Row]
    """From a key to its value as each slot."""
    lengths: dict[str, int]
    """From a token to the length of the longest key that starts with it."""
    late_hours: dict[str, list[int]]
    """For each time slot, the hours that its values have only after noon: dinner at 7 is at 19:00."""

    def resolve(self, phrase: str, rows: Sequence[Row] = ()) -> tuple[str, Row]:
        """The kind of value that a key spells, and its value as each slot that could take it."""
        values, kind = self.entries.get(phrase, {}), "text"
        if found := literal(phrase):
            kind, value = found
            slots = [slot for slot, own in self.kinds.items() if own == kind]
            values = dict.fromkeys([*slots, ""] if kind == "number" else slots, value) | values
            if kind == "time" and phrase[0] != "0" and kind_of(phrase) == "time":
                values |= self._times(phrase)
            if kind == "number":  # 3.7 is the row's 3.70
                cells = ((slot, row[slot]) for row in reversed(rows) for slot in slots if slot in row)
                values |= {slot: cell for slot, cell in cells if cell != value and magnitude(cell) == float(value)}
                values |= {slot: value for row in rows for slot in slots if row.get(slot) == value}
        elif values:
            kind = self.kinds[next(iter(values))]
        return kind, values

    def _times(self, clock: str) -> Row:
        hour, minute = map(int, clock.split(":"))
        return {slot: f"{hour + 12 * (hour in late):02}:{minute:02}" for slot, late in self.late_hours.items()}

    def nearest(self, phrase: str, slot: str) -> str:
        """The slot's value that a key misspells, or ""."""
        near = process.extract(phrase, self.entries.keys(), scorer=fuzz.ratio, score_cutoff=82)
        return next((self.entries[entry][slot] for entry, _, _ in near if slot in self.entries[entry]), "")

    def mentions(self, tokens: Tokens, rows: Sequence[Row] = ()) -> list[Mention]:
        """The longest known values, from left to right. A name or a code that runs past them is a new value."""
        found, at = list(self._known(tokens, rows)), 0
        size, open_slots = len(tokens.words), [slot for slot, kind in self.kinds.items() if kind != "flag"]
        while at < size:
            end = at
            while end < size and (tokens.marked(end) or (end > at and tokens.joins(end) and tokens.marked(end + 1))):
                end += 1
            if end > at:
                inside = [one for one in found if one.start < end and one.end > at]
                covered = sum(min(one.end, end) - max(one.start, at) for one in inside)
                if covered < end - at or (len(inside) > 1 and all(one.kind == "number" for one in inside)):
                    start, end = min([at, *(one.start for one in inside)]), max([end, *(one.end for one in inside)])
                    new = Mention(start, end, "new", dict.fromkeys(open_slots, tokens.said(start, end)))
                    found = [*(one for one in found if one not in inside), new]
            at = max(end, at + 1)
        return sorted(found, key=lambda one: one.start)

    def _known(self, tokens: Tokens, rows: Sequence[Row]) -> Iterator[Mention]:
        start, size = 0, len(tokens.words)
        while start < size:
            word = tokens.words[start]
            longest = max(self.lengths.get(word, 1), _LONGEST_LITERAL if word[0].isdigit() else 1)
            for end in range(min(size, start + longest), start, -1):
                kind, values = self.resolve(tokens.key(start, end), rows)
                if end == start + 1 and values.get("", "").isdigit() and 0 < int(values[""]) <= 12:
                    values = self._times(f"{values['']}:00") | values
                if values:
                    yield Mention(start, end, kind, values)
                    start = end - 1
                    break
            start += 1


def collect_pools(corpus: Corpus, turns: Iterable[Turn]) -> dict[str, Pools]:
    """Each slot's values in the table, the schema and the turns.

    The engine's pools will not do, since they draw on the goals of every split.
    """
    said: dict[tuple[str, str], list[str]] = defaultdict(list)
    for act in (act for turn in turns for act in turn.acts if act.slot):
        said[act.service, act.slot].append(act.value)
    pools: dict[str, Pools] = {}
    for service in corpus.services:
        rows, pools[service.name] = corpus.table(service.name), {}
        for slot in service.slots:
            listed = [*(row.get(slot.name, "") for row in rows), *slot.values]
            # A value that is logged once, and is not in the table, may well be a slip of the annotation.
            logged = (value for value, count in Counter(said[service.name, slot.name]).items() if count > 1)
            values = dict.fromkeys([*listed, *logged])
            pools[service.name][slot.name] = [value for value in values if value not in ("", DONTCARE, UNKNOWN)]
    return pools


def slot_kind(values: Sequence[str]) -> Kind:
    """The kind of most of the values."""
    kinds = Counter(map(kind_of, values[:200]))
    return kinds.most_common(1)[0][0] if kinds else "text"


def flags(pools: Pools) -> dict[str, Row]:
    """The slots that take a yes or a no, each with how it spells the two, by their lower case."""
    found = {}
    for slot, values in pools.items():
        if slot_kind(values) == "flag":
            own = {value.lower(): value for value in reversed(values) if value.lower() in TRUTH}
            found[slot] = {_OPPOSITES[value].lower(): _OPPOSITES[value] for value in own} | own
    return found


def build_lexicons(pools: dict[str, Pools], turns: Iterable[Turn]) -> dict[str, Lexicon]:
    meanings: dict[str, Counter[str]] = defaultdict(Counter)
    for (said, value), count in Counter((act.said, act.value) for turn in turns for act in turn.acts).items():
        if said and value not in ("", DONTCARE) and (phrase := key(said)) and not literal(phrase):
            meanings[phrase][value] += count
    aliases: dict[str, list[str]] = defaultdict(list)
    for phrase, values in meanings.items():
        aliases[values.most_common(1)[0][0]].append(phrase)
    columns = [set(values) for own in pools.values() for values in own.values() if 20 <= len(values) <= 1000]
    return {service: _lexicon(own, aliases, columns) for service, own in pools.items()}


def _lexicon(pools: Pools, aliases: dict[str, list[str]], columns: Sequence[set[str]]) -> Lexicon:
    kinds = {slot: slot_kind(values) for slot, values in pools.items()}
    entries: dict[str, Row] = defaultdict(dict)
    by_kind = {kind: [value for value in aliases if kind_of(value) == kind] for kind in ("time", "date")}
    for slot, values in pools.items():
        if kinds[slot] == "flag":
            continue
        # A slot that shares many values with another takes the rest too: a taxi goes to any hotel.
        own = set(values)
        akin = (column for column in columns if kinds[slot] == "text" and len(column & own) > 1 + 0.01 * len(column))
        values = [*values, *sorted(set().union(*akin) - own), *by_kind.get(kinds[slot], ())]
        keys = list(map(key, values))
        spellings = [*zip(keys, values, strict=True)]
        spellings += ((phrase[4:], value) for phrase, value in zip(keys, values, strict=True) if phrase[:4] == "the ")
        spellings += ((phrase, value) for value in values for phrase in aliases.get(value, ()))
        if len(own) <= 50:  # a category has a plural
            spellings += ((f"{phrase}s", value) for phrase, value in zip(keys, values, strict=True) if phrase.isalpha())
        for phrase, value in spellings:
            # A literal means what it spells, whatever an annotation made of it.
            if phrase and not (kinds[slot] != "text" and literal(phrase)):
                entries[phrase].setdefault(slot, value)
    lengths: dict[str, int] = {}
    for phrase in entries:
        first = phrase.partition(" ")[0]
        lengths[first] = max(lengths.get(first, 0), phrase.count(" ") + 1)
    hours = {
        slot: {int(value.partition(":")[0]) for value in values if kind_of(value) == "time"}
        for slot, values in pools.items()
        if kinds[slot] == "time"
    }
    late = {
        slot: [hour for hour in range(1, 12) if hour not in own and hour + 12 in own] for slot, own in hours.items()
    }
    return Lexicon(kinds, dict(entries), lengths, late)
