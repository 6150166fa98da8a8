"""Says which rule allowed, forced or blocked each act in a state. The mask's own kernels give every answer."""

from collections.abc import Collection, Iterable
from typing import Literal, get_args

import numpy as np
from msgspec import Struct

from todflow_env.graph.grounding import GroundedGraph
from todflow_env.graph.model import ACTS, N_SLOT_ACTS, Speaker, Term
from todflow_env.kernels.conditions import OWN_SLOT, Kind, holds, to_mask
from todflow_sim.engine.bits import ALL
from todflow_sim.engine.records import Array
from todflow_sim.engine.statuses import INTENT_STATUSES, SLOT_STATUSES, STATUS_NAMES
from todflow_sim.schema import MAX_SLOTS, Service

Verdict = Literal["forced", "allowed", "blocked"]
Cause = Literal["should", "can", "lifted", "repair", "fallback", "never", "unmet", "no_rule"]

_WORDING: dict[Cause, str] = {
    "should": "should: {clause}",
    "can": "can: {clause}",
    "lifted": "not forced while something is in doubt, though it should: {clause}",
    "repair": "the mask's own rule: something is in doubt, and this can repair it",
    "fallback": "the mask's own rule: nothing else is allowed, so all is that no rule forbids",
    "never": "never: {clause}",
    "unmet": "needs {unmet}",
    "no_rule": "no rule allows it",
}


class Explanation(Struct, frozen=True, omit_defaults=True):
    act: str
    """Such as `request(area)`."""
    verdict: Verdict
    cause: Cause
    clause: str = ""
    """The one that held, as the graph has it. If none did, the Can clause that came nearest."""
    unmet: tuple[str, ...] = ()
    """The literals that the nearest clause lacks."""
    rule: int | None = None
    """The position of the clause's rule in the graph."""
    source: str = ""
    """The sentence that the rule came from, if a person wrote it."""

    @property
    def reason(self) -> str:
        reason = _WORDING[self.cause].format(clause=self.clause, unmet=" and ".join(self.unmet))
        return f'{reason} (from "{self.source}")' if self.source else reason


def explain(grounded: GroundedGraph, service_position: int, status_words: Array) -> list[Explanation]:
    """An explanation for each act of a service, in the state that a frame's status words describe."""
    status = np.array(status_words, np.int64)
    state = np.array([service_position]), status[None]
    allowed, forced = (words[0] for words in grounded.mask(*state))
    # With an act allowed on a slot that no service has, the mask never falls back, and only its repairs show.
    repaired = grounded.verdicts(*state)[0]
    repaired[Kind.CAN, 0] |= 1 << MAX_SLOTS
    to_mask(status, repaired)

    service, explanations = grounded.corpus.services[service_position], []
    for act in range(len(ACTS[grounded.speaker])):
        clauses = {
            position: (
                Kind(grounded.conditions.clauses[position]["kind"]),
                holds(grounded.conditions, position, status),
            )
            for position in grounded.positions(service_position, act)
        }
        for bit, label in enumerate(_acts(act, service, grounded.speaker)):
            held = {kind: position for position, (kind, slots) in reversed(clauses.items()) if slots >> bit & 1}
            verdict: Verdict = (
                "forced" if forced[act] >> bit & 1 else "allowed" if allowed[act] >> bit & 1 else "blocked"
            )
            cause, position = _cause(verdict, held, repaired[Kind.CAN, act] >> bit & 1)
            unmet: tuple[str, ...] = ()
            if cause == "no_rule":
                candidates = [position for position, (kind, _) in clauses.items() if kind == Kind.CAN]
                if nearest := _nearest(grounded, service, candidates, bit, status):
                    cause, (position, unmet) = "unmet", nearest
            if position is None:
                explanations.append(Explanation(label, verdict, cause))
            else:
                rule, clause = grounded.origin(position)
                explanations.append(
                    Explanation(label, verdict, cause, clause, unmet, rule, grounded.graph.rules[rule].source)
                )
    return explanations


def _cause(verdict: Verdict, held: dict[Kind, int], repaired: bool) -> tuple[Cause, int | None]:
    if verdict == "blocked":
        return ("never", held[Kind.NEVER]) if Kind.NEVER in held else ("no_rule", None)
    if verdict == "forced":
        return "should", held[Kind.SHOULD]
    if Kind.CAN not in held:
        return "repair" if repaired else "fallback", None
    return ("lifted", held[Kind.SHOULD]) if Kind.SHOULD in held else ("can", held[Kind.CAN])


def _nearest(
    grounded: GroundedGraph, service: Service, positions: list[int], bit: int, status: Array
) -> tuple[int, tuple[str, ...]] | None:
    """The clause with the fewest literals that fail for a slot, and those literals."""
    conditions, failures = grounded.conditions, []
    for position in positions:
        clause = conditions.clauses[position]
        if clause["slots"] >> bit & 1:
            singles = np.repeat(conditions.clauses[[position]], clause["end"] - clause["first"])
            singles["first"] += np.arange(len(singles), dtype=np.int32)
            singles["end"] = singles["first"] + 1
            failing = [
                _literal(conditions.literals[first], service, bit)
                for number, first in enumerate(singles["first"])
                if not holds(conditions._replace(clauses=singles), number, status) >> bit & 1
            ]
            failures.append((position, tuple(failing)))
    return min(failures, key=lambda failure: len(failure[1]), default=None)


def _literal(literal: Array, service: Service, bit: int) -> str:
    status, among, flip = literal.tolist()
    names = service.intent_names if status in INTENT_STATUSES else service.slot_names
    name = "" if among == ALL else names[bit if among == OWN_SLOT else among.bit_length() - 1]
    return str(Term(STATUS_NAMES[status], name, bool(flip), any_slot=among == ALL and status in SLOT_STATUSES))


def _acts(act: int, service: Service, speaker: Speaker) -> list[str]:
    name = ACTS[speaker][act]
    return [f"{name}({slot})" for slot in service.slot_names] if act < N_SLOT_ACTS[speaker] else [name]


def act_labels(acts: Array, service: Service, speaker: Speaker = "system") -> list[str]:
    """The acts in a step's words, named as explanations name them."""
    return [
        label
        for act, word in enumerate(acts)
        for bit, label in enumerate(_acts(act, service, speaker))
        if word >> bit & 1
    ]


def render(explanations: Iterable[Explanation], everything: bool = False, done: Collection[str] = ()) -> str:
    """A line for each reason with its acts: forced, then allowed, then blocked. Acts that were `done` are starred.

    Unless `everything` is asked for, the other acts that are blocked for want of a Can condition are only counted.
    """
    groups: dict[tuple[str, str], list[str]] = {}
    n_hidden = 0
    for one in sorted(explanations, key=lambda one: get_args(Verdict).index(one.verdict)):
        if everything or one.act in done or one.cause not in ("unmet", "no_rule"):
            groups.setdefault((one.verdict, one.reason), []).append(one.act + "*" * (one.act in done))
        else:
            n_hidden += 1
    lines = [f"{verdict:>7}  {' '.join(acts)}  <-  {reason}" for (verdict, reason), acts in groups.items()]
    return "\n".join(lines + [f"blocked  {n_hidden} more, which no Can condition allows here"] * bool(n_hidden))
