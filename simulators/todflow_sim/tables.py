"""Compiles services and their tables into the engine's arrays."""

from collections.abc import Mapping, Sequence

import numpy as np

from todflow_sim.dialogue import INTENT_COLUMN, Row
from todflow_sim.engine.bits import word
from todflow_sim.engine.records import N_BINS, NONE, SERVICE, Array, Record
from todflow_sim.schema import MAX_INTENTS, Service
from todflow_sim.values import NO_VALUE_ID, UNKNOWN_ID, Vocabulary


def slot_set(service: Service, names: Sequence[str]) -> int:
    return word(service.slot_index(name) for name in names)


def compile_tables(
    services: Sequence[Service], tables: Mapping[str, Sequence[Row]], vocabulary: Vocabulary
) -> dict[str, Array]:
    """The `services`, `cells` and `bitsets` of a `World`."""
    records = np.zeros(len(services), SERVICE)
    cells, index = list[Array](), list[Array]()
    for service, record in zip(services, records, strict=True):
        rows = tables[service.name]
        # Column by column, so that a column's values have neighbouring ids and fall in different bins.
        columns = [[vocabulary.add(row.get(slot, "")) for row in rows] for slot in service.slot_names]
        table = np.array(columns, np.int32).T
        bitsets = _index(service, table, np.array([row.get(INTENT_COLUMN, "") for row in rows], str))
        _describe(service, record, vocabulary)
        record.n_rows, record.n_words = len(rows), bitsets.shape[1]
        record.first_cell, record.first_word = sum(map(len, cells)), sum(map(len, index))
        cells.append(table.ravel())
        index.append(bitsets.ravel())
    return {"services": records, "cells": np.concatenate(cells), "bitsets": np.concatenate(index)}


def _describe(service: Service, record: Record, vocabulary: Vocabulary) -> None:
    record.n_slots, record.confirms = len(service.slots), service.confirms
    record.transaction = next((index for index, intent in enumerate(service.intents) if intent.transactional), NONE)
    record.reference = word(index for index, slot in enumerate(service.slots) if slot.reference)
    for field, match in (("at_least", "at_least"), ("at_most", "at_most"), ("unfiltered", "any")):
        record[field] = word(index for index, slot in enumerate(service.slots) if slot.match == match)
    for intent, compiled in zip(service.intents, record.intents, strict=False):
        compiled.transactional, compiled.personal = intent.transactional, intent.personal
        compiled.required, compiled.inputs = slot_set(service, intent.required), slot_set(service, intent.inputs)
        compiled.defaulted = slot_set(service, list(intent.defaults))
        compiled.to_confirm = compiled.required | compiled.defaulted if intent.transactional and service.confirms else 0
        compiled.offers = slot_set(service, intent.offers)
        compiled.adopted = 0 if intent.transactional else slot_set(service, service.adopted_slots(intent))
        compiled.max_results = intent.max_results
        for slot, value in intent.defaults.items():
            compiled.defaults[service.slot_index(slot)] = vocabulary.add(value)


def _index(service: Service, table: Array, row_intents: Array) -> Array:
    """The bitsets that `engine.index` reads, one to a row of the result."""
    n_rows, n_slots = table.shape
    bitsets = np.zeros((MAX_INTENTS + n_slots * N_BINS, -(-n_rows // 64)), np.int64)
    rows = np.arange(n_rows)
    words, bits = rows // 64, 1 << rows % 64
    for position, intent in enumerate(service.intents):
        np.bitwise_or.at(bitsets[position], words, bits * np.isin(row_intents, ["", intent.name]))
    for slot in range(n_slots):
        np.bitwise_or.at(bitsets, (MAX_INTENTS + slot * N_BINS + table[:, slot] % N_BINS, words), bits)
    return bitsets


def compile_pool(services: Sequence[Service], arrays: Mapping[str, Array], vocabulary: Vocabulary) -> Array:
    """The `pool` of a `World`: each slot's values in the schema, the table and the goals. Notes where each starts."""
    pools: list[Array] = []
    wishes, start = arrays["wishes"], 0
    wish_services = np.repeat(arrays["tasks"]["service"], arrays["tasks"]["n_wishes"])
    for position, (service, record) in enumerate(zip(services, arrays["services"], strict=True)):
        table = arrays["cells"][record.first_cell :][: record.n_rows * record.n_slots].reshape(-1, record.n_slots)
        wished = wishes[wish_services == position]
        for index, slot in enumerate(service.slots):
            listed = np.array([NO_VALUE_ID, *map(vocabulary.add, slot.values)])
            values = np.unique(np.concatenate([listed, table[:, index], wished["value"][wished["slot"] == index]]))
            pools.append(values[values > UNKNOWN_ID])
            record.pool_starts[index : index + 2] = start, (start := start + len(pools[-1]))
    return np.concatenate(pools).astype(np.int32)
