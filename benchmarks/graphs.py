"""Scores every learner's graph on held-out logs, and the rule agent under the default mask."""

import argparse
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import sklearn.tree  # noqa: F401 (imported here, so that no learner's time includes it)

from todflow_agents import evaluate
from todflow_env.config import EnvConfig, convert
from todflow_env.graph.grounding import GroundedGraph
from todflow_env.graph.learning import BC, METHODS, MSG2, Learner, Paper, Pooled, corpus_graph, learn_graph
from todflow_env.graph.model import SPEAKERS
from todflow_env.graph.scoring import MaskScore, score_graph
from todflow_sim.acts import SystemAct
from todflow_sim.corpus import Corpus
from todflow_sim.engine.records import Array
from todflow_sim.loading import load_corpus
from todflow_sim.replay import logged_steps
from todflow_sim.storage import read

COLUMNS = ("Recall", "Acts allowed", "Literals an act", "Shd precision", "Shd recall")
THRESHOLDS = (0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001)


def table(title: str, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    header = list(header)
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def cells(*scores: MaskScore) -> list[str]:
    """The scores' unweighted means."""
    recall, allowed, literals, due = np.mean([(s.recall, s.allowed, s.literals, s.should_recall) for s in scores], 0)
    precisions = [score.should_precision for score in scores if score.should_precision is not None]
    should = [f"{np.mean(precisions):.2%}", f"{due:.1%}"] if precisions else ["-", "-"]
    return [f"{recall:.2%}", f"{allowed:.2f}", f"{literals:.1f}", *should]


def single_service(corpus: Corpus, numbers: Array) -> Array:
    return np.array([len(set(corpus.visited(number))) == 1 for number in numbers])


def paper_protocol(sgd: Corpus) -> None:
    training, held_out = (numbers[single_service(sgd, numbers)] for numbers in map(sgd.select, ("train", "heldout")))
    steps = {speaker: logged_steps(sgd, held_out, speaker == "user") for speaker in SPEAKERS}
    services, rows = np.unique(steps["system"].service), {speaker: [] for speaker in SPEAKERS}
    for name, learner in METHODS.items():
        start = time.process_time()
        graph = learn_graph(sgd, training, learner, SPEAKERS)
        seconds = time.process_time() - start
        for speaker, own in steps.items():
            grounded = GroundedGraph(graph, sgd, speaker)
            scores = (score_graph(grounded, own[own.service == service]) for service in services)
            rows[speaker].append([name, *cells(*scores), *[f"{seconds:.1f}"] * (speaker == "system")])
    title = f"SGD, means over {len(services)} services: {len(training):,} dialogues, and {len(held_out)} held out"
    table(title, ["Learner", *COLUMNS, "CPU seconds"], rows["system"])
    table("The same graphs on the user's acts", ["Learner", *COLUMNS], rows["user"])


def sgd_logs(sgd: Corpus) -> None:
    held_out, dev = sgd.select("heldout"), logged_steps(sgd, sgd.select("dev"))
    seen = {name for number in sgd.select("train") for name in sgd.visited(number)}
    unseen = dev[np.array([service.name not in seen for service in sgd.services])[dev.service]]
    parts = {
        "heldout": logged_steps(sgd, held_out),
        "heldout, multi-service dialogues": logged_steps(sgd, held_out[~single_service(sgd, held_out)]),
        "dev": dev,
        f"dev, the {len(np.unique(unseen.service))} unseen services": unseen,
    }
    graphs = {learner.name: GroundedGraph(corpus_graph(sgd, "train", learner), sgd) for learner in (Pooled(), Paper())}
    rows = (
        [name, part, f"{len(steps):,}", *cells(score_graph(graph, steps))]
        for name, graph in graphs.items()
        for part, steps in parts.items()
    )
    table("SGD, over all steps", ["Learner", "Logs", "Steps", *COLUMNS], rows)


def multiwoz_logs(multiwoz: Corpus, train_split: str) -> None:
    steps = logged_steps(multiwoz, multiwoz.select("test", train_split))
    spoken = steps[~steps.acts[:, [SystemAct.SEARCH, SystemAct.BOOK]].any(axis=1)]

    def row(learner: Learner) -> list[str]:
        graph = GroundedGraph(corpus_graph(multiwoz, train_split, learner), multiwoz)
        return [*cells(score_graph(graph, steps)), *cells(score_graph(graph, spoken))[:2]]

    paper = convert(read(Path(__file__).parents[1] / "configs" / "graph-paper-multiwoz.yaml", dict), EnvConfig).graph
    header = [*COLUMNS, "Recall, spoken", "Acts allowed, spoken"]
    rows = ([learner.name, *row(learner)] for learner in (Pooled(), paper, BC(), MSG2(order=0.9)))
    table(f"MultiWOZ test: {len(steps):,} steps, {len(spoken):,} of them spoken", ["Learner", *header], rows)
    curve = ([threshold, *(found := row(Pooled(threshold)))[:2], *found[-2:]] for threshold in THRESHOLDS)
    table("The pooled graph's recall against its size", ["`threshold`", *header[:2], *header[-2:]], curve)


def rule_agent(worlds: list[dict[str, object]]) -> None:
    rows = []
    for world in worlds:
        for name, user in (("clean", {}), ("noise 0.3, mixed users", {"noise": 0.3, "user": "mixed"})):
            played = [evaluate("rule", mask=mask, **world, **user) for mask in ("none", "enforce")]
            success, needless = (
                [np.mean([row[key] for row in rows]) for rows in played] for key in ("success", "needless")
            )
            figures = [*(f"{share:.1%}" for share in success), *(f"{count:.3f}" for count in needless)]
            rows.append([world["corpus"], name, len(played[0]), *figures])
    header = [
        "Corpus",
        "Channel",
        "Goals",
        "Success, no mask",
        "Success, masked",
        "Needless, no mask",
        "Needless, masked",
    ]
    table("The rule agent on held-out goals", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sgd", help="SGD's folder or zip; downloaded if left out")
    parser.add_argument("--multiwoz", help="MultiWOZ's folder or zip; downloaded if left out")
    parser.add_argument("--train-split", default="train", help="MultiWOZ's")
    args = parser.parse_args()

    sgd = load_corpus("sgd", args.sgd)
    sgd_logs(sgd)
    paper_protocol(sgd)
    multiwoz_logs(load_corpus("multiwoz", args.multiwoz), args.train_split)
    multiwoz = {"corpus": "multiwoz", "data": args.multiwoz, "train_split": args.train_split}
    rule_agent([{"corpus": "sgd", "data": args.sgd}, multiwoz, {"corpus": "demo"}])


if __name__ == "__main__":
    main()
