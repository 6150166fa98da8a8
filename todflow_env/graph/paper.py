"""The paper's learner, and its behaviour cloning baseline. Both follow the authors' code where it differs."""

from collections.abc import Callable
from itertools import permutations

import numpy as np

from todflow_env.graph.beam import search_should
from todflow_env.graph.completion import Conditions, ServiceLog
from todflow_env.graph.methods import BC, Paper
from todflow_env.graph.trees import Clause, Examples, tree_leaves
from todflow_sim.engine.records import Array

MAX_PASSES = 20


def paper_conditions(log: ServiceLog, config: Paper) -> Callable[[int], Conditions]:
    def conditions(act: int) -> Conditions:
        done = log.done[:, act]
        weights = np.where(done, config.positive_weight, _negative_weights(log, done, config))
        can = _majority(log.table.examples(done, weights), config)
        return can, [] if config.can_only else search_should(log.table.examples(done), config.certainty)

    return conditions


def cloned_conditions(log: ServiceLog, config: BC) -> Callable[[int], Conditions]:
    return lambda act: (_majority(log.table.examples(log.done[:, act]), config), [])


def _negative_weights(log: ServiceLog, done: Array, config: Paper) -> Array:
    """A step without the act is weak evidence against it, if the act comes shortly before or after."""
    occurrences = np.flatnonzero(done)
    following = np.searchsorted(occurrences, np.arange(len(done)))
    weights = np.ones(len(done))
    for neighbour, decay in ((following, config.forward_decay), (following - 1, config.backward_decay)):
        step = occurrences[neighbour % len(occurrences)]
        near = (neighbour >= 0) & (neighbour < len(occurrences)) & (log.dialogue[step] == log.dialogue)
        weights = np.minimum(weights, 1 - near * decay ** np.abs(log.position[step] - log.position))
    return weights


def _majority(examples: Examples, config: Paper | BC) -> list[Clause]:
    leaves = tree_leaves(examples, max_depth=config.depth, min_weight_fraction_leaf=config.min_leaf_share)
    return widen([leaf.clause for leaf in leaves if leaf.rate > 0.5])


def widen(clauses: list[Clause]) -> list[Clause]:
    """The authors' simplifier. Where one clause's features are all in another, that one loses those that disagree.

    If none disagrees, the longer clause goes. With more than one the condition widens, which serves as a regulariser.
    """
    kept = {number: dict(clause) for number, clause in enumerate(clauses)}
    for _ in range(MAX_PASSES):
        size = sum(map(len, kept.values()))
        for short, long in permutations(list(kept), 2):
            if short in kept and long in kept and kept[short].keys() <= kept[long].keys():
                disagreeing = [feature for feature, value in kept[short].items() if kept[long][feature] != value]
                for feature in disagreeing:
                    del kept[long][feature]
                if not disagreeing:
                    del kept[long]
        if size == sum(map(len, kept.values())):
            break
    return [tuple(clause.items()) for clause in kept.values()]
