"""The paper's search for a Shd condition: a short DNF that is nearly always right when it fires."""

from collections.abc import Iterator

import numpy as np

from todflow_env.graph.trees import Clause, Examples
from todflow_sim.engine.records import Array

WIDTH = 4
ROUNDS = 4  # each opens one clause at most
LITERAL_COST = 0.01

Dnf = frozenset[frozenset[int]]
"""A literal is a feature's number, plus the number of features if it is negated."""


def search_should(examples: Examples, certainty: float) -> list[Clause]:
    """The best DNF that a beam search finds, if its score exceeds `certainty`."""
    n_done, n_features = examples.done.sum(), examples.features.shape[1]
    if n_done / (n_done + 1) <= certainty:
        return []
    literals = np.concatenate([examples.features.T, ~examples.features.T])
    columns, counts = literals.T.astype(np.float32), np.array([examples.done, examples.total], np.float32)
    scores: dict[Dnf, float] = {frozenset(): -np.inf}
    expanded: set[Dnf] = set()
    for _ in range(ROUNDS):
        for parent in sorted(scores, key=lambda dnf: -scores[dnf])[:WIDTH]:
            if parent not in expanded:
                expanded.add(parent)
                scores.update(_children(parent, literals, columns, counts))
    best = max(scores, key=lambda dnf: scores[dnf])
    clauses = sorted(map(sorted, best)) if scores[best] > certainty else []
    return [tuple((literal % n_features, literal < n_features) for literal in clause) for clause in clauses]


def _children(parent: Dnf, literals: Array, columns: Array, counts: Array) -> Iterator[tuple[Dnf, float]]:
    """The best outcomes of each move: a literal for one clause, for a new clause, or a positive one for them all."""

    def cover(dnf: Dnf) -> Array:
        rows = np.zeros(len(columns), bool)
        for clause in dnf:
            rows |= literals[list(clause)].all(axis=0)
        return rows

    moves = [frozenset([clause]) for clause in (*parent, frozenset[int]())] + [parent] * (len(parent) > 1)
    for changed in moves:
        # The other clauses fire as before, so one product scores every literal on the rows that are left.
        settled = cover(parent - changed)
        rows = np.flatnonzero(cover(changed) & ~settled)
        hits, firings = (counts @ settled)[:, None] + counts[:, rows] @ columns[rows]
        precision = (hits / (firings + 1))[: len(literals) // 2 if len(changed) > 1 else None]
        for literal in np.argsort(-precision, kind="stable")[:WIDTH].tolist():
            child = (parent - changed) | {clause | {literal} for clause in changed}
            yield child, float(precision[literal]) - LITERAL_COST * (sum(map(len, child)) - 1)
