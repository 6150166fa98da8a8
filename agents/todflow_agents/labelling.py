"""Reads the acts of MultiWOZ's delexicalised responses, with the simulator's NLU or with a prompted model."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import cycle
from typing import Protocol

import numpy as np

from todflow_agents.language_models import Completer, Prompt
from todflow_agents.llm import fitting, read_acts, system_phrases, write_acts, write_example
from todflow_agents.options import LLMConfig
from todflow_sim.corpus import Corpus
from todflow_sim.dialogue import Act, Row
from todflow_sim.language import Context, load_language
from todflow_sim.language.context import training_turns
from todflow_sim.language.text import kind_of
from todflow_sim.readers.multiwoz.ontology import slot_name
from todflow_sim.scoring import PLACEHOLDER_CLASSES, normalise_placeholders, placeholder_classes

INSTRUCTION = "Give the dialogue acts of the system's response, as in the examples."
MAX_EXAMPLES = 200  # for each service; more than any prompt holds
_HOLE = re.compile(r"\[(\w+)\]")


class Labeller(Protocol):
    def __call__(self, responses: Sequence[str], contexts: Sequence[Context]) -> list[list[Act]]:
        """The acts of each response."""


class Filler:
    """Puts values back into responses, since acts are learned from text that has them.

    A slot always takes its commonest value in the training dialogues, so nothing comes from the dialogue at hand.
    """

    def __init__(self, corpus: Corpus, train_split: str) -> None:
        turns = (turn for turn, _ in training_turns(corpus, train_split) if turn.speaker == "system")
        said = Counter((act.service, act.slot, act.value) for turn in turns for act in turn.acts if act.value)
        self.rows: dict[str, Row] = {service.name: {} for service in corpus.services}
        for (service, slot, value), _ in said.most_common():
            # Two slots with one value could not be told apart. Nor could a type called "hotel" be from its service.
            if slot and value not in (service, *self.rows[service].values()):
                self.rows[service].setdefault(slot, value)
        self._values = {service: self._by_class(row) for service, row in self.rows.items()}
        self._any = {kind: values for own in self._values.values() for kind, values in own.items()}

    @staticmethod
    def _by_class(row: Row) -> dict[str, list[str]]:
        values: dict[str, list[str]] = {}
        for slot, value in row.items():
            for kind in placeholder_classes(f"[{slot}]"):
                if kind != "time" or kind_of(value) == "time":  # a bare [time] is hardly ever a duration
                    values.setdefault(kind, []).append(value)
        return values

    def __call__(self, response: str, service: str) -> str:
        # A class such as `time` covers several slots, which take turns unless the placeholder names one.
        turns = {kind: cycle(own) for kind, own in (self._any | self._values[service]).items()}

        def by_slot(hole: re.Match[str]) -> str:
            spelling = hole[1].lower().rpartition("_")[2]
            slot = None if spelling in PLACEHOLDER_CLASSES else slot_name(service, spelling)
            return self.rows[service].get(slot or "", hole[0])

        def by_class(hole: re.Match[str]) -> str:
            return next(turns[hole[1]]) if hole[1] in turns else hole[1]

        return _HOLE.sub(by_class, normalise_placeholders(_HOLE.sub(by_slot, response)))


class NLULabeller:
    def __init__(self, corpus: Corpus, train_split: str = "train") -> None:
        self.language, self.fill = load_language(corpus, train_split), Filler(corpus, train_split)

    def __call__(self, responses: Sequence[str], contexts: Sequence[Context]) -> list[list[Act]]:
        texts = [self.fill(response, context.service) for response, context in zip(responses, contexts, strict=True)]
        filled = [Context(context.service, context.acts, [self.fill.rows[context.service]]) for context in contexts]
        return self.language.understand(texts, "system", filled)


class PromptedLabeller:
    """Shows a model some of the service's training responses with their acts, and then the response to label."""

    def __init__(
        self, corpus: Corpus, train_split: str = "train", config: LLMConfig | None = None, seed: int = 0
    ) -> None:
        self.complete, self.fill = Completer(config or LLMConfig()), Filler(corpus, train_split)
        self._phrases = {service.name: system_phrases(service) for service in corpus.services}
        self._examples: dict[str, list[str]] = {service.name: [] for service in corpus.services}
        logged = training_turns(corpus, train_split)
        for turn, _ in (logged[at] for at in np.random.default_rng(seed).permutation(len(logged))):
            if (
                turn.speaker == "system"
                and turn.acts
                and len(own := self._examples[turn.acts[-1].service]) < MAX_EXAMPLES
            ):
                own.append(write_example(" ".join(turn.text.split()), write_acts(turn.acts)))

    def _prompt(self, response: str, service: str) -> Prompt:
        question = write_example(" ".join(self.fill(response, service).split()))
        examples = fitting(
            self._examples[service], self.complete.prompt_words - len(f"{INSTRUCTION} {question}".split())
        )
        return Prompt("\n\n".join([INSTRUCTION, *examples, question]), tuple(self._phrases[service]))

    def __call__(self, responses: Sequence[str], contexts: Sequence[Context]) -> list[list[Act]]:
        services = [context.service for context in contexts]
        answers = self.complete(list(map(self._prompt, responses, services)))
        return [read_acts(own[0], self._phrases[service]) for own, service in zip(answers, services, strict=True)]
