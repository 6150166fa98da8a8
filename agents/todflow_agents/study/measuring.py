"""Plays a final agent for a report. All agents meet the same goals and the same luck, whatever seed trained them."""

from typing import Any

import msgspec

from todflow_agents.evaluation import evaluation_batch, play, provenance, settings_for
from todflow_agents.options import split_options
from todflow_agents.registry import NAMED, load_agent, run_of
from todflow_agents.runs import Run
from todflow_agents.study.failures import Witness
from todflow_agents.study.grid import WORLD
from todflow_agents.study.records import TRIALS, Measurement, Study
from todflow_agents.summary import summarise
from todflow_env.config import split_keywords
from todflow_sim.errors import InputError
from todflow_sim.storage import read


class _Training(msgspec.Struct):
    steps: int
    curve: list[dict[str, Any]]


def measure(name: str, settings: dict[str, Any], trials: int, on_tune: bool, seed: int = 0) -> Measurement:
    """Plays every goal `trials` times. The first trial is what `evaluate` plays with the same seed."""
    options, given = split_options(settings)
    keywords = settings_for(name, given)
    batch = evaluation_batch(keywords, "all", record=True)
    agent = load_agent(name, batch.config, seed, options)
    witness = Witness(agent, batch)
    played = [play(witness, batch, "all", seed)]
    failures = witness.failures(played[0])
    batch.simulator.record = False  # recording takes longer than playing
    played += [play(agent, batch, "all", (seed + trial) % 2**31) for trial in range(1, trials)]
    played = [sorted(episodes, key=lambda episode: episode["goal"]) for episodes in played]
    measurement = Measurement(
        provenance(batch),
        [episode["goal"] for episode in played[0]],
        [[episode["ending"] for episode in episodes] for episodes in played],
        [[episode["return"] for episode in episodes] for episodes in played],
        failures,
    )
    if on_tune:
        tuning = evaluation_batch(keywords | {"split": "tune"}, "all")
        assert tuning.goals is not None
        summary = summarise(play(agent, tuning, trials * len(tuning.goals.playable), seed))
        measurement.tune = {metric: summary[metric] for metric in ("success", "return")}
    if (run := run_of(name)) and run.results_path.exists():
        training = read(run.results_path, _Training)
        measurement.steps = training.steps
        if on_tune and _trained_in(run, keywords):
            checks = (point for point in training.curve if "return" in point)  # DLGNet-Task's hold only a loss
            measurement.curve = [{key: point[key] for key in ("steps", "success", "return")} for point in checks]
    return measurement


def compare(agents: list[str], settings: dict[str, Any], trials: int = TRIALS, seed: int = 0) -> Study:
    """Measures agents in one world. Runs that differ only in their seed count as the seeds of one arm."""
    if trials < 1:
        raise InputError(f"trials must be at least 1, not {trials}")
    options, given = split_options(settings)
    runs = {name: run_of(name) for name in agents}
    # All is loaded first, so that a mistake in the last name does not wait for the others to be played.
    batches = [evaluation_batch(settings_for(name, given), 1) for name in runs]
    for name, batch in zip(runs, batches, strict=True):
        if name not in NAMED:
            load_agent(name, batch.config, seed, options)
    arms: dict[bytes | str, list[str]] = {}
    for name, run in runs.items():
        kind = msgspec.json.encode(msgspec.structs.replace(run.config, seed=0)) if run else name
        arms.setdefault(kind, []).append(name)
    on_tune = any(
        run and run.config.checks and _trained_in(run, settings_for(name, given)) for name, run in runs.items()
    )
    world = {
        names[0] + f" and {len(names) - 1} more" * (len(names) > 1): [
            measure(name, settings, trials, on_tune, seed) for name in names
        ]
        for names in arms.values()
    }
    return {batches[0].corpus.name: world}


def _trained_in(run: Run, keywords: dict[str, Any]) -> bool:
    """Whether a run's curve belongs with results that are measured under these settings."""
    config, _ = split_keywords(keywords)
    names = [name for name in (*WORLD, "mask") if name not in ("split", "data")]
    return all(getattr(config, name) == getattr(run.config, name) for name in names)
