"""Gathers settings from a YAML file, the named options and `--set`, each overriding the one before."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from todflow_agents.config import Seed
from todflow_env.config import convert
from todflow_sim.errors import InputError
from todflow_sim.storage import decode, read


class _Seeded(Struct):
    seed: Seed


class _Services(Struct):
    services: str | list[str]


def _dangers(settings: dict[str, Any]) -> Iterator[str]:
    """What a config from a stranger must not do unasked."""
    for key in ("agents", "baselines"):
        names = settings.get(key)
        if isinstance(names, dict):
            names = [own.get("agent", name) if isinstance(own, dict) else name for name, own in names.items()]
        for name in map(str, names if isinstance(names, list) else ()):
            if ":" in name and not Path(name).is_dir():
                yield f"would import and run {name!r}"
    values: list[Any] = [settings]
    for value in values:
        if isinstance(value, dict) and any(key.rpartition(".")[2] == "endpoint" for key in value):
            yield "names an `endpoint`, which would be sent your API key"
        values += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def take_seed(settings: dict[str, Any]) -> int:
    return convert({"seed": settings.pop("seed", 0)}, _Seeded).seed


def gather(arguments: Namespace, *more: str) -> dict[str, Any]:
    """Only the settings that the user gave. `more` names options of this command that are settings too."""
    file = getattr(arguments, "config", None)
    settings = read(Path(file), dict[str, Any]) if file else {}
    if not getattr(arguments, "trust", False) and (danger := next(_dangers(settings), None)):
        raise InputError(f"{file} {danger}. If that is what you want, add --trust.")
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
        names = convert({"services": services}, _Services).services
        settings["services"] = (names if isinstance(names, str) else ",".join(names)).split(",")
    return {name: value for name, value in settings.items() if value != "null"}
