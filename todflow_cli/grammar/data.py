"""The grammar of `data`."""

from typing import Any

from todflow_cli.grammar.options import DATA, command


def add_commands(commands: Any) -> None:
    download = command(commands, "download", "data:download", "Download a corpus to the cache.", "corpus")
    download.add_argument("name", nargs="?", metavar="CORPUS", help="sgd or multiwoz")
    command(commands, "stats", "data:stats", "Count a corpus's dialogues, rows and playable goals.", *DATA)
    init = command(commands, "init", "data:init", "Write a starter for your own domain.")
    init.add_argument("folder", nargs="?", default="my-domain", help="default: my-domain")
