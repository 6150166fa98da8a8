"""Options that commands share."""

import argparse
from typing import Any

AGENT_HELP = "rule, random, eager, cloned, llm, a run folder, or module:object"


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**31:
        raise ValueError(text)
    return int(text)


# Options that are settings of the environment or of a run. Left out, they are None, and the config's default holds.
SETTINGS: dict[str, dict[str, Any]] = {
    "corpus": {"metavar": "NAME", "help": "demo (the default), sgd, multiwoz, or the path of your own domain"},
    "data": {"metavar": "PATH", "help": "SGD's or MultiWOZ's folder or zip; without it, the corpus is downloaded once"},
    "split": {"help": "what to measure on: a split of the corpus, tune or heldout (default: the held-out one)"},
    "train-split": {"metavar": "SPLIT", "help": "what to learn from (default: train)"},
    "services": {"metavar": "NAME", "nargs": "+", "help": "keep to dialogues that use only these services"},
    "noise": {"type": float, "help": "how noisy the channel is, from 0 to 1"},
    "user": {"metavar": "PERSONA", "help": "typical (the default), cooperative, terse, impatient, indecisive or mixed"},
    "goals": {
        "type": int,
        "metavar": "N",
        "help": "play N goals sampled from the database in place of the logged ones",
    },
    "mask": {"choices": ["enforce", "advise", "none"], "help": "what the graph's mask does (default: enforce)"},
    "shaping": {"type": float, "metavar": "WEIGHT", "help": "scales reward shaping in training; 0 turns it off"},
    "graph": {"metavar": "FILE", "help": "a graph file, or a learner: pooled (the default), paper, bc or msg2"},
    "rules": {
        "metavar": "RULE",
        "action": "append",
        "help": "a rule in plain text, or a file of them; may be repeated",
    },
    "seed": {"type": seed, "help": "default: 0"},
}
DATA = ("corpus", "data", "split", "train-split", "services")


def command(commands: Any, name: str, handler: str, help_: str, *settings: str) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(name, help=help_, description=help_)
    parser.set_defaults(handler=handler, settings=[setting.replace("-", "_") for setting in settings])
    for setting in settings:
        parser.add_argument(f"--{setting}", **SETTINGS[setting])
    parser.add_argument("--json", action="store_true", help="print only JSON on standard output")
    return parser


def configurable(parser: argparse.ArgumentParser, example: str) -> None:
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help=f"any other setting, such as {example}"
    )
    parser.add_argument("--trust", action="store_true", help="let the config import agents and name an endpoint")
