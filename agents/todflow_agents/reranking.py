"""Response reranking: of several responses to a turn, take the one whose acts go least against the graph."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from todflow_agents.labelling import Labeller
from todflow_agents.logs import annotated_steps
from todflow_agents.prediction import last_user_acts
from todflow_env.batch import OFF, ON
from todflow_env.bits import act_bits
from todflow_sim.corpus import Corpus
from todflow_sim.dialogue import Turn
from todflow_sim.engine.records import Array
from todflow_sim.errors import InputError
from todflow_sim.language import Context
from todflow_sim.scoring import PredictedTurn, Predictions
from todflow_sim.scoring.predictions import by_dialogue_id

Choice = Literal["violation", "uniform", "first"]


def violation_rates(candidates: Array, masks: Array, can_weight: float = 1.0) -> Array:
    """(turns, k): acts outside Can and Shd acts left out, as a share of the acts made and the Shd acts due."""
    banned, due = (masks[:, None] == OFF), (masks[:, None] == ON)
    violations = can_weight * (candidates & banned).sum(axis=2) + (due & ~candidates).sum(axis=2)
    chances = can_weight * candidates.sum(axis=2) + due.sum(axis=2)
    return violations / np.where(chances > 0, chances, 1)


class Candidates:
    """Several systems' responses to each system turn of some logged dialogues, with their acts."""

    def __init__(self, corpus: Corpus, systems: Mapping[str, Predictions], labeller: Labeller) -> None:
        self.corpus, self.names = corpus, list(systems)
        predictions = {name: by_dialogue_id(own, name) for name, own in systems.items()}
        number_of = by_dialogue_id({id_: number for number, id_ in enumerate(corpus.ids)}, corpus.name)
        ids = list(predictions[self.names[0]])
        if stray := [id_ for id_ in ids if id_ not in number_of]:
            raise InputError(f"{self.names[0]}: dialogue {stray[0]!r} is not in {corpus.name}")
        ids.sort(key=number_of.__getitem__)
        dialogues = {number_of[id_]: corpus.dialogue(number_of[id_]).turns for id_ in ids}
        steps = annotated_steps(corpus, np.array(list(dialogues)))
        self.steps = steps = steps[
            np.array([_is_spoken(dialogues[n][at]) for n, at in zip(steps.dialogue, steps.position, strict=True)])
        ]
        self.lengths = dict(zip(ids, np.bincount(steps.dialogue)[list(dialogues)].tolist(), strict=True))
        self.responses = [self._responses(name, own) for name, own in predictions.items()]
        """By system, and then by step."""

        services = [corpus.services[position] for position in steps.service]
        contexts = [
            Context(service.name, last_user_acts(dialogues[number][:position]))
            for service, number, position in zip(services, steps.dialogue, steps.position, strict=True)
        ]
        labels = (zip(labeller(own, contexts), services, strict=True) for own in self.responses)
        self.acts = np.stack([[act_bits(*pair, corpus.n_slots) for pair in own] for own in labels], axis=1)
        """(steps, systems, bits)"""

    def _responses(self, name: str, predictions: Predictions) -> list[str]:
        for id_, length in self.lengths.items():
            if (found := len(predictions.get(id_, ()))) != length:
                raise InputError(
                    f"{name}: dialogue {id_!r} has {length} system turns, but the predictions have {found}"
                )
        return [turn.response for id_ in self.lengths for turn in predictions[id_]]

    def choose(
        self, order: Sequence[str], masks: Array, choice: Choice = "violation", can_weight: float = 1.0, seed: int = 0
    ) -> Array:
        """For each step, the position in `names` of one of the systems in `order`. A tie goes to the earlier."""
        systems = np.array([self.names.index(name) for name in order])
        match choice:
            case "violation":
                return systems[violation_rates(self.acts[:, systems], masks, can_weight).argmin(axis=1)]
            case "uniform":
                return np.random.default_rng(seed).choice(systems, len(self.steps))
            case "first":
                return np.full(len(self.steps), systems[0])

    def predictions(self, chosen: Array) -> Predictions:
        """The chosen responses alone. Without states or domains of their own they are scored on the gold states."""
        turns = (PredictedTurn(self.responses[system][step]) for step, system in enumerate(chosen))
        return {id_: [next(turns) for _ in range(length)] for id_, length in self.lengths.items()}


def _is_spoken(turn: Turn) -> bool:
    """A reply that follows a deduced booking stands at that booking's position."""
    return turn.call is None or turn.call.inferred
