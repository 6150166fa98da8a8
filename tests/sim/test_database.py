import random

import numpy as np
import pytest

from todflow_sim.database import Database
from todflow_sim.engine.index import scan
from todflow_sim.engine.records import CALL
from todflow_sim.schema import Intent, Service, Slot
from todflow_sim.values import magnitude, normalise
from todflow_sim.world import build_world


def check_index_against_sql(corpus, n_queries):
    rng, world, n_found = random.Random(0), build_world(corpus), 0
    searches = [
        (service, intent) for service in corpus.services for intent in service.intents if not intent.transactional
    ]
    for _ in range(n_queries):
        service, intent = rng.choice(searches)
        rows, position = corpus.table(service.name), corpus.codec.position(service.name)
        # Mostly one row's values, with some from others, so that both full and empty results come up.
        main = rng.choice(rows)
        sources = {
            slot: main if rng.random() < 0.8 else rng.choice(rows) for slot in intent.inputs if rng.random() < 0.8
        }
        constraints = {slot: row[slot] for slot, row in sources.items() if slot in row}
        call = np.zeros(1, CALL)[0]
        call.intent = service.intent_index(intent.name)
        for slot, value in constraints.items():
            call.given |= 1 << service.slot_index(slot)
            call["values"][service.slot_index(slot)] = corpus.vocabulary.add(value)
        start = rng.randrange(len(rows))
        scan(world, world.services[position], call, call.given, len(rows), start)

        expected = sorted(
            corpus.database.search(service.name, intent.name, constraints), key=lambda row: (row - start) % len(rows)
        )
        assert (call.count, call.rows[: call.n_rows].tolist()) == (len(expected), expected[:10]), constraints
        n_found += bool(expected)
    assert 0.2 * n_queries < n_found < n_queries


def test_the_index_agrees_with_sql(demo):
    check_index_against_sql(demo, 400)


@pytest.mark.parametrize("name", ["sgd", "multiwoz"])
def test_the_index_agrees_with_sql_on_real_tables(name, request):
    check_index_against_sql(request.getfixturevalue(name), 150)


def test_names_and_values_stay_text():
    slot = 'na"me; DROP TABLE x'
    service = Service('ca"fés', (Slot(slot),), (Intent("find", optional=(slot,)),))
    database = Database.build([service], {service.name: [{slot: "L'Été"}, {slot: "other"}]})
    assert database.search(service.name, "find", {slot: "l'ÉTÉ"}) == [0]
    assert database.search(service.name, "find", {slot: "' OR 1=1 --"}) == []


@pytest.mark.parametrize(
    ("one", "other"), [("9:30", "09:30"), ("5:45pm", "17:45"), ("12:10 am", "00:10"), (" Old  Town", "old town")]
)
def test_spellings_of_one_value(one, other):
    assert normalise(one) == normalise(other)


@pytest.mark.parametrize(
    ("low", "high"), [("9:30", "10:00"), ("23:59", "24:08"), ("9", "10.5"), ("2024-12-31", "2025-01-01")]
)
def test_order(low, high):
    assert magnitude(low) < magnitude(high)
