"""Runs the jobs of a sweep that have not finished."""

from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path

from filelock import FileLock, Timeout
from joblib import cpu_count

from todflow_agents.study.local import run_locally
from todflow_agents.study.records import MANIFEST, Job, measurement_of, write_manifest
from todflow_sim.errors import InputError

Progress = Callable[[int, int, Job | None, str], None]
"""Told the jobs ended, the jobs in all, the job that has just ended (at first, none) and its error, if any."""

_LOCK = ".lock"


def run_sweep(
    jobs: list[Job], folder: Path, at_once: int | None = None, ray: str | None = None, progress: Progress | None = None
) -> list[tuple[Job, str]]:
    """Returns the jobs that failed, with their errors. `ray` is a cluster's address."""
    if at_once is not None and at_once < 1:
        raise InputError(f"--jobs must be at least 1, not {at_once}")
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / MANIFEST).exists() and any(path.name != _LOCK for path in folder.iterdir()):
        raise InputError(f"{folder} is not empty and holds no sweep. Choose another --out.")
    try:
        lock = FileLock(folder / _LOCK, timeout=0).acquire()
    except Timeout:
        raise InputError(f"another sweep is running in {folder}") from None
    progress, failed = progress or (lambda *_: None), []
    with lock:
        write_manifest(folder, jobs)
        left = [job for job in jobs if measurement_of(job, folder) is None]
        progress(len(jobs) - len(left), len(jobs), None, "")
        if left:
            with closing(_run(left, folder, at_once, ray)) as outcomes:
                for ended, (job, error) in enumerate(outcomes, start=len(jobs) - len(left) + 1):
                    log = error_path(job, folder)
                    log.unlink(missing_ok=True)
                    if error:
                        failed.append((job, error))
                        log.parent.mkdir(parents=True, exist_ok=True)
                        log.write_text(error, encoding="utf-8")
                    progress(ended, len(jobs), job, error)
    return failed


def error_path(job: Job, sweep: Path) -> Path:
    return sweep / f"{job.folder}.error.txt"


def _run(jobs: list[Job], folder: Path, at_once: int | None, ray: str | None) -> Generator[tuple[Job, str]]:
    if not ray:
        return run_locally(jobs, folder, at_once or cpu_count())
    try:
        from todflow_agents.study.cluster import run_on_ray
    except ModuleNotFoundError as error:
        raise InputError(f"--ray needs {error.name}: pip install 'todflow-env[ray]'") from None
    return run_on_ray(jobs, folder, ray, at_once)
