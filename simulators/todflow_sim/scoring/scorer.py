"""Scores a system's responses against a split of MultiWOZ 2.1."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from sacrebleu import BLEU

from todflow_sim.errors import InputError
from todflow_sim.readers.download import download
from todflow_sim.readers.source import Source
from todflow_sim.scoring.completion import ScoredTurn, completion, estimate_domains
from todflow_sim.scoring.gold import load_gold
from todflow_sim.scoring.predictions import PredictedTurn, Predictions, State, by_dialogue_id
from todflow_sim.scoring.responses import bleu_form, placeholder_classes
from todflow_sim.scoring.venues import Venues


class Scores(Struct, frozen=True):
    """Inform, Success and BLEU run from 0 to 100. Combined is the mean of the first two, plus BLEU."""

    inform: float
    success: float
    bleu: float
    combined: float
    dialogues: int
    """How many were scored. Published figures cover all 1,000 of the test split."""


class Scorer:
    """`data` is a folder or a zip of MultiWOZ 2.1 with its tables. Without it the corpus is downloaded, once."""

    def __init__(self, data: str | Path | None = None, split: str = "test") -> None:
        source = Source(Path(data).expanduser() if data else download("multiwoz"))
        self.split = split
        self._gold = load_gold(source, split)
        self._venues = Venues(source)

    @cached_property
    def references(self) -> dict[str, list[str]]:
        """Each dialogue's gold responses, delexicalised and in the form that `normalise_placeholders` gives."""
        return {id_: [turn.response for turn in dialogue.turns] for id_, dialogue in self._gold.items()}

    def score(self, predictions: Predictions) -> Scores:
        """Scores the dialogues that `predictions` has, which may be a sample of the split."""
        predictions = by_dialogue_id(predictions, "predictions")
        for id_, turns in predictions.items():
            self._check(id_, turns)
        outcomes = [completion(self._gold[id_].goal, turns, self._venues) for id_, turns in self._turns(predictions)]
        inform, success = (100 * sum(passed) / len(outcomes) for passed in zip(*outcomes, strict=True))
        hypotheses = [bleu_form(turn.response) for turns in predictions.values() for turn in turns]
        references = [turn.bleu_form for id_ in predictions for turn in self._gold[id_].turns]
        bleu = BLEU().corpus_score(hypotheses, [references]).score
        return Scores(inform, success, bleu, (inform + success) / 2 + bleu, len(predictions))

    def _check(self, id_: str, turns: list[PredictedTurn]) -> None:
        if id_ not in self._gold:
            raise InputError(f"dialogue {id_!r} is not in MultiWOZ's {self.split} split")
        if len(turns) != (expected := len(self._gold[id_].turns)):
            raise InputError(f"dialogue {id_!r} has {expected} system turns, but the predictions have {len(turns)}")

    def _turns(self, predictions: Predictions) -> Iterator[tuple[str, list[ScoredTurn]]]:
        """Each dialogue's turns. A system's own states, or domains, serve only if every turn has them."""
        own_states = all(turn.state is not None for turns in predictions.values() for turn in turns)
        own_domains = all(turn.active_domains is not None for turns in predictions.values() for turn in turns)
        for id_, turns in predictions.items():
            gold = self._gold[id_].turns
            states = [_lower(turn.state or {}) for turn in turns] if own_states else [turn.state for turn in gold]
            named = ([domain.lower() for domain in turn.active_domains or ()] for turn in turns)
            parts = zip(turns, states, named if own_domains else estimate_domains(states), gold, strict=True)
            scored = [
                ScoredTurn(placeholder_classes(turn.response), state, domains, truth.booked)
                for turn, state, domains, truth in parts
            ]
            yield id_, scored


def _lower(state: State) -> State:
    return {domain.lower(): slots for domain, slots in state.items()}
