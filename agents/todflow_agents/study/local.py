"""Runs jobs on this machine. Unlike in a process pool, a worker that is killed takes only its own job with it."""

import os
import subprocess
import sys
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path

import msgspec

from todflow_agents.study import worker
from todflow_agents.study.records import Job

Worker = subprocess.Popen[bytes]


def run_locally(jobs: list[Job], sweep: Path, processes: int) -> Generator[tuple[Job, str]]:
    """Yields each job as it ends, with its error if it failed. Closing it stops the workers."""
    waiting, idle = jobs[::-1], list[Worker]()
    running: dict[Future[bytes], tuple[Job, Worker]] = {}
    with ThreadPoolExecutor(processes) as readers, ExitStack() as workers:
        while waiting or running:
            while waiting and len(running) < processes:
                job, process = waiting.pop(), idle.pop() if idle else _start(sweep, workers)
                running[readers.submit(_ask, process, job)] = job, process
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, process = running.pop(future)
                if answer := future.result():
                    idle.append(process)
                    yield job, msgspec.json.decode(answer, type=str)
                else:
                    yield job, f"its process died with status {process.wait()}"


def _start(sweep: Path, workers: ExitStack) -> Worker:
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", worker.__name__, str(sweep.resolve())],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        env=os.environ | worker.ONE_THREAD,
        start_new_session=True,  # Ctrl-C reaches only the sweep
    )
    workers.enter_context(process)
    workers.callback(process.kill)
    return process


def _ask(process: Worker, job: Job) -> bytes:
    assert process.stdin and process.stdout
    try:
        process.stdin.write(msgspec.json.encode(job) + b"\n")
    except BrokenPipeError:
        return b""
    return process.stdout.readline()
