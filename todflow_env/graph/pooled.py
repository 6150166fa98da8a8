"""The default learner: one decision tree for each act type, over all slots and services.

A rule is about roles, such as "required and not filled", and never names a slot or a service, so it also serves
services that have no logs. A tree's leaves give both conditions: Can where the act is not rare, and Shd where it is
all but certain.
"""

from collections.abc import Iterator

import numpy as np

from todflow_env.graph.methods import Pooled
from todflow_env.graph.model import ACTS, ALWAYS, N_SLOT_ACTS, Rule, Speaker, Term
from todflow_env.graph.trees import Clause, Examples, Table, distinct, fit_leaves, simplify, write_dnf
from todflow_sim.acts import SystemAct
from todflow_sim.corpus import Corpus
from todflow_sim.engine.statuses import FLAGS, SLOT_STATUSES, STATUS_NAMES, SYSTEM_NOW, Status
from todflow_sim.replay import Steps

AMPLE = 500  # steps, below which an act's absence from the logs proves nothing
_MESSAGE = [SYSTEM_NOW + act for act in SystemAct if act not in (SystemAct.SEARCH, SystemAct.BOOK)]
# Doubt never arises in logs, and the mask has its own rule for it.
# What the system just said is left out too. In logs it stands in for the state, but an agent can say anything, and
# would learn to unlock acts with a false `notify_success`.
_UNUSED = (Status.EXISTS, Status.DOUBTFUL, Status.LOST, Status.UNCLEAR)


def learn_pooled(corpus: Corpus, steps: Steps, speaker: Speaker, config: Pooled) -> Iterator[Rule]:
    steps = steps[(steps.n_elsewhere == 0) | steps.acts.any(axis=1)]
    if len(steps) < AMPLE:
        yield from (Rule(name, speaker=speaker, can=[ALWAYS]) for name in ACTS[speaker])
        return
    usable = [
        s
        for s in range(len(STATUS_NAMES))
        if s not in _UNUSED
        and (speaker == "user" or s not in _MESSAGE)
        and (config.cumulative or ".ever." not in STATUS_NAMES[s])
    ]
    flags, slotted = ([status for status in kind if status in usable] for kind in (FLAGS, SLOT_STATUSES))

    # Most steps repeat another, so the tables are built from the distinct ones.
    first, copies = distinct(np.column_stack([steps.service, steps.statuses[:, usable], steps.acts]))
    steps, weights = steps[first], np.bincount(copies)
    terms = [Term(STATUS_NAMES[status], any_slot=status in slotted) for status in flags + slotted]
    shared = steps.statuses[:, flags + slotted] != 0

    step, slot = np.nonzero(np.arange(corpus.n_slots) < corpus.arrays["services"]["n_slots"][steps.service, None])
    own_terms = [Term(STATUS_NAMES[status]) for status in slotted]
    own = steps.statuses[:, slotted][step] >> slot[:, None] & 1 != 0
    by_step, by_slot = Table.of(terms, shared), Table.of(own_terms + terms, np.column_stack([own, shared[step]]))

    for act, name in enumerate(ACTS[speaker]):
        if act < N_SLOT_ACTS[speaker]:
            table, done, weight = by_slot, steps.acts[step, act] >> slot & 1, weights[step]
        else:
            table, done, weight = by_step, steps.acts[:, act], weights
        examples = table.examples(done, weight)
        if done.any():
            can, should = (write_dnf(dnf, table.terms) for dnf in _conditions(examples, config))
            yield Rule(name, speaker=speaker, can=can, should=should)


def _conditions(examples: Examples, config: Pooled) -> tuple[list[Clause], list[Clause]]:
    leaves = list(fit_leaves(examples, config.min_leaf))
    frequent = [leaf for leaf in leaves if leaf.rate >= config.threshold]
    cost = config.literal_cost * sum(leaf.total for leaf in frequent)
    gain = examples.done / config.threshold - examples.total
    can = simplify([leaf.clause for leaf in frequent], examples.features, gain, cost)
    if config.can_only:
        return can, []
    gain = (examples.done - config.certainty * examples.total) / (1 - config.certainty + 1e-9)
    certain = [leaf.clause for leaf in leaves if leaf.done >= config.certainty * (leaf.total + 1)]
    return can, simplify(certain, examples.features, gain, cost)
