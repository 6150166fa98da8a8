"""Reasoning about conditions, with what the tracker guarantees of its statuses."""

from collections.abc import Iterable, Iterator
from itertools import product
from math import prod

from todflow_env.graph.model import SERVICE, SLOT, Term
from todflow_sim.engine.statuses import SLOT_STATUSES, STATUS_NAMES
from todflow_sim.errors import InputError

Dnf = list[list[Term]]

MAX_CLAUSES = 256
SLOT_STATUS_NAMES = frozenset(STATUS_NAMES[status] for status in SLOT_STATUSES)

_EXCLUSIVE = (SERVICE, SLOT, "intent_active")  # each holds of one name at a time
# A slot status here is about the same slot as the one that implies it.
_IMPLIES = {
    "missing": ("required", "not filled", "not ready"),
    "required": ("not optional",),
    "lost": ("missing",),
    "doubtful": ("filled",),
    "ready": ("has_intent",),
    "found": ("not stale", "not transactional"),
    "found_one": ("found", "not found_many"),
    "found_many": ("found",),
    "offer_due": ("found",),
    "results_left": ("found",),
    "agreed": ("transactional", "ready", "not booked", "not failed"),
    "booked": ("transactional", "not failed"),
    "alternative": ("failed",),
} | {name.replace(".ever.", "."): (name,) for name in STATUS_NAMES if ".ever." in name}


def both(first: Dnf, second: Dnf) -> Dnf:
    _limit(len(first) * len(second))
    return [list(dict.fromkeys(one + other)) for one, other in product(first, second)]


def negation(dnf: Dnf) -> Dnf:
    _limit(prod(map(len, dnf)))
    return [list(dict.fromkeys(~term for term in terms)) for terms in product(*dnf)]


def _limit(n_clauses: int) -> None:
    if n_clauses > MAX_CLAUSES:
        raise InputError(f"the condition comes to more than {MAX_CLAUSES} clauses; split it into several rules")


def example(wanted: Dnf, unwanted: Dnf) -> list[Term] | None:
    """Literals under which the first condition holds and the second does not, if there are any."""
    for clause in filter(consistent, wanted):
        threat = next((other for other in unwanted if consistent(clause + other)), None)
        if threat is None:
            return clause
        if (found := example([[*clause, ~term] for term in threat], unwanted)) is not None:
            return found
    return None


def consistent(clause: Iterable[Term]) -> bool:
    terms = set(clause)
    if any(sum(term.status == status and not term.negated for term in terms) > 1 for status in _EXCLUSIVE):
        return False
    own = next((term.argument for term in terms if term.status == SLOT and not term.negated), "")
    known = {implied for term in terms for implied in _implied(about(term, own))}
    return not any(~term in known for term in known)


def about(term: Term, slot: str) -> Term:
    """A literal that is about the act's own slot, as one that names it."""
    is_own = term.status in SLOT_STATUS_NAMES and not term.argument and not term.any_slot
    return term._replace(argument=slot) if is_own else term


def _implied(term: Term) -> Iterator[Term]:
    yield term
    if term.negated:
        return
    if term.status in SLOT_STATUS_NAMES:
        yield Term(term.status, any_slot=True)
    for other in map(Term.parse, _IMPLIES.get(term.status, ())):
        if other.status not in SLOT_STATUS_NAMES:
            yield from _implied(other)
        elif not (term.any_slot and other.negated):
            yield from _implied(other._replace(argument=term.argument, any_slot=term.any_slot))
