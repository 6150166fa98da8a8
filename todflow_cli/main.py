"""The entry point. A command's module is imported only when it runs."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from todflow_cli.grammar import agents, data, graph, logs, study
from todflow_sim.errors import InputError, SettingError


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("todflow", description="Train and evaluate task-oriented dialogue policies.")
    parser.add_argument("--version", action="version", version=version("todflow-env"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    agents.add_commands(commands)
    study.add_commands(commands)
    logs.add_commands(commands)
    graphs = commands.add_parser("graph", help="Learn and inspect TOD-Flow graphs.")
    graph.add_commands(graphs.add_subparsers(required=True, metavar="COMMAND"))
    corpora = commands.add_parser("data", help="Download, inspect and start corpora.")
    data.add_commands(corpora.add_subparsers(required=True, metavar="COMMAND"))
    return parser


def _described(error: Exception, arguments: argparse.Namespace) -> str:
    if not isinstance(error, SettingError):
        return str(error) or "out of memory"
    places = [getattr(arguments, "config", None), "--set" if getattr(arguments, "set", None) else None]
    return f"{' or '.join(filter(None, places)) or 'bad setting'}: {error}"


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    # By default torch's threads spin while they wait, which stalls everything when another program has a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows cannot otherwise take every name
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    from todflow_cli.output import inert

    module, function = arguments.handler.split(":")
    try:
        getattr(importlib.import_module(f"todflow_cli.{module}"), function)(arguments)
    except (InputError, OSError, MemoryError) as error:
        print(f"todflow: {inert(_described(error, arguments))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
