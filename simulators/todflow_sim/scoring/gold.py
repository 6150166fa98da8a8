"""What the scorer needs of MultiWOZ 2.1: goals, states, bookings and delexicalised responses."""

import re
from importlib.metadata import version
from pathlib import Path

import msgspec
from msgspec import Struct

from todflow_sim.dialogue import Row
from todflow_sim.errors import unknown
from todflow_sim.readers import multiwoz
from todflow_sim.readers.multiwoz.ontology import SERVICES
from todflow_sim.readers.multiwoz.release21 import DomainGoal, RawDialogue, RawTurn, annotated_turns, read_dialogues
from todflow_sim.readers.source import Source
from todflow_sim.scoring.predictions import State, by_dialogue_id
from todflow_sim.scoring.responses import bleu_form, normalise_placeholders, placeholder_classes
from todflow_sim.splits import split_name
from todflow_sim.storage import cached, code_digest, digest
from todflow_sim.values import DONTCARE

_COUNTED = {"phone", "address", "postcode", "trainid", "reference"}
_NO_CONSTRAINT = {"not mentioned", "none", DONTCARE}
_CLITIC = re.compile(r" (?=(?:n't|'(?:s|d|m|ll|re|ve))\b)")


class Target(Struct, gc=False):
    """One domain of a goal."""

    constraints: Row
    wanted: set[str]
    """The placeholder classes that Success looks for."""


class GoldTurn(Struct, gc=False):
    response: str
    bleu_form: str
    state: State
    booked: list[str]
    """The domains booked so far."""


class GoldDialogue(Struct, gc=False):
    goal: dict[str, Target]
    turns: list[GoldTurn]


def load_gold(source: Source, split: str) -> dict[str, GoldDialogue]:
    """A split's dialogues by id. They are read once, and then come from the cache."""

    def build(folder: Path) -> None:
        (folder / "gold.json").write_bytes(msgspec.json.encode(_read_split(source, split)))

    code = (code_digest(Path(module).parent) for module in (__file__, multiwoz.__file__))
    key = digest([source.digest(), split_name(split), version("sacremoses"), *code])
    return msgspec.json.decode((cached("scoring", key, build) / "gold.json").read_bytes(), type=dict[str, GoldDialogue])


def _read_split(source: Source, split: str) -> dict[str, GoldDialogue]:
    splits, dialogues = set(), {}
    for name, id_, raw in read_dialogues(source):
        splits.add(name)
        if name == split_name(split):
            dialogues[id_] = _read_dialogue(raw)
    if not dialogues:
        raise unknown("split", split, sorted(splits))
    return by_dialogue_id(dialogues, str(source.path))


def _read_dialogue(raw: RawDialogue) -> GoldDialogue:
    goals: dict[str, DomainGoal] = {domain: getattr(raw.goal, domain) for domain in SERVICES}
    turns = []
    for annotated, system in zip(annotated_turns(raw), raw.log[1::2], strict=True):
        response = _delexicalise(system)
        state = {
            domain: filled
            for domain, slots in annotated.state.items()
            if (filled := {slot: value for slot, value in slots.items() if value not in _NO_CONSTRAINT})
        }
        booked = [domain for domain, bookings in (annotated.booked or {}).items() if bookings]
        turns.append(GoldTurn(response, bleu_form(response), state, booked))
    targets = {domain: _target(domain, goal) for domain, goal in goals.items() if goal.info or goal.reqt or goal.book}
    return GoldDialogue(targets, turns)


def _target(domain: str, goal: DomainGoal) -> Target:
    wanted = placeholder_classes(" ".join(f"[{slot}]" for slot in goal.reqt)) & _COUNTED
    if goal.book:
        wanted = {"reference"} if domain == "train" else wanted | {"reference"}
    return Target(goal.info, wanted)


def _delexicalise(turn: RawTurn) -> str:
    words = [word.span() for word in re.finditer(r"\S+", turn.text)]
    spans = [
        (*place, slot)
        for _, slot, value, first, last in turn.span_info
        if value.strip() not in ("", DONTCARE) and (place := _locate(turn.text, words, value, first, last))
    ]
    pieces, done = [], 0
    for start, end, slot in sorted(spans):
        if start >= done:  # of two spans that overlap, the first stands
            pieces += [turn.text[done:start], f"[{slot}]"]
            done = end
    text = " ".join("".join([*pieces, turn.text[done:]]).split())
    # ConvLab's files write "do n't". Moses would not join that, so no system's "don't" could match it.
    return normalise_placeholders(_CLITIC.sub("", text))


def _locate(text: str, words: list[tuple[int, int]], value: str, first: int, last: int) -> tuple[int, int] | None:
    """Where a span lies in the text.

    Spans count tokens, which are the words of ConvLab's text but not of Cambridge's. So the value is looked for
    near its position, and the position alone serves only where the text says it otherwise ("two" for 2).
    """
    if not words:
        return None
    indexed = (words[first][0], words[last][1]) if 0 <= first <= last < len(words) else None
    if indexed and text[slice(*indexed)].lower() == value.lower():
        return indexed
    expected = words[max(0, min(first, len(words) - 1))][0]
    pattern = r"(?<!\w)" + r"\s*".join(map(re.escape, value.split())) + r"(?:e?s)?(?!\w)"
    found = (match.span() for match in re.finditer(pattern, text, re.IGNORECASE))
    return min(found, key=lambda span: abs(span[0] - expected), default=indexed)
