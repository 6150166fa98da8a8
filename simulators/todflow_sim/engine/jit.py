"""How the rules are compiled."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from todflow_sim.collector import no_collection
from todflow_sim.storage import cache_root, code_digest, digest

F = TypeVar("F", bound=Callable[..., Any])

# The rules never allocate, so they can do without the reference counting that would otherwise take most of their time.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}


def rule(function: F) -> F:
    """A function that kernels call."""
    return cast(F, register_jitable(**_OPTIONS)(function))


def kernel(function: F) -> F:
    """A compiled entry point, cached on disk.

    Numba notices a change to the kernel's own file, but not to the rules that it calls. So the cache's folder is
    named after the engine, the act vocabulary and the kernel's package.
    """
    engine = Path(__file__).parent
    sources = (code_digest(engine), code_digest(Path(inspect.getfile(function)).parent))
    key = digest([*sources, (engine.parent / "acts.py").read_bytes(), str(numba.config.BOUNDSCHECK)])
    default, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_root() / "kernels" / key)
    try:
        compiled = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = default
    if not numba.config.DISABLE_JIT:
        compiled.compile = no_collection()(compiled.compile)
    return cast(F, compiled)
