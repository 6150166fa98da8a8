"""What a study keeps on disk: the list of its jobs, and what each of them measured."""

import re
from pathlib import Path
from typing import Any

from msgspec import Struct

from todflow_sim.errors import InputError
from todflow_sim.storage import read, write_json

FORMAT_VERSION = 1
MANIFEST = "sweep.json"
MEASUREMENT = "measurement.json"
TRIALS = 4


class Job(Struct, frozen=True):
    """One seed of an arm, or a baseline, in one world."""

    world: str
    arm: str
    agent: str | None
    """A baseline's agent. An arm's is yet to be trained."""
    settings: dict[str, Any]
    trials: int
    on_tune: bool
    """Whether the agent is also measured on `tune`, where the curves are."""
    folder: str
    """Within the sweep's. It ends in a digest of all that the result depends on."""

    def __str__(self) -> str:
        return f"{self.world}: {self.arm}" + ("" if self.agent else f", seed {self.settings['seed']}")


class Line(Struct, omit_defaults=True):
    """A turn of a dialogue."""

    speaker: str
    acts: str
    text: str = ""
    heard: str = ""
    """The acts as the tracker heard them, if it misheard."""
    why: str = ""
    """For a system step, what the graph forced, allowed and blocked."""


class Failure(Struct):
    cause: str
    goal: str
    user: str
    tasks: list[str]
    lines: list[Line]


class Measurement(Struct):
    """One agent's play of every goal, several times over."""

    provenance: dict[str, Any]
    goals: list[str]
    endings: list[list[str]]
    """(trials, goals): `success`, or the cause of the failure."""
    returns: list[list[float]]
    failures: list[Failure]
    """A few for each cause."""
    tune: dict[str, float] = {}
    """The final agent's success and return on `tune`."""
    steps: int | None = None
    """How long it was trained."""
    curve: list[dict[str, float]] = []


World = dict[str, list[Measurement]]
"""For each arm, a measurement for each training seed. A baseline has one."""
Study = dict[str, World]


class _Manifest(Struct):
    version: int
    jobs: list[Job]


def slug(name: str) -> str:
    """A name that is safe for a file."""
    return re.sub(r"\W+", "-", name.lower()).strip("-")[:60] or "-"


def write_manifest(folder: Path, jobs: list[Job]) -> None:
    write_json(folder / MANIFEST, _Manifest(FORMAT_VERSION, jobs))


def measurement_of(job: Job, sweep: Path) -> Measurement | None:
    """What a job measured, if it has finished."""
    path = sweep / job.folder / MEASUREMENT
    found = read(path, Measurement) if path.exists() else None
    return found if found and len(found.returns) == job.trials else None


def read_sweep(folder: Path) -> tuple[Study, list[Job]]:
    """The results of a sweep's finished jobs, and the jobs that have not finished."""
    manifest = read(folder / MANIFEST, _Manifest)
    if manifest.version > FORMAT_VERSION:
        raise InputError(f"{folder / MANIFEST} is of version {manifest.version}; this release reads {FORMAT_VERSION}")
    study: Study = {}
    unfinished = []
    for job in manifest.jobs:
        if measurement := measurement_of(job, folder):
            study.setdefault(job.world, {}).setdefault(job.arm, []).append(measurement)
        else:
            unfinished.append(job)
    return study, unfinished
