"""Reads text that consists wholly of the phrasebook's templates, with any values in them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from todflow_sim.dialogue import Act
from todflow_sim.language.context import Context
from todflow_sim.language.lexicon import Lexicon
from todflow_sim.language.mining import HOLE, skeleton
from todflow_sim.language.phrasebook import Phrasebook
from todflow_sim.language.text import STOPS, Tokens, tidy, words
from todflow_sim.language.wording import COPIED, TOPIC, Label

MAX_VALUE, MAX_NEW_VALUE = 100, 10  # tokens

# An unknown value with one of these is more likely a value and then some more of the sentence.
_JOINTS = {*STOPS, *words(", ; and but or is are it its that which with for at on in to from not please i you")}

Spans = tuple[tuple[int, int], ...]


class _Phrase(NamedTuple):
    service: str
    labels: tuple[Label, ...]
    holes: tuple[int, ...]
    """The label for each value, in the order of the sentence."""
    explicit: bool
    """It names its slot, so whatever stands in the hole is that slot's value."""


class _Trie:
    def __init__(self) -> None:
        self.next: dict[str, _Trie] = defaultdict(_Trie)
        self.phrases: list[_Phrase] = []

    @classmethod
    def of(cls, phrases: Iterable[tuple[str, str, tuple[Label, ...], bool]]) -> "_Trie":
        root = cls()
        for service, template, labels, explicit in phrases:
            node = root
            for token in skeleton(tidy(template)):
                node = node.next[token]
            holes = tuple(int(hole[1:-1]) for hole in HOLE.findall(template))
            node.phrases.append(_Phrase(service, labels, holes, explicit))
        return root

    def matches(self, tokens: list[str], at: int, spans: Spans = ()) -> Iterator[tuple[_Phrase, Spans, int]]:
        """The phrases that start at a token, each with the spans of its values and its end."""
        yield from ((phrase, spans, at) for phrase in self.phrases)
        if at < len(tokens) and tokens[at] != "_" and tokens[at] in self.next:
            yield from self.next[tokens[at]].matches(tokens, at + 1, spans)
        if hole := self.next.get("_"):
            for end in range(at + 1, min(len(tokens), at + MAX_VALUE)):
                if tokens[end] in hole.next:
                    yield from hole.matches(tokens, end, (*spans, (at, end)))


class Parser:
    def __init__(self, phrasebook: Phrasebook, lexicon: Callable[[str], Lexicon]) -> None:
        self.phrasebook, self.lexicon = phrasebook, lexicon
        self._trie = cache(self._build_trie)

    def _build_trie(self, speaker: str, service: str) -> _Trie:
        return _Trie.of((service, *phrase) for phrase in self.phrasebook.phrases(speaker, service))

    @cached_property
    def _openings(self) -> _Trie:
        return _Trie.of(self.phrasebook.openings())

    def parse(self, tokens: Tokens, speaker: str, context: Context) -> list[Act] | None:
        """The reading with the fewest unknown values, changes of service and sentences, if there is any."""
        size = len(tokens.words)
        # For each position, the cheapest reading up to it that leaves each service active.
        best: list[dict[str, tuple[float, list[Act]]]] = [{} for _ in range(size + 1)]
        best[0][context.service] = 0, []
        for at in range(size):
            for active, (cost, acts) in best[at].items():
                for phrase, spans, end in self._matches(tokens, at, speaker, active, context):
                    if (read := self._fill(phrase, spans, tokens, speaker, context)) is not None:
                        total = cost + read[0] + 0.1 + (phrase.service != active)
                        if phrase.service not in best[end] or total < best[end][phrase.service][0]:
                            best[end][phrase.service] = total, acts + read[1]
        return min(best[size].values(), key=lambda reading: reading[0])[1] if best[size] else None

    def _matches(
        self, tokens: Tokens, at: int, speaker: str, active: str, context: Context
    ) -> Iterator[tuple[_Phrase, Spans, int]]:
        if active:
            yield from self._trie(speaker, active).matches(tokens.words, at)
        if speaker == "user":
            for match in self._openings.matches(tokens.words, at):
                if match[0].service != active and (not context.services or match[0].service in context.services):
                    yield match

    def _fill(
        self, phrase: _Phrase, spans: Spans, tokens: Tokens, speaker: str, context: Context
    ) -> tuple[float, list[Act]] | None:
        lexicon, cost, values = self.lexicon(phrase.service), 0.0, {}
        for index, (start, end) in zip(phrase.holes, spans, strict=True):
            slot, said = phrase.labels[index].slot, tokens.said(start, end)
            in_play = (row[slot] for row in context.rows if row.get(slot, "").lower() == said.lower())
            known = next(in_play, None) or lexicon.resolve(tokens.key(start, end), context.rows)[1].get(slot)
            if not known:
                if not self._could_be_new(phrase, slot, tokens, start, end, speaker):
                    return None
                cost += 2 + 0.1 * (end - start) - phrase.explicit
            values[index] = known or said
        return cost, [
            Act(_answering(kind, context), slot, values[index] if value == COPIED else value, phrase.service)
            for index, (kind, slot, value) in enumerate(phrase.labels)
            if kind not in (TOPIC, "")
        ]

    def _could_be_new(self, phrase: _Phrase, slot: str, tokens: Tokens, start: int, end: int, speaker: str) -> bool:
        """Whether some tokens that spell no known value are a value all the same."""
        span, inner, lexicon = range(start, end), tokens.words[start:end], self.lexicon(phrase.service)
        plain = [tokens.words[at] for at in span if not (tokens.marked(at) or tokens.joins(at))]
        if len(span) > MAX_NEW_VALUE or not _JOINTS.isdisjoint(plain):
            return False
        if not plain:
            return True
        if speaker == "user" and any(slot in lexicon.resolve(word)[1] for word in inner):  # "around 19:00"
            return False
        return phrase.explicit or (tokens.words[end] == slot and self.phrasebook.vocabulary.isdisjoint(inner))


def _answering(kind: str, context: Context) -> str:
    """A yes or a no is about an offered intent, if that is all there is to answer."""
    asked = {act.type for act in context.acts} & {"offer_intent", "confirm", "req_more", "notify_failure"}
    return f"{kind}_intent" if kind in ("affirm", "negate") and asked == {"offer_intent"} else kind
