"""A few-shot prompted language model as a dialogue policy. It reads and writes acts without their values."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import accumulate

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from todflow_agents.language_models import Completer, Prompt
from todflow_agents.options import LLMConfig
from todflow_agents.protocol import Percept, View
from todflow_env.bits import act_bits
from todflow_sim.acts import N_SYSTEM_SLOT_ACTS, SYSTEM_ACTS
from todflow_sim.corpus import Corpus
from todflow_sim.dialogue import Act, Turn
from todflow_sim.engine.records import Array
from todflow_sim.schema import Service

INSTRUCTION = "Give the dialogue system's next acts, as in the examples."
NEAR = 0.3  # an answer stands for an act if less than this share of its letters differ, as in the paper's code


# The user's acts are worded apart from the system's, or a small model would hand them straight back.
_USER_WORDS = {"inform": "gave", "refer": "gave", "request": "asked for", "inform_intent": "wants to"}


def _plain(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))


def write_acts(acts: Sequence[Act], by_user: bool = False) -> str:
    """Such as `request pickup city, req more`. Plain words take far fewer tokens than `request(pickup_city)`."""
    words = _USER_WORDS if by_user else {}
    phrases = (
        f"{words.get(act.type, act.type)} {act.value if act.type == 'inform_intent' else act.slot}" for act in acts
    )
    return ", ".join(dict.fromkeys(map(_plain, phrases))) or "nothing"


def system_phrases(service: Service) -> dict[str, Act]:
    """Each system act of a service, by its wording."""
    kinds = SYSTEM_ACTS[:N_SYSTEM_SLOT_ACTS]
    acts = [Act(kind, slot, service=service.name) for slot in service.slot_names for kind in kinds]
    acts += (Act(kind, service=service.name) for kind in SYSTEM_ACTS[N_SYSTEM_SLOT_ACTS:])
    return {write_acts([act]): act for act in acts}


def read_acts(answer: str, phrases: Mapping[str, Act]) -> list[Act]:
    """The acts in the first line of a model's answer. What is near none of the phrases is dropped."""
    line = re.sub(r"(?i)^\W*output:", "", answer).strip().partition("\n")[0]
    nearest = (
        process.extractOne(_plain(phrase), list(phrases), scorer=Levenshtein.normalized_distance, score_cutoff=NEAR)
        for phrase in re.split(r"[,;.]", line)
    )
    return list(dict.fromkeys(phrases[found[0]] for found in nearest if found))


def write_example(given: str, answer: str = "") -> str:
    return f"Input: {given}\nOutput: {answer}".rstrip()


def fitting(examples: Iterable[str], room: float) -> list[str]:
    """As many of the examples, from the first on, as fit in a number of words."""
    examples = list(examples)
    return examples[: bisect_right(list(accumulate(len(example.split()) for example in examples)), room)]


def write_steps(turns: Sequence[Turn], annotated: bool = False) -> list[tuple[str, str]]:
    """For each system step, what it answers and its acts. The last pair is the step to come, and has no acts.

    With `annotated`, a call that the reader deduced is no step, though a search's result is still shown.
    """
    steps, news = [], list[str]()
    for turn in turns:
        deduced = annotated and turn.call is not None and turn.call.inferred
        if turn.speaker == "user":
            news.append(f"user {write_acts(turn.acts, by_user=True)}")
        elif not deduced:
            steps.append(("; ".join(news), write_acts(turn.acts)))
            news = []
        if turn.call and turn.acts[0].type == "search":
            news.append(f"database found {('none', 'one', 'several')[min(turn.call.count, 2)]}")
        elif turn.call and not deduced:
            news.append(f"database {turn.call.outcome}")
    return [*steps, ("; ".join(news), "")]


class PromptedAgent:
    """Shows a model the steps of some training dialogues of the active service, and then the dialogue so far."""

    view: View = "acts"

    def __init__(
        self,
        corpus: Corpus,
        train_split: str = "train",
        config: LLMConfig | None = None,
        seed: int = 0,
        annotated: bool = False,
    ) -> None:
        self.corpus, self.config, self.annotated = corpus, config or LLMConfig(), annotated
        self.complete = Completer(self.config)
        shuffled = np.random.default_rng(seed).permutation(corpus.select(train_split, train_split)).tolist()
        self._numbers: dict[str, list[int]] = defaultdict(list)
        for number in sorted(shuffled, key=lambda number: len(corpus.visited(number))):
            for service in corpus.visited(number):
                self._numbers[service].append(number)
        self._others = shuffled
        self._examples = cache(self._write_examples)
        self._phrases = {service.name: system_phrases(service) for service in corpus.services}

    def _write_examples(self, service: str) -> list[str]:
        """Those that show a new answer come first, since few may fit. A service that has no logs borrows others'."""
        steps = [
            step
            for number in (self._numbers[service] or self._others)[: self.config.shots]
            for step in write_steps(self.corpus.dialogue(number).turns, self.annotated)[:-1]
        ]
        novel = {answer: (given, answer) for given, answer in steps}
        return [write_example(*step) for step in dict.fromkeys([*novel.values(), *steps])]

    def prompt(self, history: Sequence[Turn], service: Service) -> Prompt:
        """The history may take a third of the words, and loses its oldest steps first. Examples fill the rest."""
        *past, question = (write_example(*step) for step in write_steps(history, self.annotated))
        room = self.complete.prompt_words - len(f"{INSTRUCTION} {question}".split())
        recent = fitting(reversed(past), room / 3)[::-1]
        examples = fitting(self._examples(service.name), room - len(" ".join(recent).split()))
        parts = [INSTRUCTION, *examples, "The dialogue so far:", *recent, question]
        return Prompt("\n\n".join(parts), tuple(self._phrases[service.name]))

    def reset(self, rows: Array) -> None:
        pass

    def act(self, percept: Percept) -> Array:
        return self.candidates(percept, 1)[:, 0]

    def candidates(self, percept: Percept, k: int) -> Array:
        services = [self.corpus.services[position] for position in percept.services]
        answers = self.complete(list(map(self.prompt, percept.histories, services)), k)
        bits = np.zeros((len(services), k, percept.masks.shape[1]), bool)
        for rows, own, service in zip(bits, answers, services, strict=True):
            acts = (read_acts(answer, self._phrases[service.name]) for answer in own)
            rows[:] = [act_bits(one, service, self.corpus.n_slots) for one in acts]
        return bits
