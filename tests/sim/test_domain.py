"""A user's own domain, and its tables as people save them."""

import json
import sqlite3
from contextlib import closing

import pytest

from todflow_sim.errors import InputError
from todflow_sim.loading import load_corpus
from todflow_sim.readers.domain import Domain
from todflow_sim.readers.table_files import read_table
from todflow_sim.sampling import sample_goals
from todflow_sim.simulator import GoalSet

SCHEMA = """
services:
  - name: cafes
    slots: [name, part_of_town, {name: opens, match: at_most}, phone, {name: time, values: [9:30, 18:30]}]
    intents:
      - {name: find, required: [part_of_town], optional: [opens]}
      - {name: reserve, transactional: true, required: [name, time]}
"""
CSV = "name,part_of_town,opens,phone\nCafé Müller,north,09:30,0044\nBean,south,08:00,0045\nCrumb,north,07:00,\n"
ROWS = [
    {"name": "Café Müller", "part_of_town": "north", "opens": "09:30", "phone": "0044"},
    {"name": "Bean", "part_of_town": "south", "opens": "08:00", "phone": "0045"},
    {"name": "Crumb", "part_of_town": "north", "opens": "07:00"},
]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "schema.yaml").write_text(SCHEMA)
    (tmp_path / "cafes.csv").write_text(CSV, "utf-8")
    return tmp_path


@pytest.mark.parametrize(
    "data",
    [
        CSV.encode(),
        CSV.encode("utf-8-sig"),
        CSV.encode("utf-16"),
        CSV.replace("Bean", "\x1b[32mBean\x1b[0m\0").encode(),
        CSV.encode("cp1252"),
        CSV.replace("\n", "\r\n").encode(),
        CSV.replace(",", ";").encode(),
        CSV.replace(",", "\t").encode(),
        CSV.replace(",", ", ").encode(),
        CSV.replace("name,part_of_town", "NAME,Part of Town").encode(),
        f"Our cafés, 2025\n\n{CSV},,,\n\n".encode(),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(folder, data):
    (folder / "cafes.csv").write_bytes(data)
    assert read_table(folder / "cafes.csv", Domain(folder).services[0]) == ROWS


def test_a_total_under_the_table_is_refused(folder):
    (folder / "schema.yaml").write_text(SCHEMA.replace("optional: [opens]", "offers: [name, opens]"))
    (folder / "cafes.csv").write_text(CSV + "Total,3\n", "utf-8")
    with pytest.raises(InputError, match="row 4 has no 'opens'"):
        load_corpus(folder)


def test_json_and_sqlite_tables(folder):
    (folder / "t.json").write_text(json.dumps(ROWS))
    with closing(sqlite3.connect(folder / "t.sqlite")) as connection, connection:
        connection.execute("CREATE TABLE Cafes (name, part_of_town, opens, phone)")
        connection.executemany(
            "INSERT INTO Cafes VALUES (:name, :part_of_town, :opens, :phone)", [{"phone": None} | row for row in ROWS]
        )
    assert [read_table(folder / name, Domain(folder).services[0]) for name in ("t.json", "t.sqlite")] == [ROWS, ROWS]


def test_a_domain_without_logs_gets_dialogues_that_can_be_played(folder, table):
    corpus = load_corpus(folder)
    assert corpus.services[0].slot("time").values == ("9:30", "18:30")
    assert corpus.services[0].intents[0].offers == ("name",)
    assert set(table(corpus, corpus.select("heldout")).play().verdicts) == {"success"}


def test_an_sgd_schema_serves_too(folder, table):
    slots = [{"name": name} for name in ROWS[0]]
    intents = [{"name": "Find", "required_slots": ["part_of_town"], "optional_slots": {"opens": "dontcare"}}]
    (folder / "schema.json").write_text(json.dumps([{"service_name": "Cafes", "slots": slots, "intents": intents}]))
    corpus = load_corpus(folder / "schema.json")
    assert set(table(corpus, corpus.select("dev")).play().verdicts) == {"success"}


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("schema.yaml", "required: [part_of_town]", "required: [part_of_twon]", "did you mean 'part_of_town'"),
        ("schema.yaml", "optional", "optinal", "unknown field `optinal`"),
        ("schema.yaml", "{name: time, values: [9:30, 18:30]}", "time", "give cafes's slot 'time' some `values`"),
        ("schema.yaml", "services:", "version: 2\nservices:", "version 2"),
        ("schema.yaml", "name: cafes", "name: bars", "has no table"),
        ("schema.yaml", "phone,", "phone, Phone,", "two slots named"),
        ("schema.yaml", "phone,", "".join(f"s{n}, " for n in range(70)), "from 1 to 60"),
        ("schema.yaml", "intents:", "intents: [", r"schema\.yaml"),
        ("cafes.csv", "part_of_town", "district", "no column 'part_of_town'"),
        ("cafes.csv", "Bean,", "Bean, the one,", "row 2 has 5 cells"),
        ("cafes.csv", "08:00", "early", "'early' is not a number"),
    ],
)
def test_mistakes_are_named(folder, file, old, new, message):
    (folder / file).write_text((folder / file).read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(InputError, match=message):
        load_corpus(folder)


def test_a_table_of_100_000_rows(folder, table):
    rows = (f"Cafe {n},district {n % 500},{n % 12:02}:00,0{n}\n" for n in range(100_000))
    (folder / "cafes.csv").write_text(CSV.splitlines()[0] + "\n" + "".join(rows))
    corpus = load_corpus(folder)
    assert len(corpus.table("cafes")) == 100_000
    assert set(table(corpus, corpus.select("heldout")).play().verdicts) == {"success"}


def test_sampling_repeats_with_its_seed_and_never_runs_out(demo):
    assert sample_goals(demo, 20, seed=1) == sample_goals(demo, 20, seed=1)
    assert len({str(goal.tasks) for goal in sample_goals(demo, 500, seed=2)}) > 450
    assert {service for goal in sample_goals(demo, 20, services=["sights"]) for service in goal.services} == {"sights"}


@pytest.mark.parametrize("name", ["demo", "sgd", "multiwoz"])
def test_sampled_goals_can_be_met(name, request, table):
    corpus = request.getfixturevalue(name)
    goals = sample_goals(corpus, 500)
    assert len(GoalSet(corpus, goals).playable) == 500
    assert table(corpus, goals).play().verdicts.count("success") >= 490
