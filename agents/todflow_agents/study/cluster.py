"""Runs jobs on a Ray cluster. A job's folder travels with it, so the nodes need not share the sweep's disk."""

import logging
import tempfile
from collections.abc import Generator
from pathlib import Path

import msgspec
import ray
from ray.exceptions import RayError

from todflow_agents.study.records import MEASUREMENT, Job
from todflow_agents.study.worker import ONE_THREAD, work
from todflow_sim.errors import InputError
from todflow_sim.storage import atomic

Files = dict[str, bytes]


def run_on_ray(jobs: list[Job], sweep: Path, address: str, at_once: int | None) -> Generator[tuple[Job, str]]:
    """Yields each job as it ends, with its error if it failed. Closing it disconnects, which cancels the rest."""
    try:
        ray.init(address, runtime_env={"env_vars": ONE_THREAD}, logging_level=logging.WARNING, log_to_driver=False)
    except (ConnectionError, RayError, ValueError) as error:
        raise InputError(f"cannot use Ray at {address}: {error}") from None
    try:
        task = ray.remote(num_cpus=1)(_work)
        waiting, running = jobs[::-1], dict["ray.ObjectRef[tuple[str, Files]]", Job]()
        while waiting or running:
            while waiting and len(running) < (at_once or len(jobs)):
                job = waiting.pop()
                running[task.remote(msgspec.json.encode(job), _pack(sweep / job.folder))] = job
            (ended,), _ = ray.wait(list(running))
            job = running.pop(ended)
            try:
                problem, files = ray.get(ended)
            except RayError as error:
                problem, files = str(error), {}
            _unpack(files, sweep / job.folder)
            yield job, problem
    finally:
        ray.shutdown()


def _work(job: bytes, files: Files) -> tuple[str, Files]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run")
        _unpack(files, folder)
        return work(msgspec.json.decode(job, type=Job), folder), _pack(folder)


def _pack(folder: Path) -> Files:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def _unpack(files: Files, folder: Path) -> None:
    # The files that mark a stage as finished come last.
    for name in sorted(files, key=lambda name: (name == MEASUREMENT, name == "results.json")):
        with atomic(folder / name) as scratch:
            scratch.write_bytes(files[name])
