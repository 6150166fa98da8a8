"""Invents utterances from a schema, as a person might type them, so that the NLU needs no logs."""

import random
import re
from collections.abc import Iterator
from typing import Literal

from todflow_sim.dialogue import Act, Turn
from todflow_sim.language.context import Context
from todflow_sim.language.lexicon import Pools, slot_kind
from todflow_sim.language.phrasebook import Phrasebook
from todflow_sim.language.text import TRUTH
from todflow_sim.language.wording import family, in_words, noun, predicate, purpose
from todflow_sim.schema import Service
from todflow_sim.values import DONTCARE

Speaker = Literal["user", "system"]

_YES = "yes|yes please|yeah|yep|sure|ok|okay|sounds good|please do|go ahead|perfect"
_NO = "no|nope|nah|no thanks|not really"
# {v} is the value, {s} the slot, {i} the intent and {t} a word for the service.
_CASUAL = {
    "user": {
        "affirm": f"{_YES}|correct|that's right|right|exactly",
        "negate": f"{_NO}|that's wrong|no|no|no",
        "affirm_intent": f"{_YES}|yes, book it|let's do it",
        "negate_intent": f"{_NO}|not now|not yet|maybe later",
        "select": "sounds good|great|ok|that works|i'll take it|perfect|that one|fine|yes|that's good",
        "request_alts": "another one|anything else?|something else|any others?|what else is there?|a different one"
        "|next|show me another|other options?",
        "thank_you": "thanks|thank you|thanks a lot|cheers|thx|thank you very much",
        "goodbye": "bye|goodbye|that's all|see you|bye bye|that is all i need|i'm done",
        "inform_intent": "{i}|i want to {i}|i'd like to {i}|can you {i}|please {i}|hi, i need to {i}",
        "search": "i need a {t}|i'm looking for a {t}|find me a {t}|any {t}|is there a {t}|show me a {t}|i want a {t}",
        "book": "book it|can you book it|i'd like to book|reserve it|make a reservation|book a {t}|i want to book that",
        "inform": "{v}|{v}|{v} please|make it {v}|{s} {v}|the {s} is {v}|how about {v}|i want {v}|actually {v}",
        "inform text": "something {v}|in {v}|on {v}|a {v} one|{v} {s}|somewhere {v}|at {v}|for {v}"
        "|any {v}s?|are there any {v}s nearby?|{v} places",
        "inform time": "at {v}|around {v}|for {v}|after {v}",
        "inform date": "on {v}|for {v}",
        "inform number": "{v} {s}|for {v} {s}|with {v} {s}",
        "inform yes": "with {s}|with a {s}|it must have {s}|i need {s}|that has a {s}",
        "inform no": "without {s}|without a {s}|with no {s}|i don't want {s}",
        "inform dontcare": "any {s}|any {s} is fine|i don't care about the {s}|{s} doesn't matter",
        "request": "what's the {s}?|{s}?|what is their {s}?|can i get the {s}?|tell me the {s}|and the {s}?",
        "request flag": "does it have {s}?|is there a {s}?|do they have a {s}?",
    },
    "system": {
        "inform": "the {s} is {v}|their {s} is {v}|{s}: {v}|its {s} is {v}|your {s} is {v}|it has a {s} of {v}",
        "inform yes": "yes, it has {s}|it has a {s}|there is a {s}",
        "inform no": "no, it has no {s}|it doesn't have a {s}|there is no {s}",
        "offer": "how about {v}?|i found {v}|i recommend {v}|there is {v}|i suggest {v}|{v} is a good choice",
        "offer more": "in {v}|at {v}|a {v}|which is in {v}|with {s} {v}",
        "confirm": "please confirm: {v}|to confirm, {v}|just to check, {s} {v}|so that is {v}, right?",
        "confirm more": "{v}|at {v}|on {v}|for {v} {s}|{s} {v}|{v}, is that correct?",
        "request": "which {s}?|what {s} do you want?|for what {s}?|do you have a {s} in mind?|please tell me the {s}",
        "inform_count": "i found {v} options|there are {v} results|{v} {t} match|i have {v} matches",
        "offer_intent": "shall i {i}?|should i book it?|would you like me to {i}?|do you want to book?",
        "notify_success": "done|it's booked|your booking is confirmed|all set|the reservation was successful|booked",
        "notify_failure": "sorry, nothing matches|i couldn't find any|that failed|sorry, i could not book it",
        "req_more": "anything else?|can i help with anything else?|what else can i do for you?",
        "goodbye": "bye|goodbye|have a nice day|enjoy",
        "greet": "hello|hi|hi, how can i help?",
        "welcome": "you're welcome|no problem|my pleasure",
    },
}
# Ways to speak of a slot without its name, by the words that the name may have.
_IDIOMS = {
    ("price fare cost fee entry rent", "request"): "how much is it?|how much does it cost?|what's the price?",
    ("address", "request"): "where is it?|where are they located?",
    ("phone", "request"): "what's their number?|how can i call them?",
    ("duration", "request"): "how long does it take?|how long is it?",
    ("people party passengers travelers guests seats tickets", "request"): "how many people?|for how many?",
    (
        "people party passengers travelers guests seats tickets",
        "inform",
    ): "for {v}|for {v} people|{v} of us|{v} tickets",
    ("origin from departure", "inform"): "from {v}|leaving from {v}",
    ("destination to", "inform"): "to {v}|going to {v}",
    ("origin from", "request"): "where from?|where are you leaving from?",
    ("destination to", "request"): "where to?|where are you going?",
}
_SMALL_TALK = ("hi", "hello", "hey", "good morning", "hi there", "hmm", "um", "well", "hello?", "sorry?")
_INDIFFERENT = ("any", "anything", "i don't care", "doesn't matter", "no preference", "whatever", "i don't mind")
# The user's acts, after the system's. `inform` and `request` stand for one to three slots.
_USER_SCENES = (
    "/inform_intent", "/inform_intent inform", "/inform_intent inform", "/inform", "req_more/inform_intent inform",
    "request/inform", "request/inform", "request/inform", "confirm/affirm", "confirm/negate", "confirm/negate inform",
    "confirm/affirm request", "offer/select", "offer/request", "offer/request", "inform/request", "offer/inform",
    "offer/request_alts", "inform/request_alts", "offer/request_alts inform", "offer/select inform_intent",
    "offer/inform_intent", "inform/inform_intent inform", "inform/select", "offer_intent/affirm_intent",
    "offer_intent/affirm_intent inform", "offer_intent/negate_intent", "notify_success/thank_you", "inform/thank_you",
    "notify_success/request", "notify_success/thank_you goodbye", "req_more/negate thank_you", "req_more/goodbye",
    "offer/goodbye", "confirm/inform", "confirm/inform", "offer/thank_you inform_intent inform", "/",
    "notify_failure/inform", "notify_failure offer/affirm", "notify_failure offer/negate",
)  # fmt: skip
_SYSTEM_SCENES = (
    "inform/request", "inform_intent/request", "inform/offer", "inform/inform_count offer", "request_alts/offer",
    "inform/offer offer_intent", "inform/inform_count request", "inform/confirm", "negate inform/confirm",
    "request/inform", "request/inform", "request/inform req_more", "affirm/notify_success", "select/offer_intent",
    "affirm/notify_success inform", "affirm/notify_failure offer", "inform/notify_failure req_more", "/greet",
    "affirm/notify_success inform", "inform/notify_failure", "request/inform", "thank_you/req_more",
    "thank_you/welcome req_more", "goodbye/goodbye",
)  # fmt: skip


class Inventor:
    def __init__(self, phrasebook: Phrasebook, service: Service, pools: Pools, speaker: Speaker) -> None:
        self.phrasebook, self.service, self.pools, self.speaker = phrasebook, service, pools, speaker
        self.rng = random.Random(service.name)
        self.kinds = {slot: slot_kind(values) for slot, values in pools.items()}
        self.others = [name for name in phrasebook.services if name != service.name]

    def turns(self, n: int) -> Iterator[tuple[Turn, Context]]:
        rng, name, user = self.rng, self.service.name, self.speaker == "user"
        scenes = _USER_SCENES if user else _SYSTEM_SCENES
        for index in range(n):
            before, after = (half.split() for half in scenes[index % len(scenes)].split("/"))
            acts = self._acts(after, opening=user and not before)
            previous = [Act(kind, service=name) for kind in before]
            if before == ["request"]:
                previous = [Act("request", act.slot, "", name) for act in acts if act.slot]
                acts += self._acts(["inform"])[:1] if user and rng.random() < 0.15 else []
                acts = list({act.slot: act for act in acts}.values())
            active = "" if user and not before else name
            # What stands by itself may come at any point, and a new intent may leave another service.
            if before and (not user or "inform_intent" in after) and rng.random() < 0.4:
                previous = [Act(kind, service=name) for kind in rng.choice(scenes).split("/")[0].split()]
            if any(act.type == "inform_intent" for act in acts) and self.others and rng.random() < 0.4:
                active = rng.choice(self.others)
                previous = previous or [Act(rng.choice(("offer", "inform", "req_more")), service=active)]
            turn = Turn(self.speaker, acts)
            if rng.random() < 0.2:
                turn.text = self.phrasebook.realise(turn, rng, [act.value for act in acts])
            else:
                turn.text = self._casual(acts, asked=[act.slot for act in previous if act.type == "request"])
            if not after:
                turn.text = rng.choice(_SMALL_TALK)
            yield turn, Context(active, previous, services=[name])

    def _acts(self, kinds: list[str], opening: bool = False) -> list[Act]:
        rng, service, acts = self.rng, self.service, list[Act]()
        searches = [intent for intent in service.intents if not intent.transactional]
        bookings = [intent for intent in service.intents if intent.transactional]
        booking = "confirm" in kinds or "offer_intent" in kinds or "select" in kinds
        intent = rng.choice(
            (bookings if booking else searches if kinds == ["inform"] and opening else []) or service.intents
        )
        for kind in kinds:
            if kind in ("inform_intent", "offer_intent"):
                acts.append(Act(kind, "", intent.name, service.name))
            elif kind in ("inform", "request", "confirm", "offer"):
                about_inputs = kind == "confirm" or (kind == "inform") == (self.speaker == "user")
                slots = intent.offers if kind == "offer" else intent.inputs if about_inputs else service.slot_names
                size = len(slots) if kind == "offer" else min(len(slots), rng.choice((1, 1, 2, 3)))
                for slot in slots if kind == "offer" else rng.sample(slots, size):
                    acts.append(Act(kind, slot, "" if kind == "request" else self._value(slot), service.name))
            else:
                acts.append(Act(kind, "", str(rng.randint(1, 20)) if kind == "inform_count" else "", service.name))
        if opening and kinds == ["inform"] and acts:  # a first "something cheap" starts a search
            acts.append(Act("inform_intent", "", intent.name, service.name, said="implied"))
        return acts

    def _value(self, slot: str) -> str:
        rng, pool = self.rng, self.pools[slot]
        if self.speaker == "user" and rng.random() < 0.1:
            return DONTCARE
        if not pool:
            return "".join(rng.choices("ABCDEFGH23456789", k=8))
        value = rng.choice(pool)
        if self.speaker == "system" and self.kinds[slot] == "text" and rng.random() < 0.25:  # one that is not so
            return "".join(rng.choice("0123456789") if sign.isdigit() else sign for sign in value.title()[:-1]) + "z"
        return value

    def _casual(self, acts: list[Act], asked: list[str]) -> str:
        rng, text, previous = self.rng, "", ""
        for act in (act for act in acts if not act.said):
            names = [in_words(act.slot), noun(act.slot, self.service)]
            if self.kinds.get(act.slot) == "flag":
                names = [predicate(act.slot)[0].partition(" ")[2]]
            topic = family(self.service.name)
            things = [topic, topic.removesuffix("s"), in_words(act.value).split()[-1]]
            intent = act.value if act.type in ("inform_intent", "offer_intent") else ""
            goal = purpose(intent, rng.choice((None, None, self.service))) if intent else ""
            wording = rng.choice(self._wordings(act, act.type == previous, asked == [act.slot]))
            text += rng.choice((" ", ", ", ", ", " and ", ". ", "! ")) if text else ""
            text += wording.format(v=self._spoken(act), s=rng.choice(names), i=goal, t=rng.choice(things))
            previous = act.type
        text = text.replace("?", "") if rng.random() < 0.3 else text
        return text + "." if rng.random() < 0.3 and not text.endswith("?") else text

    def _spoken(self, act: Act) -> str:
        """A value, or at times an evening's hour as a user would give it."""
        if self.speaker == "user" and re.fullmatch(r"(1[3-9]|2[0-3]):00", act.value) and self.rng.random() < 0.4:
            return str(int(act.value[:2]) - 12)
        return act.value

    def _wordings(self, act: Act, more: bool, asked: bool) -> list[str]:
        casual, kind = _CASUAL[self.speaker], self.kinds.get(act.slot, "")
        if act.value == DONTCARE:
            return list(_INDIFFERENT) if asked else casual["inform dontcare"].split("|")
        if kind == "flag" and act.value.lower() in TRUTH:
            answer = "yes" if TRUTH[act.value.lower()] else "no"
            return casual[f"inform {answer}"].split("|") + [answer] * 3 * asked
        if more and f"{act.type} more" in casual:
            return casual[f"{act.type} more"].split("|")
        options = [casual[act.type], casual.get(f"{act.type} {kind}", "")]
        if act.type == "inform_intent":
            options.append(casual["book" if self.service.intent(act.value).transactional else "search"])
            if self.service.description and act.value == self.service.intents[0].name:
                about = in_words(self.service.description)
                options.append(f"{about}|i want to {about}")
        named = set(in_words(act.slot).split())
        for (names, use), idioms in _IDIOMS.items():
            if use == act.type and not named.isdisjoint(names.split()) and kind not in ("time", "date"):
                options += [idioms] * 3
        if self.speaker == "system" and asked and act.type == "inform":
            options.append("it's {v}|it is {v}|{v}|sure, {v}")
        return [wording for option in options if option for wording in option.split("|")]
