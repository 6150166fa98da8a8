"""Action bits from the other forms that acts take: sets of slots, and turns."""

from collections.abc import Iterable

import numpy as np

from todflow_env.batch import FREE, OFF, ON
from todflow_sim.acts import N_SYSTEM_ACTS, N_SYSTEM_SLOT_ACTS, SYSTEM_ACTS
from todflow_sim.dialogue import Act
from todflow_sim.engine.records import Array
from todflow_sim.engine.statuses import Status
from todflow_sim.errors import unknown
from todflow_sim.schema import Service


def unpack(sets: Array, n_slots: int) -> Array:
    """(steps, bits), from a set of slots for each act type."""
    slotted = sets[:, None, :N_SYSTEM_SLOT_ACTS] >> np.arange(n_slots)[:, None] & 1
    return np.column_stack([slotted.reshape(-1, n_slots * N_SYSTEM_SLOT_ACTS), sets[:, N_SYSTEM_SLOT_ACTS:]]) != 0


def existing(statuses: Array) -> Array:
    """(steps, act types): every act that the active service has."""
    return np.where(np.arange(N_SYSTEM_ACTS) < N_SYSTEM_SLOT_ACTS, statuses[:, Status.EXISTS, None], 1)


def to_masks(allowed: Array, forced: Array, n_slots: int) -> Array:
    """Masks as the environment shows them, from sets of allowed and of forced acts."""
    return np.select([unpack(forced, n_slots), unpack(allowed, n_slots)], [ON, FREE], OFF).astype(np.int8)


def act_bits(acts: Iterable[Act], service: Service, n_slots: int) -> Array:
    """The bits of those of a turn's acts that are about a service."""
    sets = np.zeros((1, N_SYSTEM_ACTS), np.int64)
    for act in acts:
        if act.type not in SYSTEM_ACTS:
            raise unknown("system act", act.type, SYSTEM_ACTS)
        if act.service in ("", service.name):
            kind = SYSTEM_ACTS.index(act.type)
            sets[0, kind] |= 1 << service.slot_index(act.slot) if kind < N_SYSTEM_SLOT_ACTS else 1
    return unpack(sets, n_slots)[0]
