"""Mines templates from logged utterances, and keeps only those that say their acts and nothing else."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from todflow_sim.dialogue import Turn
from todflow_sim.language.text import NUMBERS, ngrams, tidy, words
from todflow_sim.language.wording import COPIED, Flags, Label, family, label

KEPT = 8  # templates for each group of acts
CUE_SHARE, CUE_COUNT = 0.7, 4  # a phrase is a cue for an act if this share of its uses, and this many, have the act
INTENT_CUE_SHARE = 0.9  # one intent may be most of a service's, and then any word is a weak cue for it
USUAL_SHARE, USUAL_COUNT = 0.02, 3  # of an act's utterances have a word that is usual for it
VALUE_SHARE = 0.3  # of a word's uses are inside values, if it is a value's word
PURITY = 0.9  # of a wording's uses have the same acts

HOLE = re.compile(r"\{\d+\}")
_NEGATIONS = {"no", "not", "t", "never", "without", "sorry", "unfortunately", "only"}
_CLAIMS = {*NUMBERS, "same", "also", "instead", "actually", "change", "cheapest", "first", "last", "earliest", "latest"}
_CLAIMS |= {"today", "tonight", "tomorrow", "morning", "afternoon", "evening", "pm", "direct", "free", "popular", "too"}
_TRIPS = {"oneway", "round", "roundtrip"}
_REFUSALS = {"negate", "negate_intent"}
_QUESTIONS = {"request", "req_more", "offer_intent", "confirm", "ask_selection", "request_alts", "inform_intent"}
# A failure's wording says what failed, and a reference's does not spell its value.
_UNMINED = {"notify_failure", "refer", "greet", "ask_selection"}


class Entry(Struct, array_like=True):
    speaker: str
    service: str
    """Empty if the templates suit any."""
    labels: tuple[Label, ...]
    """In sorted order. A template's `{0}` is the value of the first."""
    templates: list[str]


class _Sample(NamedTuple):
    service: str
    labels: tuple[Label, ...]
    template: str
    """Empty if some value could not be found in the utterance."""
    tokens: list[str]


def skeleton(template: str) -> list[str]:
    """A template's tokens, with `_` for each value."""
    return words(HOLE.sub(" _ ", template))


def mine(turns: Sequence[Turn], flags: Mapping[str, Flags]) -> list[Entry]:
    spoken = [turn for turn in turns if turn.text and len({act.service for act in turn.acts}) == 1]
    everywhere = Counter(words(" ".join(turn.text for turn in spoken)))
    inside = Counter(words(" ".join(act.said or act.value for turn in spoken for act in turn.acts if act.slot)))
    banned = {word for word, count in inside.items() if count > VALUE_SHARE * everywhere[word] and word.isalnum()}
    topics = {service: {stem := family(service).removesuffix("s"), f"{stem}s"} for service in flags}
    # A taxi's template must not leave from "the restaurant".
    foreign = {service: set().union(*topics.values()) - own | banned | _CLAIMS for service, own in topics.items()}
    entries: list[Entry] = []
    for speaker in ("user", "system"):
        samples = [_delexicalise(turn, flags) for turn in spoken if turn.speaker == speaker]
        entries += _Miner(samples, foreign).entries(speaker)
    return entries


def _delexicalise(turn: Turn, flags: Mapping[str, Flags]) -> _Sample:
    service, text = turn.acts[0].service, tidy(turn.text)
    pairs = sorted((label(act, flags[service]), tidy(act.said or act.value)) for act in turn.acts)
    labels = tuple(one for one, _ in pairs)
    usable = len(set(labels)) == len(labels) and not re.search(r"[{}\[\]_]", text)
    holes = []
    for index, (one, said) in enumerate(pairs):
        if one.value == COPIED:
            spans = list(_occurrences(said.lstrip("$£€"), text))
            usable &= len(spans) == 1
            holes += [(*span, index) for span in spans[:1]]
    limit = len(text)
    for start, end, index in sorted(holes, reverse=True):
        usable &= end <= limit
        text, limit = f"{text[:start]}{{{index}}}{text[end:]}", start
    return _Sample(service, labels, text if usable else "", skeleton(text))


def _occurrences(value: str, text: str) -> Iterator[tuple[int, int]]:
    value, lower, start = value.lower(), text.lower(), -1
    while value and len(lower) == len(text) and (start := lower.find(value, start + 1)) >= 0:
        end = start + len(value)
        if not text[start - 1 : start].isalnum() and not text[end : end + 1].isalnum():
            yield start, end


class _Cues:
    """Which phrases go with which labels."""

    def __init__(self, samples: Iterable[tuple[list[str], Iterable[Label]]]) -> None:
        uses: Counter[str] = Counter()
        together: dict[Label, Counter[str]] = defaultdict(Counter)
        for tokens, labels in samples:
            phrases = {"", *ngrams(tokens)}
            uses.update(phrases)
            for one in set(labels):
                together[one].update(phrases)
        self._implied: dict[str, list[Label]] = defaultdict(list)
        self.usual: dict[Label, set[str]] = {}
        for one, counts in together.items():
            floor = max(USUAL_COUNT, USUAL_SHARE * counts[""])
            self.usual[one] = {phrase for phrase, count in counts.items() if count >= floor}
            share = INTENT_CUE_SHARE if one.type == "inform_intent" else CUE_SHARE
            for phrase, count in counts.items():
                if count >= CUE_COUNT and count >= share * uses[phrase]:
                    self._implied[phrase].append(one)

    def implied(self, tokens: list[str]) -> set[Label]:
        return {one for phrase in ngrams(tokens) for one in self._implied.get(phrase, ())}


class _Miner:
    def __init__(self, samples: Sequence[_Sample], banned: Mapping[str, set[str]]) -> None:
        self.samples, self.banned = samples, banned
        scopes: dict[str, list[_Sample]] = defaultdict(list)
        self.readings: dict[tuple[str, ...], Counter[tuple[Label, ...]]] = defaultdict(Counter)
        for sample in samples:
            scopes[sample.service].append(sample)
            self.readings[self._wording(sample)][sample.labels] += 1
        self.cues = {name: _Cues((one.tokens, one.labels) for one in own) for name, own in scopes.items()}
        self.topics = _Cues((one.tokens, [Label(family(one.service))]) for one in samples if _opens(one.labels))

    def entries(self, speaker: str) -> Iterator[Entry]:
        found: dict[tuple[str, tuple[Label, ...]], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for sample in self.samples:
            if sample.template and _plain(sample, self.banned[sample.service]) and self._faithful(sample):
                general = all(one == Label(one.type) and one.type != "notify_success" for one in sample.labels)
                text = sample.template[0].upper() + sample.template[1:]
                found["" if general else sample.service, sample.labels][text].append(sample.service)
        for (service, labels), uses in found.items():
            # A wording suits every service if unrelated ones have used it.
            kept = [text for text, services in uses.items() if service or len(set(map(family, services))) >= 3]
            if kept := sorted(kept, key=lambda text: (-len(uses[text]), len(text)))[:KEPT]:
                yield Entry(speaker, service, labels, kept)

    @staticmethod
    def _wording(sample: _Sample) -> tuple[str, ...]:
        tokens = tuple(token for token in sample.tokens if token.isalnum() or token == "_")
        return (sample.service, *tokens) if any(one.slot or one.value for one in sample.labels) else ("", *tokens)

    def _faithful(self, sample: _Sample) -> bool:
        cues, readings = self.cues[sample.service], self.readings[self._wording(sample)]
        usual = [cues.usual[one] for one in sample.labels]
        return (
            readings[sample.labels] >= PURITY * readings.total()
            and all(any(token in own for own in usual) for token in sample.tokens)
            and cues.implied(sample.tokens) == set(sample.labels)
            and (not _opens(sample.labels) or self.topics.implied(sample.tokens) == {Label(family(sample.service))})
        )


def _opens(labels: Iterable[Label]) -> bool:
    return any(one.type == "inform_intent" for one in labels)


def _plain(sample: _Sample, banned: set[str]) -> bool:
    """Whether a template is short and whole, and has no name, number, negation or question of its own."""
    kinds, tokens, bare = {one.type for one in sample.labels}, sample.tokens, HOLE.sub("_", sample.template)
    return (
        bare[-1] in ".?!"
        and 1 < len(tokens) <= 7 + 5 * len(sample.labels)
        and sum(token in ".?!" for token in tokens) <= len(kinds)
        and kinds.isdisjoint(_UNMINED)
        and all(one.value == COPIED or one.type == "request" or not one.slot for one in sample.labels)
        and banned.isdisjoint(tokens)
        and (_TRIPS.isdisjoint(tokens) or "inform_intent" in kinds)
        and ("_" not in tokens or sum(token.isalpha() and token != "please" for token in tokens) > 1)
        and not re.search(r"\d|_\W*_|[^.?!] (?!I\b)[A-Z]", bare)
        and (_NEGATIONS.isdisjoint(tokens) or not kinds.isdisjoint(_REFUSALS))
        and ("?" not in tokens or not kinds.isdisjoint(_QUESTIONS))
    )
