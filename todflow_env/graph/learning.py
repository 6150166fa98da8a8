"""Learns a graph from logged dialogues."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from todflow_env.graph.model import FlowGraph, Speaker
from todflow_env.graph.pooled import Pooled, learn_pooled
from todflow_sim.corpus import Corpus
from todflow_sim.engine.records import Array
from todflow_sim.errors import InputError
from todflow_sim.replay import logged_steps
from todflow_sim.splits import split_name
from todflow_sim.storage import cached, code_digest, digest

Learner = Pooled


def learn_graph(
    corpus: Corpus, numbers: Array, learner: Learner | None = None, speakers: Sequence[Speaker] = ("system",)
) -> FlowGraph:
    """The graph of some of a corpus's dialogues."""
    learner, rules = learner or Pooled(), []
    for speaker in speakers:
        steps = logged_steps(corpus, numbers, by_user=speaker == "user")
        if len(steps) == 0:
            raise InputError(f"{corpus.name} has no dialogue to learn a graph from in this split and these services")
        rules += learn_pooled(corpus, steps, speaker, learner)
    return FlowGraph(corpus=corpus.name, method=str(learner.__struct_config__.tag), rules=rules)


def corpus_graph(corpus: Corpus, train_split: str, learner: Learner) -> FlowGraph:
    """The system's graph for a whole training split, learned once and then read from the cache."""
    numbers = corpus.select(train_split, train_split)
    settings = msgspec.json.encode(learner)
    key = digest([corpus.folder.name, split_name(train_split), settings, code_digest(Path(__file__).parent)])
    folder = cached("graphs", key, lambda folder: learn_graph(corpus, numbers, learner).save(folder / "graph.json"))
    return FlowGraph.load(folder / "graph.json")
