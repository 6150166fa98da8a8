"""The NLU's act F1 on logged utterances, and how often a simulated turn survives being said and read back."""

import argparse
import random
import time
from collections.abc import Sequence

import numpy as np

from todflow_sim.corpus import Corpus
from todflow_sim.dialogue import Act, Turn
from todflow_sim.language import Context, Language, load_language
from todflow_sim.language.context import in_context
from todflow_sim.loading import load_corpus
from todflow_sim.personas import corpus_habits
from todflow_sim.policy import rule_policy
from todflow_sim.simulator import GoalSet, Simulator
from todflow_sim.values import normalise

Pairs = list[tuple[Turn, Context]]


def items(acts: Sequence[Act], values: bool, refer: str = "refer") -> set[tuple[str, ...]]:
    """`refer` is the type that a refer act counts as. With "", it is left out."""
    kinds = (refer if act.type == "refer" else act.type for act in acts)
    return {
        (act.service, kind, act.slot, normalise(act.value) if values else "")
        for act, kind in zip(acts, kinds, strict=True)
        if kind
    }


def f1(pairs: Pairs, read: list[list[Act]], values: bool = False, refer: str = "") -> float:
    sets = [
        (items(turn.acts, values, refer), items(acts, values, refer))
        for (turn, _), acts in zip(pairs, read, strict=True)
    ]
    return 200 * sum(len(gold & found) for gold, found in sets) / sum(len(gold) + len(found) for gold, found in sets)


def simulate(corpus: Corpus, split: str, train_split: str, n: int) -> list[list[Turn]]:
    """The rule agent's dialogues with every persona."""
    goals = GoalSet(corpus, corpus.select(split, train_split))
    chosen = goals.playable[:: max(1, len(goals.playable) // n)][:n]
    simulator = Simulator(corpus, len(chosen), goals, corpus_habits(corpus, train_split), "mixed", record=True)
    observations = np.zeros((len(chosen), simulator.n_features), np.float32)
    simulator.reset(observations, simulator.all_rows, chosen)
    while len(rows := np.flatnonzero(simulator.states["ending"] == 0)):
        simulator.step(observations, rule_policy(observations), rows)
    return simulator.turns


def spoken(corpus: Corpus, dialogues: list[list[Turn]], speaker: str, restrict: bool) -> Pairs:
    """With `restrict`, each context lists the services of its dialogue."""
    pairs: Pairs = []
    for turns in dialogues:
        services = sorted({act.service for turn in turns for act in turn.acts}) if restrict else []
        pairs += (pair for pair in in_context(turns, corpus, services) if pair[0].speaker == speaker)
    return pairs


def report_logs(language: Language, dialogues: list[list[Turn]]) -> None:
    if any(turn.text for turns in dialogues for turn in turns):
        print("logged utterances          turns  act F1  with values  refer as inform")
    for speaker, restrict in (("user", False), ("user", True), ("system", False)):
        if pairs := [pair for pair in spoken(language.corpus, dialogues, speaker, restrict) if pair[0].text]:
            read = language.understand([turn.text for turn, _ in pairs], speaker, [context for _, context in pairs])
            scores = (
                f"{f1(pairs, read):7.1f} {f1(pairs, read, values=True):12.1f} {f1(pairs, read, refer='inform'):16.1f}"
            )
            print(f"{speaker + ', services given' * restrict:24} {len(pairs):7} {scores}")


def report_round_trip(language: Language, dialogues: list[list[Turn]]) -> None:
    print("simulated turns            turns  exact %  said/s  read/s")
    for speaker, restrict in (("user", False), ("user", True), ("system", False)):
        pairs, rng = spoken(language.corpus, dialogues, speaker, restrict), random.Random(0)
        start = time.process_time()
        texts = [language.say(turn, rng) for turn, _ in pairs]
        middle = time.process_time()
        read = language.understand(texts, speaker, [context for _, context in pairs])
        rates = f"{len(pairs) / (middle - start):7.0f} {len(pairs) / (time.process_time() - middle):7.0f}"
        exact = np.mean(
            [items(turn.acts, True) == items(acts, True) for (turn, _), acts in zip(pairs, read, strict=True)]
        )
        print(f"{speaker + ', services given' * restrict:24} {len(pairs):7} {100 * exact:8.2f} {rates}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="demo")
    parser.add_argument("--data")
    parser.add_argument("--train-split", default="train")
    parser.add_argument("--split", help="by default, the corpus's own for reports")
    parser.add_argument("--episodes", type=int, default=500, help="for the round trip")
    options = parser.parse_args()
    corpus = load_corpus(options.corpus, options.data)
    split, language = options.split or corpus.report_split, load_language(corpus, options.train_split)

    start = time.process_time()
    language.say(Turn("user"), random.Random(0))
    times = [f"templates {time.process_time() - start:.1f} s"]
    for speaker in ("user", "system"):
        start = time.process_time()
        language.understand(["well then"], speaker, [Context()])
        times.append(f"{speaker} NLU {time.process_time() - start:.1f} s")
    print(f"{corpus.name}, {split}. CPU time to learn or load: {', '.join(times)}")
    report_logs(language, [corpus.dialogue(number).turns for number in corpus.select(split, options.train_split)])
    report_round_trip(language, simulate(corpus, split, options.train_split, options.episodes))


if __name__ == "__main__":
    main()
