"""Does a sweep's jobs. As a program, it reads a job from each line of its input and answers each with a line."""

import os
import shutil
import sys
import threading
import traceback
from pathlib import Path
from queue import SimpleQueue

import msgspec

from todflow_agents.config import TrainConfig
from todflow_agents.study.measuring import measure
from todflow_agents.study.records import MEASUREMENT, Job
from todflow_env.config import convert
from todflow_sim.storage import atomic

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
"""The networks are so small that a run on each core beats several cores on a run."""


def work(job: Job, folder: Path) -> str:
    """Does what is left of a job. Returns the traceback if it failed, and otherwise nothing."""
    try:
        if job.agent is None and not (folder / "results.json").exists():
            _train(convert(job.settings, TrainConfig), folder)
        settings = job.settings if job.agent else {"split": job.settings["split"]}
        measurement = measure(job.agent or str(folder), settings, job.trials, job.on_tune)
        with atomic(folder / MEASUREMENT) as scratch:
            scratch.write_bytes(msgspec.json.encode(measurement))
    except Exception:
        return traceback.format_exc()
    return ""


def _train(config: TrainConfig, folder: Path) -> None:
    from todflow_agents.training import train  # imports torch

    resume = (folder / "checkpoint.safetensors").exists()
    if not resume:
        shutil.rmtree(folder, ignore_errors=True)  # what a run left that stopped before its first checkpoint
    train(config, folder, resume=resume)


def _serve(sweep: Path) -> None:
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # what an agent prints is no answer
    jobs: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        for line in sys.stdin.buffer:
            jobs.put(line)
        os._exit(0)  # the input closes however the sweep ends, so no worker outlives it

    threading.Thread(target=listen, daemon=True).start()
    while True:
        job = msgspec.json.decode(jobs.get(), type=Job)
        answers.write(msgspec.json.encode(work(job, sweep / job.folder)) + b"\n")


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
