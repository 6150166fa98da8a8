"""Gathers settings from a YAML file, the named options and `--set`, each overriding the one before."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from todflow_sim.errors import InputError
from todflow_sim.storage import decode, read


def gather(arguments: Namespace, *more: str) -> dict[str, Any]:
    """Only the settings that the user gave. `more` names options of this command that are settings too."""
    file = getattr(arguments, "config", None)
    settings = read(Path(file), dict[str, Any]) if file else {}
    for name in (*arguments.settings, *more):
        if (value := getattr(arguments, name)) is not None:
            settings[name] = value
    for assignment in getattr(arguments, "set", ()):
        path, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {assignment!r}")
        *parents, name = path.split(".")
        section = settings
        for parent in parents:
            if not isinstance(section.get(parent), dict):
                section[parent] = {"method": section[parent]} if parent == "graph" and parent in section else {}
            section = section[parent]
        section[name] = decode(f"value: {text}".encode(), dict[str, Any], f"--set {path}.yaml")["value"]
    if services := settings.get("services"):
        settings["services"] = ",".join([services] if isinstance(services, str) else services).split(",")
    return {name: value for name, value in settings.items() if value != "null"}
