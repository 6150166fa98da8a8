"""A service's part of a graph, as the nodes and edges that a drawing shows."""

from typing import NamedTuple

from todflow_env.graph.grounding import GroundedGraph
from todflow_env.graph.logic import about
from todflow_env.graph.model import ACTS, ALWAYS, SERVICE, SLOT, Term, parse_clause
from todflow_env.graph.phrases import Names
from todflow_env.kernels.conditions import Kind
from todflow_sim.errors import InputError

EACH_SLOT = "<slot>"

ACT_FILL, STATUS_FILL, AND_FILL, INK = "#fde3b0", "#d9e8f7", "#eeeeee", "#333333"
COLOURS = {Kind.CAN: "#2166ac", Kind.SHOULD: "#1b7837", Kind.NEVER: "#c51b2d"}


class Block(NamedTuple):
    """An AND block: a clause, and which of its act's conditions it is part of."""

    inputs: tuple[tuple[str, bool], ...]
    """Statuses, each with whether its edge is negative."""
    kinds: tuple[Kind, ...]

    @property
    def label(self) -> str:
        return "+".join(kind.name.lower() for kind in self.kinds)

    @property
    def colour(self) -> str:
        return COLOURS[max(self.kinds)]


class Diagram(NamedTuple):
    title: str
    acts: dict[str, list[Block]]


def diagram(grounded: GroundedGraph, service: str, act: str | None = None) -> Diagram:
    """All of a service's conditions, or those of an act such as `request` or `request(area)`.

    A rule for every slot is drawn once, with a placeholder, unless `act` names a slot.
    """
    corpus, speaker = grounded.corpus, grounded.speaker
    own = corpus.service(service)
    wanted, slot = Names([own]).act(act, speaker) if act else ("", "")
    kinds: dict[str, dict[tuple[tuple[str, bool], ...], set[Kind]]] = {}
    for number, name in enumerate(ACTS[speaker]):
        for position in grounded.positions(corpus.services.index(own), number) if wanted in ("", name) else ():
            clause = grounded.conditions.clauses[position]
            if slot and not clause["slots"] >> own.slot_index(slot) & 1:
                continue
            index, text = grounded.origin(position)
            rule = grounded.graph.rules[index]
            subject = slot or rule.slot or EACH_SLOT * rule.takes_slot
            inputs = _inputs(parse_clause(text), subject)
            label = f"{name}({subject})" if subject else name
            kinds.setdefault(label, {}).setdefault(inputs, set()).add(Kind(clause["kind"]))
    if not kinds:
        raise InputError(f"the graph has no rule for {act or f'any {speaker} act'} in {own.name}")
    acts = {
        label: [Block(inputs, tuple(sorted(of))) for inputs, of in blocks.items()] for label, blocks in kinds.items()
    }
    method = grounded.graph.method
    return Diagram(f"{own.name}: {speaker} acts" + f", {method} graph" * bool(method), acts)


def _inputs(terms: list[Term], slot: str) -> tuple[tuple[str, bool], ...]:
    settled = (SERVICE,) if slot == EACH_SLOT else (SERVICE, SLOT)
    inputs = [
        (str(about(term, slot)._replace(negated=False)), term.negated) for term in terms if term.status not in settled
    ]
    return tuple(sorted(set(inputs), key=lambda one: one[::-1])) or ((ALWAYS, False),)
