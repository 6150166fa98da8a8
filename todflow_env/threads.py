"""Shares a batch's rows among threads. The kernels release the GIL, and no row depends on another."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

from todflow_sim.engine.records import Array

MIN_ROWS = 512  # for each thread: fewer take less time than waking it does
MAX_THREADS = 8


def default_threads() -> int:
    """`OMP_NUM_THREADS`, which sweeps and job schedulers set, or else one for each core."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdecimal() else min(os.cpu_count() or 1, MAX_THREADS)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a fork leaves the threads behind."""
    return ThreadPoolExecutor(thread_name_prefix="todflow")


def share(work: Callable[[Array], object], rows: Array, n_threads: int) -> None:
    n_parts = min(n_threads, len(rows) // MIN_ROWS)
    if n_parts < 2:
        work(rows)
        return
    size = -(-len(rows) // n_parts)
    others = [_pool(os.getpid()).submit(work, rows[start : start + size]) for start in range(size, len(rows), size)]
    try:
        work(rows[:size])
    finally:
        wait(others)
    for other in others:
        other.result()
