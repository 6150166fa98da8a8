"""Inform and Success for one dialogue."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from todflow_sim.scoring.gold import Target
from todflow_sim.scoring.predictions import State
from todflow_sim.scoring.venues import OFFERED_BY, Venues


class ScoredTurn(NamedTuple):
    said: set[str]
    """The classes of the response's placeholders."""
    state: State
    domains: Sequence[str]
    booked: Sequence[str]


def completion(goal: dict[str, Target], turns: Sequence[ScoredTurn], venues: Venues) -> tuple[bool, bool]:
    """Whether the dialogue counts towards Inform, and towards Success."""
    active = {domain: [turn for turn in turns if domain in turn.domains] for domain in goal}
    informed = all(_informed(domain, target, active[domain], venues) for domain, target in goal.items())
    return informed, informed and all(target.wanted <= _given(name, active[name]) for name, target in goal.items())


def estimate_domains(states: Iterable[State]) -> Iterator[list[str]]:
    """Each turn's active domain: the one whose state changed last."""
    current: list[str] = []
    waiting: list[str] = []
    before: State = {}
    for state in states:
        changed = [domain for domain, slots in state.items() if slots.items() - before.get(domain, {}).items()]
        if not changed:
            # When two domains changed at once, the system is taken to turn to the second as soon as it can.
            current = [domain for domain in waiting if domain in state][:1] or current
        elif not set(current) & set(changed):
            current = [max(changed, key=lambda domain: len(state[domain]))]
        before, waiting = state, [domain for domain in changed if domain not in current]
        yield current


def _informed(domain: str, target: Target, turns: Iterable[ScoredTurn], venues: Venues) -> bool:
    if domain not in OFFERED_BY or "name" in target.constraints:
        return True
    offer: frozenset[int] = frozenset()
    for turn in turns:
        if OFFERED_BY[domain] in turn.said:
            rows = venues.matching(domain, turn.state[domain]) if domain in turn.state else frozenset()
            if not (offer and offer <= rows):
                offer = rows
    if not offer:
        return domain == "train" and "trainid" not in target.wanted
    return offer <= venues.matching(domain, target.constraints)


def _given(domain: str, turns: Iterable[ScoredTurn]) -> set[str]:
    # The corpus does not say which bookings could succeed, so a reference counts only once the gold one has.
    return {item for turn in turns for item in turn.said if item != "reference" or domain in turn.booked}
