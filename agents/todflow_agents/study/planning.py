"""Turns a sweep's config into jobs, and checks every one before any runs."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from todflow_agents.config import TrainConfig
from todflow_agents.evaluation import evaluation_batch, settings_for
from todflow_agents.options import split_options
from todflow_agents.registry import NAMED, load_agent, run_of
from todflow_agents.rl.config import default_steps
from todflow_agents.study.grid import WORLD, Cell, Settings, SweepConfig, cells
from todflow_agents.study.records import Job, slug
from todflow_env import VERSION
from todflow_env.batch import DialogueBatch
from todflow_env.config import EnvConfig, convert, split_keywords
from todflow_sim.errors import InputError
from todflow_sim.loading import READERS
from todflow_sim.storage import digest, read_bytes

_OWN_SECTIONS = {"a2c", "dqn", "dlgnet"}
"""Settings that only the agent of that name reads, so that a change to them repeats no other's runs."""


def plan(settings: Settings, overrides: Settings | None = None) -> list[Job]:
    """The jobs of a sweep, a seed of every arm before the next seed. `overrides` win over the grid's own settings."""
    own = SweepConfig.__struct_fields__
    config = convert({name: value for name, value in settings.items() if name in own}, SweepConfig)
    base, last = (
        {key: value for key, value in given.items() if key not in own} for given in (settings, overrides or {})
    )
    seeds = list(dict.fromkeys(config.seeds)) if isinstance(config.seeds, list) else list(range(config.seeds))
    grid = list(cells(config, base, last))
    _check_grid(grid, "data" in base | last)

    rounds: list[list[Job]] = [[] for _ in seeds]
    worlds: dict[str, list[Any]] = {}
    curved: set[str] = set()
    for cell in grid:
        try:
            jobs = [_baseline(cell, config, cell.world in curved)] if cell.agent else list(_arm(cell, config, seeds))
        except InputError as error:
            raise InputError(f"{cell.world}: {cell.arm}: {error}") from None
        world = [jobs[0].settings[name] for name in WORLD]
        if worlds.setdefault(cell.world, world) != world:
            raise InputError(f"{jobs[0]} is not in the same world as the agents that it would be compared with")
        curved |= {cell.world} if jobs[0].on_tune else set()
        for round_, job in zip(rounds, jobs, strict=False):
            round_.append(job)
    return [job for round_ in rounds for job in round_]


def _check_grid(grid: list[Cell], shared_data: bool) -> None:
    if not grid:
        raise InputError("`skip` leaves nothing to run")
    seen = set()
    for cell in grid:
        if "seed" in cell.settings:
            raise InputError("a sweep takes `seeds`, a count or a list, in place of `seed`")
        if (place := (slug(cell.world), slug(cell.arm))) in seen:
            raise InputError(f"{cell.world}: {cell.arm}: another arm or baseline has this name, or one too like it")
        seen.add(place)
    sources = {(str(cell.settings.get("corpus")), str(cell.settings.get("data"))) for cell in grid}
    if shared_data and len({data for _, data in sources}) < len({corpus for corpus, _ in sources}):
        raise InputError(
            "one `data` cannot serve several corpora. Give each its own, as in --set grid.corpus.sgd.data=sgd.zip"
        )


def _arm(cell: Cell, sweep: SweepConfig, seeds: list[int]) -> Iterator[Job]:
    config = convert(cell.settings, TrainConfig)
    if config.steps is None and config.agent != "dlgnet":
        config = msgspec.structs.replace(config, steps=default_steps(masked=config.mask != "none"))
    batch = DialogueBatch(msgspec.structs.replace(config, split=None), 1)
    world = {name: getattr(config, name) for name in WORLD} | {"mask": "none"}
    for split in (config.split, *["tune"] * bool(config.checks)):
        evaluation_batch(world | {"split": split}, 1)
    for seed in seeds:
        settings = _spelled_out(config) | {"seed": seed}
        used = {key: value for key, value in settings.items() if key not in _OWN_SECTIONS - {config.agent}}
        folder = _folder(cell, f"seed-{seed}", used, batch)
        yield Job(cell.world, cell.arm, None, settings, sweep.trials, bool(config.checks), folder)


def _baseline(cell: Cell, sweep: SweepConfig, on_tune: bool) -> Job:
    assert cell.agent
    options, given = split_options(cell.settings)
    world, _ = split_keywords(given)  # a trained agent plays in the sweep's world, not its own
    config, _ = split_keywords(settings_for(cell.agent, given) | {name: getattr(world, name) for name in WORLD})
    settings = _spelled_out(config)
    batch = evaluation_batch(settings, 1)
    if cell.agent not in NAMED:
        load_agent(cell.agent, batch.config, 0, options)
    run = run_of(cell.agent)
    settings = msgspec.to_builtins(options) | settings
    folder = _folder(
        cell, "untrained", settings, batch, read_bytes(run.weights_path) if run else cell.agent, str(on_tune)
    )
    agent = str(Path(cell.agent).resolve()) if run else cell.agent
    return Job(cell.world, cell.arm, agent, settings, sweep.trials, on_tune, folder)


def _spelled_out(config: EnvConfig) -> Settings:
    """Every setting, with absolute paths, as a worker may start in another folder."""

    def located(name: Any) -> Any:
        # A rule may be a sentence too long for a file's name, on which `Path.exists` raises.
        found = isinstance(name, str) and os.path.exists(Path(name).expanduser())  # noqa: PTH110
        return str(Path(name).expanduser().resolve()) if found else name

    settings = msgspec.to_builtins(config)
    paths = ["data", "graph", *["corpus"] * (config.corpus.lower() not in ("demo", *READERS))]
    rules = [config.rules] if isinstance(config.rules, str) else config.rules
    return settings | {name: located(settings[name]) for name in paths} | {"rules": list(map(located, rules))}


def _folder(cell: Cell, name: str, settings: Settings, batch: DialogueBatch, *more: bytes | str) -> str:
    """Files count by what they hold, so moving the data repeats nothing, and editing a graph repeats its runs."""
    plain = {key: value for key, value in settings.items() if key not in ("corpus", "data", "graph", "rules")}
    inputs = msgspec.json.encode([VERSION, batch.corpus.digest, batch.graph, plain], order="sorted")
    return f"runs/{slug(cell.world)}/{slug(cell.arm)}/{name}-{digest([inputs, *more])[:8]}"
