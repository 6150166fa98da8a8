"""Reads a rule that a person wrote, such as "in hotel, book only after the user affirmed"."""

import re
from typing import Literal, NamedTuple

from todflow_env.graph.logic import SLOT_STATUS_NAMES, Dnf, about, both, consistent, negation
from todflow_env.graph.model import Rule, Term, write_clause
from todflow_env.graph.phrases import Names
from todflow_sim.corpus import Corpus
from todflow_sim.errors import InputError
from todflow_sim.schema import Service

Mood = Literal["allow", "always", "never", "free", "only"]

_MOODS: dict[Mood, str] = {
    "free": r"(?:never|do not|don't) force",
    "never": r"(?:(?:must|should|may|can) )?never|(?:do|must|should|may|can) ?not|don't|can't|forbid",
    "always": r"(?:(?:must|should) )?always|must|should|force",
    "allow": r"(?:only )?allow",
}
# Whether each word negates its condition, and whether the condition looks back over the whole dialogue.
_LINKS = {
    "right after": (False, False),
    "just after": (False, False),
    "whenever": (False, False),
    "when": (False, False),
    "while": (False, False),
    "if": (False, False),
    "after": (False, True),
    "once": (False, True),
    "unless": (True, False),
    "before": (True, True),
    "until": (True, True),
}
_UNBRACKETED = r"(?![^(]*\))"
_SCOPE = re.compile(r"^(?:in|for) (.+?)(?: ?[,:] ?| (?=always |never |allow |only |do not ))| in (\S+)$", re.IGNORECASE)
_HEAD = re.compile(
    r"(?:(?:the )?(?:system|agent) )?"
    rf"(?:(?:{'|'.join(f'(?P<{mood}>{words})' for mood, words in _MOODS.items())}|can|may) )?"
    r"(?P<leading>only )?(?P<acts>.+?)(?P<trailing>,? only)?",
    re.IGNORECASE,
)
_LINK = re.compile(rf",? ({'|'.join(_LINKS)})(?: |$){_UNBRACKETED}", re.IGNORECASE)
_FORMS = "`never ACT`, `always ACT when ...`, `allow ACT when ...`, `ACT only when ...` or `do not force ACT`"


class Sentence(NamedTuple):
    text: str
    mood: Mood
    only: bool
    act: str
    slot: str
    condition: Dnf
    services: list[str]
    """Those that it is for, or just an empty name for all."""

    def rules(self) -> list[Rule]:
        holds, fails = (
            [write_clause(clause) for clause in dnf if consistent(clause)]
            for dnf in (self.condition, negation(self.condition) if self.only else [])
        )
        can, should = holds * (self.mood in ("allow", "always")), holds * (self.mood == "always")
        never = holds if self.mood == "never" else fails
        return [
            Rule(self.act, self.slot, service, "system", can, should, never, self.text) for service in self.services
        ]


def read_sentence(text: str, corpus: Corpus) -> list[Sentence]:
    """What a sentence says of each act that it names."""
    (opening, *links), services = _LINK.split(text.replace("\u2019", "'")), corpus.services
    if scope := _SCOPE.search(opening):
        named = _split(scope[1] or scope[2], "and|or")
        services = [corpus.service(Names(corpus.services).find("service", name)) for name in named]
        opening = _SCOPE.sub("", opening, count=1)
    head = _HEAD.fullmatch(opening)
    if head is None:
        raise InputError(f"a rule reads {_FORMS}")
    only = bool(head["leading"] or head["trailing"]) or opening.lower().startswith("only allow ")
    mood: Mood = next((mood for mood in _MOODS if head[mood]), "only" if only else "allow")
    if only and (not links or mood in ("never", "free")):
        raise InputError(f"`only` goes before a condition, and not with `never`. A rule reads {_FORMS}")
    if not only and head.start("acts") == 0:
        raise InputError(f"it does not say whether to allow, force or forbid. A rule reads {_FORMS}")

    names, sentences = Names(services), []
    for phrase in _split(head["acts"], "and|or", commas=True):
        act, slot = names.act(phrase)
        condition = _condition(links, names, Rule(act, slot))
        fitting = [service for service in services if _has_names(service, slot, condition)]
        if not fitting:
            raise InputError("no one service has all the slots and intents that it names")
        everywhere = not scope and fitting == [service for service in services if _has_names(service, slot, [[]])]
        own = [""] if everywhere else [service.name for service in fitting]
        sentences.append(Sentence(text, mood, only, act, slot, condition, own))
    return sentences


def _split(text: str, words: str, commas: bool = False) -> list[str]:
    return re.split(rf"(?:,? (?:{words}) {'|, ' * commas}){_UNBRACKETED}", text, flags=re.IGNORECASE)


def _condition(links: list[str], names: Names, rule: Rule) -> Dnf:
    """What all of a sentence's `when`, `unless` and other parts come to. `and` binds more tightly than `or`."""
    condition: Dnf = [[]]
    for link, text in zip(links[::2], links[1::2], strict=True):
        (negated, ever), part = _LINKS[link.lower()], Dnf()
        if not text:
            raise InputError(f"a condition must follow `{link}`")
        for alternative in _split(text, "or"):
            dnf: Dnf = [[]]
            for phrase in _split(alternative, "and|but", commas=True):
                terms, denied = names.literals(phrase, ever)
                terms = [_plain(term, rule) for term in terms]
                dnf = both(dnf, negation([terms]) if denied else [terms])
            if not any(map(consistent, dnf)):
                raise InputError(f"it contradicts itself: {alternative!r} can never hold")
            part += dnf
        condition = both(condition, negation(part) if negated else part)
    if not any(map(consistent, condition)):
        raise InputError("it contradicts itself: its condition can never hold")
    return condition


def _plain(term: Term, rule: Rule) -> Term:
    """A literal with the slot that it is about made explicit, so that equal literals compare equal."""
    if term.status not in SLOT_STATUS_NAMES or term.argument:
        return term._replace(any_slot=False)
    return about(term._replace(any_slot=term.any_slot or not rule.takes_slot), rule.slot)


def _has_names(service: Service, slot: str, condition: Dnf) -> bool:
    """A rule is for the services that have what it names, or "search only after the area" would stop all the others."""
    known = {"slot": service.slot_names, "intent": service.intent_names}
    return slot in ("", *service.slot_names) and any(
        all(term.argument in known[term.kind] for term in clause if term.argument and term.kind in known)
        for clause in condition
    )
