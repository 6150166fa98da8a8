"""Logs as the paper sees them: one service at a time, both speakers' steps, and only what has ever happened."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from todflow_env.graph.model import ACTS, ALWAYS, N_SLOT_ACTS, SERVICE, Rule, Speaker, Term
from todflow_env.graph.trees import Clause, Table, write_dnf
from todflow_sim.acts import N_SYSTEM_ACTS, SystemAct, UserAct
from todflow_sim.corpus import Corpus
from todflow_sim.engine.records import Array
from todflow_sim.engine.statuses import INTENT_STATUSES, SLOT_STATUSES, STATUS_NAMES, SYSTEM_EVER, USER_EVER, Status
from todflow_sim.replay import Steps
from todflow_sim.schema import Service

# A call is known by its result, and an informed intent by its name.
_SUBSUMED = (USER_EVER + UserAct.INFORM_INTENT, SYSTEM_EVER + SystemAct.SEARCH, SYSTEM_EVER + SystemAct.BOOK)
CUMULATIVE = (
    *(status for status in range(USER_EVER, SYSTEM_EVER + N_SYSTEM_ACTS) if status not in _SUBSUMED),
    Status.INTENT_INFORMED,
    Status.INTENT_FOUND,
    Status.INTENT_EMPTY,
)


@dataclass
class ServiceLog:
    """A service's steps in the order of the log. It has only the statuses and acts that occur."""

    dialogue: Array
    position: Array
    terms: list[Term]
    completed: Array  # (steps, terms): the paper's completion vector before each step
    acts: list[tuple[Speaker, str, str]]  # each with its type and its slot
    done: Array  # (steps, acts)

    @cached_property
    def table(self) -> Table:
        return Table.of(self.terms, self.completed)


Conditions = tuple[list[Clause], list[Clause]]
"""An act's Can and its Shd, over the terms of a log's `table`."""

ServiceLearner = Callable[[ServiceLog], Callable[[int], Conditions]]
"""Given a log, it gives the conditions of any of its acts."""


def learn_by_service(
    corpus: Corpus, steps: Mapping[Speaker, Steps], speakers: Sequence[Speaker], learner: ServiceLearner
) -> Iterator[Rule]:
    """Each service's own rules. An act that its logs never show is off, but a service with no logs is left free."""
    unlogged = []
    for position, service in enumerate(corpus.services):
        log = _service_log(service, {speaker: own[own.service == position] for speaker, own in steps.items()})
        if not log.acts:
            unlogged.append(str(Term(SERVICE, service.name)))
            continue
        conditions = learner(log)
        for column, (speaker, act, slot) in enumerate(log.acts):
            if speaker in speakers:
                can, should = (write_dnf(dnf, log.table.terms) for dnf in conditions(column))
                yield Rule(act, slot, service.name, speaker, can or [ALWAYS], should)
    if unlogged:
        yield from (Rule(act, speaker=speaker, can=unlogged) for speaker in speakers for act in ACTS[speaker])


def _service_log(service: Service, steps: Mapping[Speaker, Steps]) -> ServiceLog:
    dialogue, position, statuses = (
        np.concatenate([getattr(own, field) for own in steps.values()])
        for field in ("dialogue", "position", "statuses")
    )
    order = np.lexsort((position, dialogue))
    completed = {}
    for status in CUMULATIVE:
        names = service.intent_names if status in INTENT_STATUSES else service.slot_names
        for bit, name in enumerate(names if status in SLOT_STATUSES + INTENT_STATUSES else [""]):
            completed[Term(STATUS_NAMES[status], name)] = statuses[order, status] >> bit & 1 != 0
    done = {}
    for speaker in steps:
        for act, name in enumerate(ACTS[speaker]):
            words = [own.acts[:, act] if who == speaker else np.zeros(len(own), np.int64) for who, own in steps.items()]
            for bit, slot in enumerate(service.slot_names if act < N_SLOT_ACTS[speaker] else [""]):
                if (column := np.concatenate(words)[order] >> bit & 1 != 0).any():
                    done[speaker, name, slot] = column
    return ServiceLog(
        dialogue[order],
        position[order],
        list(completed),
        np.column_stack(list(completed.values())),
        list(done),
        np.array(list(done.values())).T,
    )
