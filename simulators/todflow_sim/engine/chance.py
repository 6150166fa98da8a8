"""Random numbers from a counter in each dialogue's own record, so that no dialogue disturbs another."""

from todflow_sim.engine.jit import rule
from todflow_sim.engine.records import Record, World

WORD = 0xFFFFFFFF
STRIDE = 0x9E3779B9


@rule
def mix(x: int) -> int:
    """A 32-bit hash, whose products fit a signed word."""
    x = ((x ^ (x >> 16)) * 0x21F0AAAD) & WORD
    x = ((x ^ (x >> 15)) * 0x735A2D97) & WORD
    return x ^ (x >> 15)


@rule
def uniform(state: Record) -> float:
    state.chance = (state.chance + STRIDE) & WORD
    return mix(state.chance) / (WORD + 1)


@rule
def below(state: Record, limit: int) -> int:
    return int(uniform(state) * limit)


@rule
def other_value(world: World, state: Record, service: Record, slot: int, value: int) -> int:
    """Another value of the slot, if it has one."""
    start = service.pool_starts[slot]
    n_values = service.pool_starts[slot + 1] - start
    if n_values < 2:
        return value
    choice = below(state, n_values - 1)
    return world.pool[start + (choice if world.pool[start + choice] != value else n_values - 1)]
