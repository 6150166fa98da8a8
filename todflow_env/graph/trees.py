"""From a decision tree to a short DNF."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from todflow_env.graph.model import Term, write_clause
from todflow_sim.engine.records import Array

Clause = tuple[tuple[int, bool], ...]
"""Features, each with the value that it must have."""

MAX_DEPTH = 14
MIN_INFORMATION = 6.0  # bits over all examples, which a split has to gain


class Examples(NamedTuple):
    features: Array  # boolean
    done: Array  # the weight of each row's cases with the act
    total: Array


class Table(NamedTuple):
    """Cases by their features. Most repeat another, so only the distinct rows are kept."""

    terms: list[Term]
    features: Array
    row_of: Array  # for each case

    @classmethod
    def of(cls, terms: list[Term], features: Array) -> "Table":
        varying = np.flatnonzero(features.any(axis=0) & ~features.all(axis=0))
        first, row_of = distinct(np.packbits(features, axis=1))
        return cls([terms[column] for column in varying], features[first][:, varying], row_of)

    def examples(self, done: Array, weights: Array | float = 1.0) -> Examples:
        weights = np.broadcast_to(weights, len(done))
        return Examples(self.features, np.bincount(self.row_of, weights * done), np.bincount(self.row_of, weights))


def distinct(rows: Array) -> tuple[Array, Array]:
    """The first of each distinct row, and for each row which of those it is."""
    rows = np.ascontiguousarray(rows)
    _, first, inverse = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    return first, inverse


def write_dnf(dnf: list[Clause], terms: list[Term]) -> list[str]:
    return [write_clause([terms[feature] if value else ~terms[feature] for feature, value in clause]) for clause in dnf]


class Leaf(NamedTuple):
    clause: Clause
    done: float
    total: float

    @property
    def rate(self) -> float:
        return self.done / self.total


def fit_leaves(examples: Examples, min_leaf: float) -> Iterator[Leaf]:
    total = examples.total.sum()
    settings = {
        "min_weight_fraction_leaf": min(min_leaf / total, 0.5),
        "min_impurity_decrease": MIN_INFORMATION / total,
    }
    return tree_leaves(examples, criterion="entropy", max_depth=MAX_DEPTH, **settings)


def tree_leaves(examples: Examples, **settings: Any) -> Iterator[Leaf]:
    """The leaves of a scikit-learn tree that tells the cases with the act from those without."""
    from sklearn.tree import DecisionTreeClassifier  # takes a second to import, and a cached graph does without

    if examples.features.shape[1] == 0:
        yield Leaf((), examples.done.sum(), examples.total.sum())
        return
    weights = np.stack([examples.total - examples.done, examples.done])
    labels, rows = np.nonzero(weights)
    model = DecisionTreeClassifier(random_state=0, **settings)
    tree = model.fit(np.asfortranarray(examples.features[rows], np.float32), labels, weights[labels, rows]).tree_

    def descend(node: int, clause: Clause) -> Iterator[Leaf]:
        if tree.children_left[node] < 0:
            total = tree.weighted_n_node_samples[node]
            yield Leaf(clause, total * (tree.value[node, 0] @ model.classes_), total)
        else:
            yield from descend(tree.children_left[node], (*clause, (tree.feature[node], False)))
            yield from descend(tree.children_right[node], (*clause, (tree.feature[node], True)))

    yield from descend(0, ())


def simplify(clauses: list[Clause], features: Array, gain: Array, literal_cost: float) -> list[Clause]:
    """Drops each literal and clause that does not pay its cost. The DNF earns the `gain` of every row that it covers.

    A path through a tree is full of literals that only served to reach its neighbours. Without them a rule is shorter,
    and holds in states that the logs never showed.
    """
    columns = np.ascontiguousarray(features.T)

    def cover(clause: Clause) -> Array:
        rows = np.ones(len(features), bool)
        for feature, value in clause:
            rows &= columns[feature] == value
        return rows

    kept = {clause: cover(clause) for clause in clauses}
    n_covering = sum(kept.values(), np.zeros(len(features), np.int64))
    for clause in sorted(clauses, key=lambda clause: -gain[kept[clause]].sum()):
        n_covering -= kept.pop(clause)
        open_gain = gain * (n_covering == 0)
        earned = open_gain @ cover(clause)
        while clause:
            shorter = [tuple(literal for literal in clause if literal != dropped) for dropped in clause]
            earnings = [open_gain @ cover(option) for option in shorter]
            best = int(np.argmax(earnings))
            if earnings[best] + literal_cost < earned:
                break
            clause, earned = shorter[best], earnings[best]
        if earned > literal_cost * len(clause):
            kept[clause] = cover(clause)
            n_covering += kept[clause]
    # Widening a later clause can leave an earlier one with nothing of its own.
    for clause in sorted(kept, key=len, reverse=True):
        if gain @ (kept[clause] & (n_covering == 1)) <= literal_cost * len(clause):
            n_covering -= kept.pop(clause)
    return sorted(kept, key=lambda clause: -gain[kept[clause]].sum())
