"""A sweep's config, and the settings of each cell of its grid."""

from collections.abc import Iterator
from functools import reduce
from itertools import product
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct

from todflow_agents.config import Seed, TrainConfig
from todflow_agents.rl.config import Count
from todflow_agents.study.records import TRIALS
from todflow_env.config import EnvConfig
from todflow_sim.errors import InputError, unknown

Settings = dict[str, Any]
Axis = dict[str, Settings]

WORLD = ("corpus", "data", "split", "train_split", "services", "reward", "noise", "user")
"""Agents can be compared only where these are the same."""
_TRAINING = {*TrainConfig.__struct_fields__} - {*EnvConfig.__struct_fields__} | {"shaping", "goals"}


class Special(Struct, forbid_unknown_fields=True):
    when: dict[str, str]
    """An entry of each of some axes. `arm` is an axis too, and a baseline's name is one of its entries."""
    then: Settings


class SweepConfig(Struct, forbid_unknown_fields=True):
    arms: dict[str, Any] = {}
    baselines: list[str] | dict[str, Any] = []
    grid: dict[str, list[Any] | dict[str, Any]] = {}
    special: list[Special] = []
    skip: list[dict[str, str]] = []
    """Cells to leave out, each named as in `when`."""
    seeds: Count | Annotated[list[Seed], Meta(min_length=1)] = 3
    trials: Count = TRIALS
    """How many times each final agent plays each goal."""


class Cell(NamedTuple):
    world: str
    arm: str
    agent: str | None
    settings: Settings


def merge(under: Settings, over: Settings) -> Settings:
    """Nested settings merge, `a.b: c` stands for `a: {b: c}`, and `null` brings back the default."""
    merged = dict(under)
    for key, value in over.items():
        name, dot, rest = key.partition(".")
        value, old = {rest: value} if dot else value, merged.get(name)
        if isinstance(value, dict):
            named = {"method": old} if name == "graph" and isinstance(old, str) else {}
            merged[name] = merge(old if isinstance(old, dict) else named, value)
        elif value is None or value == "null":
            merged.pop(name, None)
        else:
            merged[name] = value
    return merged


def cells(config: SweepConfig, base: Settings, overrides: Settings) -> Iterator[Cell]:
    """Each arm and baseline in each world. Axes that change the world make worlds, and the others multiply the arms."""
    axes = dict(_axes(config.grid))
    if "arm" in axes:
        raise InputError("grid.arm: list the arms under `arms`")
    worldly = {name: axis for name, axis in axes.items() if any(map(_world_settings, axis.values()))}
    others = {name: axis for name, axis in axes.items() if name not in worldly}
    arms = _entries("arms", config.arms)
    listed = config.baselines
    baselines = _entries("baselines", listed if isinstance(listed, dict) else {name: {} for name in listed})
    _check(axes, arms, baselines, [*(one.when for one in config.special), *config.skip])

    def wanted(choice: dict[str, str]) -> bool:
        return not any(one.items() <= choice.items() for one in config.skip)

    def settle(choice: dict[str, str], *own: Settings) -> Settings:
        chosen = [axes[axis][entry] for axis, entry in choice.items() if axis != "arm"]
        special = [one.then for one in config.special if one.when.items() <= choice.items()]
        return reduce(merge, [base, *chosen, *own, *special, overrides], {})

    for world in _choices(worldly):
        title = ", ".join(_labels(world, config)) or str(settle(world).get("corpus", EnvConfig().corpus))
        for (arm, own), variant in product((arms or {"": {}}).items(), _choices(others)):
            if not wanted(choice := world | variant | {"arm": arm}):
                continue
            settings = settle(choice, own)
            name = ", ".join(filter(None, [arm, *_labels(variant, config)]))
            yield Cell(title, name or str(settings.get("agent", TrainConfig().agent)), None, settings)
        for name, own in baselines.items():
            if not wanted(choice := world | {"arm": name}):
                continue
            settings = settle(choice, arms.get(own.get("arm", ""), {}), own)
            kept = {key: value for key, value in settings.items() if key not in _TRAINING and key != "arm"}
            yield Cell(title, name, str(own.get("agent", name)), kept)


def _axes(grid: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Axis]]:
    for key, entries in grid.items():
        name = prefix + key
        if not entries:
            raise InputError(f"grid.{name} is empty")
        if isinstance(entries, list):
            yield name, {str(value): {name: value} for value in entries}
        elif all(isinstance(entry, list) for entry in entries.values()):
            yield from _axes(entries, f"{name}.")
        else:
            yield name, _entries(f"grid.{name}", entries)


def _entries(where: str, entries: dict[str, Any]) -> Axis:
    for name, settings in entries.items():
        if settings and not isinstance(settings, dict):
            raise InputError(f"{where}.{name} must be settings, such as {{mask: none}}, not {settings!r}")
    return {name: settings or {} for name, settings in entries.items()}


def _world_settings(settings: Settings) -> list[str]:
    return [key for key in settings if key.partition(".")[0] in WORLD]


def _check(axes: dict[str, Axis], arms: Axis, baselines: Axis, choices: list[dict[str, str]]) -> None:
    for name, settings in (arms | baselines).items():
        if found := _world_settings(settings):
            raise InputError(
                f"{name!r} sets `{found[0]}`, but agents are compared in one world. Make it a `grid` axis."
            )
    for settings in baselines.values():
        if "arm" in settings and str(settings["arm"]) not in arms:
            raise unknown("arm", str(settings["arm"]), arms)
    known = axes | {"arm": arms | baselines}
    for axis, entry in (pair for choice in choices for pair in choice.items()):
        if axis not in known:
            raise unknown("axis", axis, known)
        if entry not in known[axis]:
            raise unknown(axis, entry, known[axis])


def _choices(axes: dict[str, Axis]) -> list[dict[str, str]]:
    return [dict(zip(axes, entries, strict=True)) for entries in product(*axes.values())]


def _labels(choice: dict[str, str], config: SweepConfig) -> list[str]:
    """A named entry goes by its name, and a plain value by its setting too."""
    named = {axis for axis, entries in config.grid.items() if isinstance(entries, dict)}
    return [entry if axis in named else f"{axis}={entry}" for axis, entry in choice.items()]
