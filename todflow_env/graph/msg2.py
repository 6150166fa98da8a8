"""The MSG2 baseline: it orders events by their first occurrences, and gives each act one or two preconditions."""

from collections.abc import Callable

import numpy as np

from todflow_env.graph.completion import Conditions, ServiceLog
from todflow_env.graph.methods import MSG2
from todflow_env.graph.trees import Clause
from todflow_sim.engine.records import Array

RECENCY, MIN_CREDIT = 0.7, 0.1
PAIR_COST = 0.2


def msg2_conditions(log: ServiceLog, config: MSG2) -> Callable[[int], Conditions]:
    # The nodes are the statuses and then the acts. A step's acts start it, and the statuses that they set end it.
    n_statuses = len(log.table.terms)
    occurs = np.column_stack([log.table.features[log.table.row_of], log.done])
    clock = 2.0 * log.position[:, None] - (np.arange(occurs.shape[1]) < n_statuses)
    starts = np.flatnonzero(np.diff(log.dialogue, prepend=-1))
    times = np.fmin.reduceat(np.where(occurs, clock, np.nan), starts)
    edges, reaches = _precedence(times, config.order)
    layers = np.zeros(len(edges), np.int64)
    for node in np.argsort(reaches.sum(axis=0), kind="stable"):  # a node has more ancestors than any of them has
        layers[node] = layers[edges[:, node]].max(initial=-1) + 1

    def conditions(act: int) -> Conditions:
        target = n_statuses + act
        firsts = np.flatnonzero(edges[:, target] & (layers == layers[target] - 1))
        partners = (layers < layers[target]) & ~reaches & ~reaches.T & ~np.eye(len(edges), dtype=bool)
        can: list[Clause] = [
            tuple((node, True) for node in clause if node < n_statuses)
            for clause in _best_parents(_credit(times, target), firsts, partners)
        ]
        return [clause for clause in can if clause], []

    return conditions


def _precedence(times: Array, order: float) -> tuple[Array, Array]:
    """An acyclic graph of which node comes before which, and its transitive closure."""
    counts = np.zeros((times.shape[1],) * 2)
    for dialogue in times:
        gaps = dialogue - dialogue[:, None]
        counts += (gaps > 0) + (gaps == 1) + 0.5 * (gaps == 2)
    edges = counts > order * (counts + counts.T)
    while (reaches := _closure(edges)).diagonal().any():
        edges &= counts > counts[edges].min()
    return edges, reaches


def _closure(edges: Array) -> Array:
    reaches = edges.copy()
    for node in range(len(edges)):
        reaches[reaches[:, node]] |= reaches[node]
    return reaches


def _credit(times: Array, target: int) -> Array:
    """(dialogues with the target, nodes): the more recently a node came before the target, the more it has."""
    times = times[~np.isnan(times[:, target])]
    earlier = times < times[:, [target]]
    between = ((times[:, None, :] > times[:, :, None]) & earlier[:, None, :]).sum(axis=2)
    return earlier * np.maximum(RECENCY**between, MIN_CREDIT)


def _best_parents(credit: Array, firsts: Array, partners: Array) -> list[list[int]]:
    """One parent, an AND of two or an OR of two. Each is scored by its credit, over its chance of holding anyway."""
    options: list[tuple[float, list[list[int]]]] = [(0.0, [])]
    for first in firsts.tolist():
        options.append((2 * credit[:, first].mean(), [[first]]))
        for second in np.flatnonzero(partners[first]).tolist():
            pair = credit[:, [first, second]]
            options.append((4 * pair.min(axis=1).mean() - PAIR_COST, [[first, second]]))
            options.append((4 / 3 * pair.max(axis=1).mean() - PAIR_COST, [[first], [second]]))
    return max(options, key=lambda option: option[0])[1]
