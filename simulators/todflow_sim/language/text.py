"""Tokens, and the values that have a form of their own: times, dates and numbers."""

import re
import unicodedata
from typing import Literal

Kind = Literal["text", "time", "date", "number", "flag"]

TRUTH = {"true": True, "yes": True, "false": False, "no": False}
_COUNTING = "zero one two three four five six seven eight nine ten eleven twelve"
NUMBERS = {word: str(number) for number, word in enumerate(_COUNTING.split())}
STOPS = frozenset(".?!")

_TOKEN = re.compile(r"\d+(?:[:.,]\d+)+|\d+(?=[ap]\.?m\b)|\w+|\S", re.IGNORECASE)
_LOOSE = re.compile(r" (?=n't\b|'(?:s|m|d|ll|re|ve)\b|[.,?!](?: |$))")
_CLOCK = re.compile(r"(\d\d?)(?::(\d\d))?(?: ([ap])(?:m| \. m(?: \.)?))?")
_FORMS: dict[Kind, re.Pattern[str]] = {
    "time": re.compile(r"\d\d?:\d\d"),
    "date": re.compile(r"\d{4}-\d\d-\d\d"),
    "number": re.compile(r"(?:0|[1-9]\d{0,6})(?:\.\d+)?"),
}


def tidy(text: str) -> str:
    """One spacing and one apostrophe, without the gaps that a tokeniser left: MultiWOZ writes "do n't ."."""
    return _LOOSE.sub("", " ".join(unicodedata.normalize("NFC", text).replace("\u2019", "'").split()))


def words(text: str) -> list[str]:
    return _TOKEN.findall(text.lower())


def key(value: str) -> str:
    """The form in which a value is looked up."""
    return " ".join(words(tidy(value)))


class Tokens:
    """An utterance in lower-case tokens, which remember how they were written."""

    def __init__(self, text: str) -> None:
        self.text = tidy(text)
        self._matches = list(_TOKEN.finditer(self.text))
        self.words = [match[0].lower() for match in self._matches]

    def said(self, start: int, end: int) -> str:
        return self.text[self._matches[start].start() : self._matches[end - 1].end()]

    def key(self, start: int, end: int) -> str:
        return " ".join(self.words[start:end])

    def marked(self, at: int) -> bool:
        """Whether a token looks like part of a name or a code: it has a digit, or a capital within a sentence."""
        written = self._matches[at][0]
        if written.isalpha():
            return written[0].isupper() and written != "I" and at > 0 and self.words[at - 1] not in STOPS
        return len(written) > 1 or written.isdigit()

    def joins(self, at: int) -> bool:
        """Whether a token is punctuation inside a word, like the hyphens of a phone number."""
        return 0 < at < len(self.words) - 1 and not self.words[at].isalnum() and " " not in self.said(at - 1, at + 2)


def kind_of(value: str) -> Kind:
    if value.lower() in TRUTH:
        return "flag"
    return next((kind for kind, form in _FORMS.items() if form.fullmatch(value)), "text")


def literal(phrase: str) -> tuple[Kind, str] | None:
    """The time, date or number that a key spells."""
    if phrase in NUMBERS:
        return "number", NUMBERS[phrase]
    if not phrase[0].isdigit():
        return ("time", "12:00") if phrase in ("noon", "midday") else None
    if (clock := _CLOCK.fullmatch(phrase)) and (clock[2] or clock[3]):
        hour = int(clock[1]) % 12 + 12 * (clock[3] == "p") if clock[3] else int(clock[1])
        return "time", f"{hour:02}:{clock[2] or '00'}"
    value = phrase.replace(" - ", "-").replace(",", "")
    return None if (kind := kind_of(value)) == "text" else (kind, value)


def ngrams(tokens: list[str]) -> list[str]:
    """The words and the pairs of words."""
    return tokens + [f"{first} {second}" for first, second in zip(["^", *tokens], [*tokens, "$"], strict=True)]
