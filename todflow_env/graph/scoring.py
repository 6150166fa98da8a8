"""How well a graph's mask fits logged steps."""

import numpy as np
from msgspec import Struct

from todflow_env.graph.grounding import GroundedGraph
from todflow_env.kernels.conditions import Kind
from todflow_sim.errors import InputError
from todflow_sim.replay import Steps, n_acts


class MaskScore(Struct):
    steps: int
    recall: float
    """The share of logged acts that the mask allows. An act about a service other than the active one is a miss."""
    allowed: float
    """Acts allowed a step, forced ones included."""
    should_precision: float | None
    """The share of forced acts that the log has. None if nothing is forced."""
    should_recall: float
    literals: float
    """In the Can condition of an act, on average over the acts that the steps' services can make."""


def score_graph(graph: GroundedGraph, steps: Steps) -> MaskScore:
    if len(steps) == 0:
        raise InputError("there is no logged step to score in this split and these services")
    allowed, forced = graph.mask(steps.service, steps.statuses)
    n_logged = max((n_acts(steps.acts) + steps.n_elsewhere).sum(), 1)
    n_forced, n_due = n_acts(forced).sum(), n_acts(forced & steps.acts).sum()
    return MaskScore(
        steps=len(steps),
        recall=float(n_acts(allowed & steps.acts).sum() / n_logged),
        allowed=float(n_acts(allowed).mean()),
        should_precision=float(n_due / n_forced) if n_forced else None,
        should_recall=float(n_due / n_logged),
        literals=float(np.mean([_literals_an_act(graph, service) for service in np.unique(steps.service)])),
    )


def _literals_an_act(graph: GroundedGraph, service: int) -> float:
    starts = graph.conditions.starts
    clauses = graph.conditions.clauses[starts[service] : starts[service + 1]]
    clauses = clauses[clauses["kind"] == Kind.CAN]
    acts = np.zeros(clauses["act"].max(initial=0) + 1, np.int64)
    np.bitwise_or.at(acts, clauses["act"], clauses["slots"])
    return float((clauses["end"] - clauses["first"]) @ np.bitwise_count(clauses["slots"]) / max(n_acts(acts), 1))
