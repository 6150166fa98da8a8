"""Learns a graph from logged dialogues."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import msgspec

from todflow_env.graph.completion import ServiceLearner, learn_by_service
from todflow_env.graph.methods import BC, METHODS, MSG2, Learner, Paper, Pooled
from todflow_env.graph.model import SPEAKERS, FlowGraph, Speaker
from todflow_env.graph.msg2 import msg2_conditions
from todflow_env.graph.paper import cloned_conditions, paper_conditions
from todflow_env.graph.pooled import learn_pooled
from todflow_sim.corpus import Corpus
from todflow_sim.engine.records import Array
from todflow_sim.errors import InputError
from todflow_sim.replay import Steps, logged_steps
from todflow_sim.splits import split_name
from todflow_sim.storage import cached, code_digest, digest

__all__ = ["BC", "METHODS", "MSG2", "Learner", "Paper", "Pooled", "corpus_graph", "learn_graph"]


def learn_graph(
    corpus: Corpus, numbers: Array, learner: Learner | None = None, speakers: Sequence[Speaker] = ("system",)
) -> FlowGraph:
    """The graph of some of a corpus's dialogues."""
    learner = learner or Pooled()
    return learn_from_steps(corpus, learning_steps(corpus, numbers, learner, speakers), learner, speakers)


def learning_steps(
    corpus: Corpus, numbers: Array, learner: Learner, speakers: Sequence[Speaker] = ("system",)
) -> dict[Speaker, Steps]:
    # To the paper, a step of one speaker's is a case against the other's acts.
    needed = speakers if isinstance(learner, Pooled) else SPEAKERS
    return {speaker: logged_steps(corpus, numbers, by_user=speaker == "user") for speaker in needed}


def learn_from_steps(
    corpus: Corpus, steps: dict[Speaker, Steps], learner: Learner, speakers: Sequence[Speaker] = ("system",)
) -> FlowGraph:
    if not all(map(len, steps.values())):
        raise InputError(f"{corpus.name} has no dialogue to learn a graph from in this split and these services")
    if isinstance(learner, Pooled):
        rules = [rule for speaker in speakers for rule in learn_pooled(corpus, steps[speaker], speaker, learner)]
    else:
        rules = list(learn_by_service(corpus, steps, speakers, _service_learner(learner)))
    return FlowGraph(corpus=corpus.name, method=learner.name, rules=rules)


def _service_learner(learner: Paper | BC | MSG2) -> ServiceLearner:
    match learner:
        case Paper():
            return partial(paper_conditions, config=learner)
        case BC():
            return partial(cloned_conditions, config=learner)
        case MSG2():
            return partial(msg2_conditions, config=learner)


def corpus_graph(
    corpus: Corpus, train_split: str, learner: Learner, speakers: Sequence[Speaker] = ("system",)
) -> FlowGraph:
    """The graph of a whole training split, learned once and then read from the cache."""

    def build(folder: Path) -> None:
        learn_graph(corpus, corpus.select(train_split, train_split), learner, speakers).save(folder / "graph.json")

    settings = msgspec.json.encode([learner, speakers])
    key = digest([corpus.folder.name, split_name(train_split), settings, code_digest(Path(__file__).parent)])
    return FlowGraph.load(cached("graphs", key, build) / "graph.json")
