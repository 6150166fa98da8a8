"""The grammar of `graph`."""

import argparse
from typing import Any

from todflow_cli.grammar.options import DATA, command, configurable


def _learner_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--method", choices=["pooled", "paper", "bc", "msg2"], help="the learner (default: pooled)")
    configurable(parser, "graph.threshold=0.05 or graph.can_only=true")


def add_commands(commands: Any) -> None:
    learn = command(commands, "learn", "graph:learn", "Learn a graph from the training split.", *DATA, "seed")
    learn.add_argument("config", nargs="?", help="a YAML file of settings, which options override")
    learn.add_argument("--speaker", choices=["system", "user", "both"], default="system", help="whose conditions")
    learn.add_argument("--out", default="graph.json", metavar="FILE", help="default: graph.json")
    learn.add_argument("--force", action="store_true", help="replace the file if it exists")
    _learner_options(learn)

    score = command(
        commands, "score", "graph:score", "Score a graph's mask on logged dialogues.", *DATA, "graph", "seed"
    )
    score.add_argument("file", nargs="?", metavar="GRAPH", help="a graph file or a run folder (default: learn one)")
    score.add_argument("--config", metavar="FILE", help="a YAML file of settings, which options override")
    score.add_argument("--speaker", choices=["system", "user"], default="system", help="whose conditions")
    _learner_options(score)
