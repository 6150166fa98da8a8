"""From a response to its template, and back."""

import re
from collections.abc import Iterable, Sequence

from todflow_agents.dlgnet.blocks import DialogueAct
from todflow_sim.dialogue import Act, Row
from todflow_sim.language.text import NUMBERS, TRUTH, tidy
from todflow_sim.language.wording import COPIED, Label, templates
from todflow_sim.schema import Service
from todflow_sim.values import DONTCARE, UNKNOWN

COUNT = "count"
PLACEHOLDER = re.compile(r"\[([^\[\]]+)\]")

_IN_WORDS = {number: word for word, number in NUMBERS.items()}
_SENTENCE_START = re.compile(r"(?:^|(?<=[.?!] ))[a-z]|\bi\b")


def copied(value: str) -> bool:
    """Whether a value is spoken as it is. The others are conveyed by the wording."""
    return value not in ("", DONTCARE, UNKNOWN) and value.lower() not in TRUTH


def spoken_values(acts: Iterable[DialogueAct]) -> Row:
    return {act.slot or COUNT: act.value for act in acts if copied(act.value) and act.action != "offer_intent"}


def delexicalise(text: str, acts: Sequence[Act], known: Row, service: str) -> str:
    """Puts `[slot]` for the acts' values, and for any other of the `known` ones that is unmistakable."""
    text = tidy(text)
    spellings = [
        (spelling, act.slot or COUNT)
        for act in sorted(acts, key=lambda act: -len(act.said or act.value))
        if copied(act.value) and act.type != "offer_intent"
        for spelling in dict.fromkeys((act.said, act.value, _IN_WORDS.get(act.value, "")))
    ]
    spellings += ((value, slot) for slot, value in known.items() if copied(value) and value[2:] and value != service)
    lower, spans = text.lower() if len(text.lower()) == len(text) else text, list[tuple[int, int, str]]()
    for spelling, slot in spellings:
        wanted = tidy(spelling).lower()
        start = lower.find(wanted) if wanted else -1
        while start >= 0:
            end = start + len(wanted)
            end += lower[end : end + 1] == "s"
            whole = not (lower[start - 1 : start].isalnum() or lower[end : end + 1].isalnum())
            if whole and all(end <= first or start >= last for first, last, _ in spans):
                spans.append((start, end, slot))
                break
            start = lower.find(wanted, start + 1)
    for start, end, slot in sorted(spans, reverse=True):
        text = f"{text[:start]}[{slot}]{text[end:]}"
    return text


def completed(template: str, acts: Sequence[DialogueAct], service: Service) -> str:
    """The template, with the schema's sentence for each value that the acts give and it leaves out."""
    said = set(PLACEHOLDER.findall(template))
    owed = (act for act in acts if act.slot and act.slot not in said and copied(act.value))
    sentences = (
        templates("system", Label(act.action, act.slot, COPIED), service, {})[0].format(f"[{act.slot}]") for act in owed
    )
    return " ".join([template, *sentences]).strip()


def fill(template: str, values: Row) -> str:
    """The response. A model with a lower-case vocabulary gets its capitals here."""
    cased = _SENTENCE_START.sub(lambda letter: letter[0].upper(), template)
    return PLACEHOLDER.sub(lambda placeholder: values.get(placeholder[1], placeholder[0]), cased)
