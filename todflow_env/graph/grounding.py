"""Spells a graph out for each service of a corpus, and applies it to batches of statuses."""

import numpy as np

from todflow_env.graph.model import ACTS, SERVICE, SLOT, FlowGraph, Rule, Speaker, Term, parse_clause
from todflow_env.kernels.conditions import CLAUSE, LITERAL, N_KINDS, OWN_SLOT, Conditions, Kind, evaluate_all
from todflow_sim.acts import N_SYSTEM_ACTS
from todflow_sim.corpus import Corpus
from todflow_sim.engine.bits import ALL
from todflow_sim.engine.records import Array
from todflow_sim.engine.statuses import INTENT_STATUSES, SLOT_STATUSES, STATUS_NAMES
from todflow_sim.errors import InputError, unknown
from todflow_sim.schema import Service


class GroundedGraph:
    """One speaker's rules, ready to evaluate."""

    def __init__(self, graph: FlowGraph, corpus: Corpus, speaker: Speaker = "system") -> None:
        check_fit(graph, corpus)
        self.graph, self.corpus, self.speaker = graph, corpus, speaker
        parsed = [
            (index, rule, kind, number, parse_clause(clause))
            for index, rule in enumerate(graph.rules)
            if rule.speaker == speaker
            for kind, clauses in zip(Kind, (rule.can, rule.should, rule.never), strict=True)
            for number, clause in enumerate(clauses)
        ]
        starts, clauses, literals = [0], [], list[tuple[int, int, int]]()
        for service in corpus.services:
            for index, rule, kind, number, terms in parsed:
                slots, own = _ground(rule, terms, service) if rule.service in ("", service.name) else (0, [])
                if slots:
                    act = ACTS[speaker].index(rule.act)
                    clauses.append((slots, kind, act, len(literals), len(literals) + len(own), index, number))
                    literals += own
            starts.append(len(clauses))
        self.conditions = Conditions.of(np.array(starts), np.array(clauses, CLAUSE), np.array(literals, LITERAL))

    def verdicts(self, services: Array, statuses: Array, as_mask: bool = False) -> Array:
        """(steps, kinds, acts): for each act, the slots for which each `Kind` of condition holds."""
        found = np.empty((len(services), N_KINDS, N_SYSTEM_ACTS), np.int64)
        evaluate_all(self.conditions, np.ascontiguousarray(services), np.ascontiguousarray(statuses), as_mask, found)
        return found

    def mask(self, services: Array, statuses: Array) -> tuple[Array, Array]:
        """The allowed and the forced acts, each (steps, acts), as the environment would have them."""
        found = self.verdicts(services, statuses, as_mask=self.speaker == "system")
        allowed = found[:, Kind.CAN] & ~found[:, Kind.NEVER]
        return allowed, found[:, Kind.SHOULD] & allowed

    def positions(self, service: int, act: int) -> list[int]:
        """Where a service's clauses for an act are in `conditions`."""
        start, end = self.conditions.starts[service : service + 2]
        return (start + np.flatnonzero(self.conditions.clauses["act"][start:end] == act)).tolist()

    def origin(self, position: int) -> tuple[int, str]:
        """The position in the graph of the rule that a clause was spelled out from, and its text there."""
        index, kind, number = (int(self.conditions.clauses[position][field]) for field in ("rule", "kind", "number"))
        rule = self.graph.rules[index]
        return index, (rule.can, rule.should, rule.never)[kind][number]

    def preconditions(self) -> Array:
        """The statuses that some act has to wait for."""
        clauses, literals = self.conditions.clauses, self.conditions.literals
        enabling = np.repeat(clauses["kind"] == Kind.CAN, clauses["end"] - clauses["first"])
        return np.unique(literals["status"][enabling & (literals["flip"] == 0)])


def _named(names: list[str], name: str) -> int:
    return 1 << names.index(name) if name in names else 0


def _ground(rule: Rule, terms: list[Term], service: Service) -> tuple[int, list[tuple[int, int, int]]]:
    """The slots that a clause could hold for in a service, and its literals that are left to check at each step."""
    slots = (1 << len(service.slots)) - 1 if rule.takes_slot else 1
    if rule.slot:
        slots = _named(service.slot_names, rule.slot)
    literals = []
    for term in terms:
        flip = ALL if term.negated else 0
        if term.status == SLOT:
            slots &= _named(service.slot_names, term.argument) ^ flip
        elif term.status == SERVICE:
            slots &= (ALL if service.name == term.argument else 0) ^ flip
        else:
            status = STATUS_NAMES.index(term.status)
            if not term.argument:
                own = status in SLOT_STATUSES and rule.takes_slot and not term.any_slot
                literals.append((status, OWN_SLOT if own else ALL, flip))
            elif among := _named(
                service.intent_names if status in INTENT_STATUSES else service.slot_names, term.argument
            ):
                literals.append((status, among, flip))
            else:
                slots &= flip  # what the service lacks never holds
    return slots, literals


def check_fit(graph: FlowGraph, corpus: Corpus) -> None:
    if graph.corpus and graph.corpus != corpus.name:
        raise InputError(f"the graph's `corpus` is {graph.corpus}, not {corpus.name}. Empty that field to use it here.")
    known = {
        "slot": {slot for service in corpus.services for slot in service.slot_names},
        "intent": {intent for service in corpus.services for intent in service.intent_names},
        "service": {service.name for service in corpus.services},
    }
    for rule in graph.rules:
        terms = {term for clause in rule.clauses for term in parse_clause(clause)}
        used = [("service", rule.service), ("slot", rule.slot), *((term.kind, term.argument) for term in sorted(terms))]
        for kind, name in used:
            if name and name not in known[kind]:
                raise InputError(f"in the graph's rule for {rule.act}: {unknown(kind, name, sorted(known[kind]))}")
