"""The rules of an episode: small compiled functions over integer records, with no strings.

`step.advance` is the entry point. `NUMBA_DISABLE_JIT=1` runs the same code in the debugger.
"""
