"""Templates made from the schema alone. There is one for every act, and no two acts share one."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from todflow_sim.acts import N_SYSTEM_SLOT_ACTS, N_USER_SLOT_ACTS, SYSTEM_ACTS, USER_ACTS
from todflow_sim.dialogue import Act, Row
from todflow_sim.errors import unknown
from todflow_sim.language.text import TRUTH
from todflow_sim.schema import Service
from todflow_sim.values import DONTCARE, UNKNOWN

COPIED = "{}"
TOPIC = "topic"
"""Not an act: the words with which a user turns to another service without naming an intent."""


class Label(NamedTuple):
    """An act as a template sees it."""

    type: str
    slot: str = ""
    value: str = ""
    """`COPIED` if the value is copied into the sentence. Otherwise the value that the wording itself conveys."""


Flags = Mapping[str, Row]

VALUED = {"user": ("inform", "refer"), "system": ("inform", "confirm", "offer")}
SLOTLESS = {
    "user": USER_ACTS[N_USER_SLOT_ACTS:],
    "system": tuple(act for act in SYSTEM_ACTS[N_SYSTEM_SLOT_ACTS:] if act not in ("search", "book")),
}

# <slot>, <intent> and <service> are names in words. <is>, <be> and their negations are a flag's predicate.
_USER = {
    "inform": "The <slot> should be {0}.|I would like {0} for the <slot>.|For the <slot>, make it {0}.",
    "inform yes": "It should <be>.|I want it to <be>.",
    "inform no": "It should not <be>.|I do not want it to <be>.",
    "inform dontcare": "I don't mind about the <slot>.|The <slot> does not matter.",
    "inform unknown": "I do not know the <slot>.",
    "refer": "The <slot> is the same as before, {0}.|Use {0} again for the <slot>.",
    "refer yes": "As before, it should <be>.",
    "refer no": "As before, it should not <be>.",
    "refer dontcare": "As before, the <slot> does not matter.",
    "refer unknown": "As before, I do not know the <slot>.",
    "request": "What is the <slot>?|Can you tell me the <slot>?|Could I have the <slot>, please?",
    "request flag": "Can you tell me whether it <is>?|I would like to know if it <is>.",
    "select value": "I choose the one whose <slot> is {0}.",
    "inform_intent": "I want to <intent>.|I would like to <intent>.|Can you help me <intent>?",
    "affirm_intent": "Yes, please go ahead and do that.|Yes, I would like to do that.",
    "negate_intent": "No, not at the moment.|No, I do not want to do that now.",
    "affirm": "Yes, that is correct.|Yes, that's right.",
    "negate": "No.",
    "select": "That one suits me.|I like that one.",
    "request_alts": "Is there another one?|What other options are there?",
    "thank_you": "Thank you.|Thanks.",
    "goodbye": "Goodbye.|That is all, goodbye.",
    TOPIC: "Now about the <service>.",
    "": "Hmm.",
}
_SYSTEM = {
    "inform": "The <slot> is {0}.|Its <slot> is {0}.",
    "inform yes": "It <is>.",
    "inform no": "It <is not>.",
    "inform dontcare": "The <slot> can be anything.",
    "inform unknown": "I do not know the <slot>.",
    "offer": "I have one whose <slot> is {0}.|I can offer {0} as the <slot>.",
    "offer more": "For that one, the <slot> is {0}.",
    "offer yes": "I have one that <is>.",
    "offer no": "I have one that <is not>.",
    "offer dontcare": "I have one with any <slot>.",
    "offer unknown": "I have one whose <slot> I do not know.",
    "confirm": "Please confirm that the <slot> is {0}.|You want {0} for the <slot>, correct?",
    "confirm more": "And the <slot> is {0}, correct?",
    "confirm yes": "Please confirm that it should <be>.",
    "confirm no": "Please confirm that it should not <be>.",
    "confirm dontcare": "Please confirm that the <slot> does not matter.",
    "confirm unknown": "Please confirm that the <slot> is not known.",
    "request": "What <slot> would you like?|What should the <slot> be?",
    "request flag": "Should it <be>?|Do you want it to <be>?",
    "inform_count value": "The number of matches is {0}.|My search found {0} in all.",
    "inform_count": "I have the results of the search.",
    "offer_intent": "Would you like to <intent>?|Do you want to <intent>?",
    "offer_intent any": "Shall I go ahead with it?",
    "notify_success": "That has gone through.|It is all arranged.",
    "notify_failure": "Sorry, I had no luck with that.|I am sorry, that is not available.",
    "req_more": "Is there anything else I can help with?|Do you need anything else?",
    "goodbye": "Goodbye.|Goodbye, and take care.",
    "ask_selection": "Which one do you prefer?",
    "greet": "Hello.",
    "welcome": "You are welcome.",
    "": "One moment.",
}
_WORDINGS = {"user": _USER, "system": _SYSTEM}
_NOUNS = {
    "ref": "reference number", "phone": "phone number", "people": "number of people", "stay": "number of nights",
    "stars": "number of stars", "leave at": "departure time", "arrive by": "arrival time", "where to": "destination",
    "departs": "departure time", "closes": "closing time", "directed by": "director",
}  # fmt: skip
_VERBS = ("serves", "offers", "arrives", "allows", "accepts", "includes")


def label(act: Act, flags: Flags) -> Label:
    kind, slot, value = act.type, act.slot, act.value
    if kind in ("inform_intent", "offer_intent"):
        return Label(kind, "", value)
    if kind == "request":
        return Label(kind, slot)
    if kind == "inform_count" or (kind == "select" and slot):
        return Label(kind, slot, COPIED) if value else Label(kind)
    if kind not in ("inform", "refer", "confirm", "offer"):
        return Label(kind)
    if value in ("", DONTCARE, UNKNOWN):
        return Label(kind, slot, value or UNKNOWN)
    return Label(kind, slot, flags[slot].get(value.lower(), COPIED) if slot in flags else COPIED)


def labels(speaker: str, service: Service, flags: Flags) -> Iterator[Label]:
    """All that a speaker can say about a service."""
    for slot in service.slot_names:
        yield Label("request", slot)
        for value in (COPIED, DONTCARE, UNKNOWN, *flags.get(slot, {}).values()):
            yield from (Label(kind, slot, value) for kind in VALUED[speaker])
        if speaker == "user":
            yield Label("select", slot, COPIED)
    about_intent = "inform_intent" if speaker == "user" else "offer_intent"
    yield from (Label(about_intent, "", intent) for intent in service.intent_names)
    yield from (Label(kind) for kind in SLOTLESS[speaker] if kind != "inform_intent")
    yield Label(TOPIC) if speaker == "user" else Label("inform_count", "", COPIED)


def in_words(name: str) -> str:
    """`FindEvents`, `check_in_date` or `Hotels_1` as words, fit to stand in a format string."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[_{}<>|]", " ", name).lower().split()) or "value"


def family(service: str) -> str:
    """SGD numbers its look-alike services."""
    return in_words(re.sub(r"_\d+$", "", service))


def noun(slot: str, service: Service | None) -> str:
    name = in_words(slot)
    taken = service is not None and _NOUNS.get(name, "") in map(in_words, service.slot_names)
    return name if taken else _NOUNS.get(name, name)


def predicate(slot: str) -> tuple[str, str, str]:
    """What a flag says of a thing: "have wifi", "has wifi", "does not have wifi"."""
    name = in_words(slot)
    first, _, rest = name.partition(" ")
    if first in _VERBS and rest:
        return f"{first[:-1]} {rest}", name, f"does not {first[:-1]} {rest}"
    if first in ("is", "good") or (not rest and name.endswith(("ed", "able", "ible"))):
        name = name.removeprefix("is ")
        return f"be {name}", f"is {name}", f"is not {name}"
    name = name.removeprefix("has ")
    return f"have {name}", f"has {name}", f"does not have {name}"


def purpose(intent: str, service: Service | None) -> str:
    """An intent as a verb phrase, which names the service where the intent's own name does not."""
    verb, _, thing = in_words(intent).partition(" ")
    article = "" if not thing or thing.endswith("s") or " " in thing else "an " if thing[0] in "aeiou" else "a "
    phrase = f"{verb} {article}{thing}".strip()
    if service is None:
        return phrase
    description = service.intent(intent).description.strip().rstrip(".")
    if description and sum(other.description == service.intent(intent).description for other in service.intents) == 1:
        return re.sub(r"[{}]", "", description[0].lower() + description[1:])
    return phrase if family(service.name)[:4] in phrase else f"{phrase} ({family(service.name)})"


def templates(speaker: str, said: Label, service: Service | None, flags: Flags, more: bool = False) -> list[str]:
    """The wordings of one act. With `more`, those for going on from an act of its type."""
    kind, slot, value = said
    wordings, case = _WORDINGS[speaker], ""
    if kind not in wordings:
        raise unknown(f"{speaker} act", kind, {*VALUED[speaker], "request", *SLOTLESS[speaker]})
    if kind in VALUED[speaker] and value != COPIED:
        case = value if value in (DONTCARE, UNKNOWN) else "yes" if TRUTH[value.lower()] else "no"
    elif value == COPIED:
        case = "more" if more else "value"
        case = case if f"{kind} {case}" in wordings else "value"
    elif kind == "request" and slot in flags:
        case = "flag"
    elif kind == "offer_intent" and not value:
        case = "any"
    names = dict(zip(("be", "is", "is not"), predicate(slot), strict=True))
    names |= {"slot": noun(slot, service), "service": family(service.name) if service else ""}
    if kind.endswith("_intent") and value:
        names["intent"] = purpose(value, service)
    chosen = wordings.get(f"{kind} {case}", wordings[kind]).split("|")
    return [re.sub(r"<([a-z ]+)>", lambda name: names.get(name[1], "do something"), one) for one in chosen]
