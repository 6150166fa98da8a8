"""The grammar of `graph`."""

from typing import Any

from todflow_cli.grammar.options import DATA, command, configurable


def add_commands(commands: Any) -> None:
    learn = command(commands, "learn", "graph:learn", "Learn a graph from the training split.", *DATA, "seed")
    learn.add_argument("--out", default="graph.json", metavar="FILE", help="default: graph.json")
    learn.add_argument("--force", action="store_true", help="replace the file if it exists")
    configurable(learn, "graph.threshold=0.05")

    score = command(
        commands, "score", "graph:score", "Score a graph's mask on logged dialogues.", *DATA, "graph", "seed"
    )
    score.add_argument("file", nargs="?", metavar="GRAPH", help="a graph file or a run folder (default: learn one)")
    configurable(score, "graph.threshold=0.05")
