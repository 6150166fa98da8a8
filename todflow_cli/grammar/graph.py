"""The grammar of `graph`."""

import argparse
from typing import Any

from todflow_cli.grammar.options import DATA, command, configurable

CONFIG_HELP = "a YAML file of settings, which options override"


def _graph_command(commands: Any, name: str, help_: str) -> argparse.ArgumentParser:
    learning = name == "learn"
    parser = command(commands, name, f"graph:{name}", help_, *DATA, "rules", "seed", *["graph"] * (not learning))
    if learning:
        parser.add_argument("config", nargs="?", help=CONFIG_HELP)
    else:
        parser.add_argument(
            "file", nargs="?", metavar="GRAPH", help="a graph file or a run folder (default: learn one)"
        )
        parser.add_argument("--config", metavar="FILE", help=CONFIG_HELP)
    parser.add_argument("--method", choices=["pooled", "paper", "bc", "msg2"], help="the learner (default: pooled)")
    speakers = ["system", "user", *["both"] * learning]
    parser.add_argument("--speaker", choices=speakers, default="system", help="whose acts (default: system)")
    configurable(parser, "graph.threshold=0.05 or graph.can_only=true")
    return parser


def add_commands(commands: Any) -> None:
    learn = _graph_command(commands, "learn", "Learn a graph from the training split.")
    learn.add_argument("--out", default="graph.json", metavar="FILE", help="default: graph.json")
    learn.add_argument("--force", action="store_true", help="replace the file if it exists")

    _graph_command(commands, "score", "Score a graph's mask on logged dialogues.")

    draw = _graph_command(commands, "draw", "Draw a service's graph, or one act's.")
    draw.add_argument("--service", metavar="NAME", help="default: the first")
    draw.add_argument("--act", help="only this act, such as book or 'request(area)'")
    draw.add_argument("--out", default="graph.svg", metavar="FILE", help=".svg, .png or .dot (default: graph.svg)")

    explain = _graph_command(commands, "explain", "Say which rule allowed, forced or blocked each act in a dialogue.")
    explain.add_argument("--dialogue", metavar="ID", help="a logged dialogue (default: the split's first)")
    explain.add_argument("--step", type=int, metavar="N", help="only the speaker's Nth step, from 1, and in full")
