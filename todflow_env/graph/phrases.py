"""Reads the everyday names of acts and statuses."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from todflow_env.graph.logic import SLOT_STATUS_NAMES
from todflow_env.graph.model import ACTS, N_SLOT_ACTS, SERVICE, SLOT, Speaker, Term
from todflow_sim.engine.statuses import FLAGS, STATUS_NAMES
from todflow_sim.errors import InputError, unknown
from todflow_sim.schema import Service

# Beside its own name, what each act or status may be called. `_words` says which differences do not count.
_VERBS: dict[Speaker, dict[str, str]] = {
    "system": {
        "request": "ask, ask for, ask about",
        "inform": "tell, told, give, gave, given",
        "offer": "recommend, suggest",
        "search": "query, queried",
        "book": "reserve, make a booking, made a booking",
        "inform_count": "give the count, gave the count, say how many, said how many",
        "offer_intent": "offer to book, offer a booking",
        "notify_success": "report success",
        "notify_failure": "report failure",
        "req_more": "request more, ask for more, offer more help",
        "goodbye": "say goodbye, said goodbye, say bye, said bye",
        "ask_selection": "ask to choose, ask the user to choose",
        "greet": "say hello, said hello",
    },
    "user": {
        "inform": "give, gave, given, provide, specify, specified",
        "request": "ask, ask for, ask about",
        "refer": "refer to, referred, referred to",
        "inform_intent": "state an intent",
        "affirm_intent": "accept the intent",
        "negate_intent": "decline the intent",
        "affirm": "say yes, said yes, confirm, agree",
        "negate": "say no, said no, decline, refuse",
        "select": "choose, chose, chosen, accept an offer, select an offer",
        "request_alts": "ask for another, ask for an alternative, request an alternative",
        "thank_you": "thank, thank the system, say thanks, said thanks, say thank you, said thank you",
        "goodbye": "say goodbye, said goodbye, say bye, said bye",
    },
}
_SLOT_STATUSES = {"filled": "known", "not filled": "unknown, empty, unfilled", "doubtful": "in doubt, uncertain"}
_FLAGS = {
    "has_intent": "intent known, intent active",
    "transactional": "the user wants to book, the intent is transactional",
    "ready": "all required slots filled, all required slots known, every required slot filled",
    "stale": "the results are stale, the constraints changed",
    "found": "results, results found, something found, anything found, the search found something, search succeeded",
    "found_one": "one result",
    "found_many": "many results",
    "on_offer": "something on offer, anything on offer",
    "agreed": "the booking is agreed, the booking is confirmed",
    "booked": "the booking succeeded, the booking is made",
    "failed": "the call failed",
    "failed and transactional": "the booking failed",
    "failed and not transactional": "the search failed, the search found nothing",
    "unclear": "the turn is unclear",
}
_NAMED = {"intent": "intent_active", "service": SERVICE, "slot": SLOT}
_PRONOUNS = {"own": "it, slot, this slot, that slot", "any": "anything, something, any slot, some slot"}

_FILLER = re.compile(r"the|an?|there|is|are|was|were|be|been|has|have|had|do|does|did")
_TENSE = {"just": False, "now": False, "ever": True, "already": True, "yet": True, "earlier": True}
_EXACT = re.compile(r"(not\s+)?(any\s+)?(\w+\.[\w.]+|[\w.]+\(.+\)|\w+)", re.IGNORECASE)
_NEGATION = re.compile(r"(?<!said )(?<!say )(?<!says )\b(?:not|never|no)\b")


def _tokens(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _meaningful(words: list[str]) -> list[str]:
    return [word for word in words if not _FILLER.fullmatch(word)]


def _words(text: str) -> tuple[str, ...]:
    """A phrase without its case, its little words or its endings, so that "has affirmed" is "affirm"."""
    return tuple(re.sub(r"(?<=\w\w\w)(ed|es|e|s)$", "", word) for word in _meaningful(_tokens(text)))


def _phrases(names: Iterable[str], others: Mapping[str, str]) -> dict[str, str]:
    own = {name: name for name in names}
    return own | {phrase: name for name, phrases in others.items() for phrase in phrases.split(", ")}


def _lookup(text: str, phrases: Mapping[str, str]) -> str | None:
    for normal in (str, _tokens, _words):
        for phrase, meaning in phrases.items():
            if normal(phrase) == normal(text):
                return meaning
    return None


def _splits(text: str) -> list[tuple[str, str]]:
    """Each way to cut a phrase in two, the longest first part first."""
    words = text.replace("(", " (", 1).split()
    return [(" ".join(words[:cut]), " ".join(words[cut:])) for cut in range(len(words), 0, -1)]


_SLOT_PHRASES = _phrases(sorted(name for name in SLOT_STATUS_NAMES if "." not in name), _SLOT_STATUSES)
_FLAG_PHRASES = _phrases((STATUS_NAMES[flag] for flag in FLAGS if "." not in STATUS_NAMES[flag]), _FLAGS)


class Names:
    """The names that a rule about some services can use."""

    def __init__(self, services: Iterable[Service]) -> None:
        services = list(services)
        self._known = {
            "service": [service.name for service in services],
            "slot": [slot for service in services for slot in service.slot_names],
            "intent": [intent for service in services for intent in service.intent_names],
        }

    def find(self, kind: str, text: str) -> str:
        """The exact name of a service, a slot or an intent."""
        name = text.strip().removeprefix("(").removesuffix(")").removeprefix("the ")
        if found := _lookup(name, _phrases(self._known[kind], {})):
            return found
        raise unknown(kind, name, dict.fromkeys(self._known[kind]))

    def act(self, text: str, speaker: Speaker = "system") -> tuple[str, str]:
        """An act and its slot, which is empty for every slot: from `request(area)`, "ask for the area" or "book"."""
        act, rest = _verb(text, speaker)
        return act, self._about(Term(SLOT), rest).argument

    def literals(self, text: str, ever: bool) -> tuple[list[Term], bool]:
        """A status's literals, which must all hold, and whether it is negated.

        With `ever`, an act of either speaker's may have come at any time, unless the phrase says when.
        """
        if exact := _EXACT.fullmatch(text):
            status, bracket, argument = exact[3].partition("(")
            if bracket or "." in status or status.lower() in STATUS_NAMES:
                term = Term.parse(f"{exact[2] or ''}{status}".lower() + bracket + argument)
                if term.argument:
                    term = term._replace(argument=self.find(term.kind, term.argument))
                return [term], bool(exact[1])
        text = re.sub(r"n['\u2019]t\b", " not", text.casefold())
        # "No slot is missing" denies that any is.
        text = re.sub(r"(?<!found )\bnothing\b|\bno slots?\b", "not anything", text)
        text, n_negations = _NEGATION.subn("", text)
        return self._affirmed(" ".join(text.split()), ever), n_negations % 2 == 1

    def _affirmed(self, text: str, ever: bool) -> list[Term]:
        if clause := _lookup(text, _FLAG_PHRASES) or _lookup(text, _SLOT_PHRASES):
            return [Term.parse(literal) for literal in clause.split(" and ")]
        if said := re.fullmatch(r"(?:the )?(user|system|agent) (.+)", text):
            return [self._said("user" if said[1] == "user" else "system", said[2], ever)]
        named = re.fullmatch(r"(?:the )?(intent|service|slot) is (.+)", text)
        if named and not (named[1] == "slot" and _lookup(named[2], _SLOT_PHRASES)):
            return [Term(_NAMED[named[1]], self.find(named[1], named[2]))]
        for subject, rest in reversed(_splits(text)):
            if literal := _lookup(" ".join(word for word in rest.split() if word not in _TENSE), _SLOT_PHRASES):
                return [self._about(Term.parse(literal), subject)]
        subject, _, rest = text.partition(" is ")
        if rest and _lookup(subject, _phrases(self._known["slot"], _PRONOUNS)):
            raise unknown("status", rest, _SLOT_PHRASES)
        raise unknown("status", text, [*_FLAG_PHRASES, *_SLOT_PHRASES, *STATUS_NAMES])

    def _said(self, speaker: Speaker, text: str, ever: bool) -> Term:
        words = text.split()
        ever = next((_TENSE[word] for word in words if word in _TENSE), ever or words[0] in ("has", "had"))
        act, rest = _verb(" ".join(word for word in words if word not in _TENSE), speaker)
        return self._about(Term(f"{speaker}.{'ever.' * ever}{act}"), rest)

    def _about(self, term: Term, subject: str) -> Term:
        """A literal about a named slot, about "anything", or about "it", which is the act's own."""
        pronoun = _lookup(subject, _phrases([], _PRONOUNS)) if subject else "own"
        if pronoun and subject not in self._known["slot"]:
            return term._replace(any_slot=pronoun == "any")
        return term._replace(argument=self.find("slot", subject))


def _verb(text: str, speaker: Speaker) -> tuple[str, str]:
    """The act that a phrase starts with, and the words for its slot."""
    verbs = _phrases(ACTS[speaker], _VERBS[speaker])
    for verb, rest in _splits(text):
        if act := _lookup(verb, verbs):
            if rest and ACTS[speaker].index(act) >= N_SLOT_ACTS[speaker]:
                raise InputError(f"{act} takes no slot, so {rest!r} cannot follow it")
            return act, rest
    words = _meaningful(text.partition("(")[0].split()) or [text]
    # A slot may follow a misspelt act, so the first word alone gets its chance too.
    raise unknown(
        f"{speaker} act", " ".join(words) if get_close_matches(" ".join(words), verbs, cutoff=0.8) else words[0], verbs
    )
