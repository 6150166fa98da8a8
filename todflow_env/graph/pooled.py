"""The default learner: one decision tree for each act type, over all slots and services.

A rule is about roles, such as "required and not filled", so it also serves services that have no logs. A tree's
leaves give both conditions: Can where the act is not rare, and Shd where it is all but certain.
"""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from todflow_env.graph.model import ACTS, ALWAYS, N_SLOT_ACTS, SERVICE, SLOT, Rule, Speaker, Term, write_clause
from todflow_env.graph.trees import Clause, Examples, fit_leaves, simplify
from todflow_sim.corpus import Corpus
from todflow_sim.engine.records import Array
from todflow_sim.engine.statuses import FLAGS, SLOT_STATUSES, STATUS_NAMES, Status
from todflow_sim.replay import Steps

Share = Annotated[float, Meta(gt=0, le=1)]

AMPLE = 500  # steps, below which an act's absence from the logs proves nothing
# Doubt never arises in logs, and the mask has its own rule for it.
_UNUSED = (Status.EXISTS, Status.DOUBTFUL, Status.LOST, Status.UNCLEAR)


class Pooled(Struct, frozen=True, forbid_unknown_fields=True, tag_field="method", tag="pooled"):
    threshold: Share = 0.02
    """An act is allowed where the logs have it at least this often."""
    certainty: Share | None = 0.99
    """An act is forced where the logs have it at least this often. None forces nothing."""
    literal_cost: float = 3e-4
    """A literal has to save this many allowed acts a step."""
    min_leaf: int = 20
    names: bool = True
    """Rules may single out a slot or a service, where its habits differ from the rest."""
    cumulative: bool = False
    """Rules may use what was ever said, beside the tracked state and the latest turns."""


class _Table(NamedTuple):
    terms: list[Term]
    features: Array  # distinct rows
    row_of: Array  # for each example, its distinct row


def learn_pooled(corpus: Corpus, steps: Steps, speaker: Speaker, config: Pooled) -> Iterator[Rule]:
    steps = steps[(steps.n_elsewhere == 0) | steps.acts.any(axis=1)]
    usable = [
        s
        for s in range(len(STATUS_NAMES))
        if s not in _UNUSED and (config.cumulative or ".ever." not in STATUS_NAMES[s])
    ]
    flags, slotted = ([status for status in kind if status in usable] for kind in (FLAGS, SLOT_STATUSES))

    # Most steps repeat another, so the tables are built from the distinct ones.
    keys = np.column_stack([steps.service, steps.statuses[:, flags + slotted], steps.acts])
    first, copies = _distinct(keys)
    steps, weights = steps[first], np.bincount(copies)
    terms = [Term(STATUS_NAMES[status], any_slot=status in slotted) for status in flags + slotted]
    shared = steps.statuses[:, flags + slotted] != 0
    if config.names:
        terms += [Term(SERVICE, service.name) for service in corpus.services]
        shared = np.column_stack([shared, steps.service[:, None] == np.arange(len(corpus.services))])

    step, slot = np.nonzero(np.arange(corpus.n_slots) < corpus.arrays["services"]["n_slots"][steps.service, None])
    own_terms = [Term(STATUS_NAMES[status]) for status in slotted]
    own = steps.statuses[:, slotted][step] >> slot[:, None] & 1 != 0
    if config.names:
        names, name_ids = _slot_names(corpus)
        own_terms += [Term(SLOT, name) for name in names]
        own = np.column_stack([own, name_ids[steps.service[step], slot, None] == np.arange(len(names))])
    by_step, by_slot = _table(terms, shared), _table(own_terms + terms, np.column_stack([own, shared[step]]))

    for act, name in enumerate(ACTS[speaker]):
        if act < N_SLOT_ACTS[speaker]:
            table, done, weight = by_slot, steps.acts[step, act] >> slot & 1, weights[step]
        else:
            table, done, weight = by_step, steps.acts[:, act], weights
        examples = Examples(table.features, np.bincount(table.row_of, weight * done), np.bincount(table.row_of, weight))
        if weights.sum() < AMPLE:
            yield Rule(name, speaker=speaker, can=[ALWAYS])
        elif done.any():
            can, should = _conditions(examples, weights.sum(), config)
            can_text, should_text = ([_write(clause, table.terms) for clause in dnf] for dnf in (can, should))
            yield Rule(name, speaker=speaker, can=can_text, should=should_text)


def _conditions(examples: Examples, n_steps: int, config: Pooled) -> tuple[list[Clause], list[Clause]]:
    leaves, cost = list(fit_leaves(examples, config.min_leaf)), config.literal_cost * n_steps
    gain = examples.done / config.threshold - examples.total
    can = simplify([leaf.clause for leaf in leaves if leaf.rate >= config.threshold], examples.features, gain, cost)
    if config.certainty is None:
        return can, []
    gain = (examples.done - config.certainty * examples.total) / (1 - config.certainty + 1e-9)
    certain = [leaf.clause for leaf in leaves if leaf.done >= config.certainty * (leaf.total + 1)]
    return can, simplify(certain, examples.features, gain, cost)


def _write(clause: Clause, terms: list[Term]) -> str:
    return write_clause([terms[feature] if value else ~terms[feature] for feature, value in clause])


def _distinct(rows: Array) -> tuple[Array, Array]:
    """The first of each distinct row, and for each row which of those it is."""
    rows = np.ascontiguousarray(rows)
    _, first, inverse = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    return first, inverse


def _table(terms: list[Term], features: Array) -> _Table:
    varying = np.flatnonzero(features.any(axis=0) & ~features.all(axis=0))
    first, row_of = _distinct(np.packbits(features, axis=1))
    return _Table([terms[column] for column in varying], features[first][:, varying], row_of)


def _slot_names(corpus: Corpus) -> tuple[list[str], Array]:
    names = sorted({slot for service in corpus.services for slot in service.slot_names})
    ids = np.full((len(corpus.services), corpus.n_slots), -1)
    for row, service in zip(ids, corpus.services, strict=True):
        row[: len(service.slots)] = [names.index(slot) for slot in service.slot_names]
    return names, ids
