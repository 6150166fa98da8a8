"""Seeded Hypothesis tests. Whatever a parser is given, it answers with a result or an InputError."""

import csv
import io
import json
import os
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from todflow_agents.config import TrainConfig
from todflow_agents.study.grid import SweepConfig, cells
from todflow_env.batch import OFF, ON, DialogueBatch
from todflow_env.config import EnvConfig, convert
from todflow_env.graph.control import with_rules
from todflow_env.graph.grounding import GroundedGraph
from todflow_env.graph.model import FlowGraph, Rule, Term, parse_clause, write_clause
from todflow_env.kernels.conditions import holds
from todflow_env.text import TextChannel
from todflow_sim.acts import SYSTEM_ACTS
from todflow_sim.corpus import Corpus, write_corpus
from todflow_sim.dialogue import Act, Call, Turn
from todflow_sim.engine.statuses import FLAGS, N_STATUSES, SLOT_STATUSES, STATUS_NAMES
from todflow_sim.errors import InputError
from todflow_sim.policy import rule_policy
from todflow_sim.readers.domain import Domain
from todflow_sim.readers.sgd import read_sgd
from todflow_sim.readers.source import Source
from todflow_sim.readers.table_files import read_table
from todflow_sim.schema import Intent, Service, Slot
from todflow_sim.scoring import read_predictions
from todflow_sim.storage import decode, read
from todflow_sim.values import magnitude, normalise

settings.register_profile(
    "seeded",
    derandomize=True,
    report_multiple_bugs=False,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
SHOPS = Service("shops", (Slot("name"), Slot("street")), (Intent("find", optional=("street",), offers=("name",)),))
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.sampled_from([2**70, 0.5]) | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


@st.composite
def damaged(draw, data):
    """Some bytes with a stretch replaced, or cut short."""
    start = draw(st.integers(0, len(data)))
    return data[:start] + draw(st.binary(max_size=3)) + data[start + draw(st.sampled_from([0, 1, 3, len(data)])) :]


@st.composite
def altered(draw, value):
    """A JSON value with one of its parts, at any depth, dropped or replaced."""
    if not isinstance(value, dict | list) or not value or draw(st.integers(0, 15)) == 15:
        return draw(JUNK)
    copy, key = value.copy(), draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    if draw(st.integers(0, 7)) == 7:
        del copy[key]
    else:
        copy[key] = draw(altered(value[key]))
    return copy


WORDS = st.text("abé0ß ,;|\"'", min_size=1, max_size=8).map(lambda text: " ".join(f"x{text}".split()))


@given(
    rows=st.lists(
        st.builds(lambda name, street: {"name": name, "street": street}, WORDS, WORDS), min_size=1, max_size=5
    ),
    delimiter=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "Our shops\n\n"]),
)
def test_a_table_comes_back_as_it_was_saved(tmp_path, rows, delimiter, ending, encoding, title):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=ending).writerows(
        [["Name", "STREET"], *map(dict.values, rows)]
    )
    (tmp_path / "shops.csv").write_bytes((title + text.getvalue()).encode(encoding))
    assert read_table(tmp_path / "shops.csv", SHOPS) == rows


@given(data=damaged(b'name,street\n"Nuts, Bolts",High Street\nCrumb,Low Lane\n'))
def test_a_damaged_table_is_read_or_refused(tmp_path, data):
    (tmp_path / "shops.csv").write_bytes(data)
    with suppress(InputError):
        assert all("name" in row for row in read_table(tmp_path / "shops.csv", SHOPS))


SCHEMA = {
    "services": [
        {
            "name": "shops",
            "slots": ["name", {"name": "street", "values": ["High Street"], "match": "equal"}],
            "intents": [
                {"name": "find", "optional": ["street"], "defaults": {"street": "High Street"}, "max_results": 5},
                {"name": "order", "transactional": True, "required": ["name"]},
            ],
        }
    ]
}


@given(data=altered(SCHEMA).map(lambda schema: json.dumps(schema).encode()) | damaged(json.dumps(SCHEMA).encode()))
def test_a_damaged_schema_is_read_or_refused(tmp_path, data):
    (tmp_path / "schema.yaml").write_bytes(data)
    (tmp_path / "shops.csv").write_text("name,street\nCrumb,Low Lane\n")
    with suppress(InputError):
        assert Domain(tmp_path).read().services


def frame(act, **more):
    return {"service": "shops", "actions": [{"act": act, "slot": "name", "values": ["Crumb"]}], **more}


RAW_SCHEMA = [
    {
        "service_name": "shops",
        "slots": [{"name": "name"}],
        "intents": [{"name": "find", "optional_slots": {"name": "dontcare"}}],
    }
]
CALL = {"service_call": {"method": "find", "parameters": {"name": "Crumb"}}, "service_results": [{"name": "Crumb"}]}
OPENING = {"service": "shops", "actions": [{"act": "INFORM_INTENT", "slot": "intent", "values": ["find"]}]}
TURNS = [
    {"speaker": "USER", "frames": [OPENING | {"state": {"active_intent": "find", "slot_values": {"name": ["Crumb"]}}}]},
    {"speaker": "SYSTEM", "frames": [frame("OFFER", **CALL)]},
    {"speaker": "USER", "frames": [frame("REQUEST")]},
]
LOG = [{"dialogue_id": "1", "turns": TURNS}]


def archive(log):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as made:
        for name, value in (("schema", RAW_SCHEMA), ("dialogues_001", log)):
            made.writestr(zipfile.ZipInfo(f"train/{name}.json"), json.dumps(value), zipfile.ZIP_DEFLATED)
    return data.getvalue()


@settings(max_examples=500)
@given(data=altered(LOG).map(archive) | damaged(archive(LOG)))
def test_damaged_logs_are_read_or_refused(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("logs")
    (folder / "logs.zip").write_bytes(data)
    with suppress(InputError):
        write_corpus(folder, read_sgd(Source(folder / "logs.zip")))
        assert len(Corpus(folder, "shops", "").ids) <= 1


@given(settings=altered(msgspec.to_builtins(TrainConfig())))
def test_a_damaged_config_is_read_or_refused(settings):
    with suppress(InputError):
        config = convert(decode(json.dumps(settings).encode(), dict, "config.yaml"), TrainConfig)
        assert convert(msgspec.to_builtins(config), TrainConfig) == config


SWEEP = {
    key: value for key, value in read(ROOT / "configs/study.yaml", dict).items() if key in SweepConfig.__struct_fields__
}


@settings(max_examples=400)
@given(settings=altered(SWEEP))
def test_a_damaged_sweep_is_read_or_refused(settings):
    with suppress(InputError):
        assert all(
            cell.world
            for cell in cells(convert(decode(json.dumps(settings).encode(), dict, "a.yaml"), SweepConfig), {}, {})
        )


@given(
    predictions=altered({"a1": [{"response": "hi", "state": {"hotel": {"area": "north"}}, "active_domains": ["a"]}]})
)
def test_damaged_predictions_are_read_or_refused(tmp_path, predictions):
    (tmp_path / "system.json").write_text(json.dumps(predictions))
    with suppress(InputError):
        assert all(
            isinstance(turn.response, str)
            for turns in read_predictions(tmp_path / "system.json").values()
            for turn in turns
        )


@given(
    graph=altered(
        {"version": 1, "rules": [{"act": "request", "slot": "name", "can": ["missing and not filled(name)"]}]}
    )
)
def test_a_damaged_graph_is_read_or_refused(demo, tmp_path, graph):
    (tmp_path / "graph.json").write_text(json.dumps(graph))
    with suppress(InputError):
        assert len(GroundedGraph(FlowGraph.load(tmp_path / "graph.json"), demo).conditions.starts) == 4


PHRASES = "never always allow only when unless after before and or not in ferries , ( ) book search offer confirm name"


@settings(max_examples=500)
@given(
    head=st.sampled_from(["", "never book when ", "always search unless ", "in ferries, offer only after "]),
    words=st.lists(
        st.sampled_from([*PHRASES.split(), "found", "ready", "filled(name)", "the user affirmed"])
        | st.text(max_size=2),
        max_size=6,
    ),
)
def test_any_sentence_is_a_rule_or_is_refused(demo, head, words):
    with suppress(InputError):
        graph = with_rules(FlowGraph(), [f"{head} {' '.join(words)} "], demo)
        assert GroundedGraph(graph, demo).graph is graph


@given(text=st.text() | st.from_regex(r"\d{1,2}:\d\d(:00)?( ?[ap]m)?", fullmatch=True))
def test_a_normalised_value_keeps_its_place_in_order(text):
    np.testing.assert_equal(magnitude(normalise(text)), magnitude(text))


TERMS = st.builds(
    Term,
    st.sampled_from([STATUS_NAMES[status] for status in SLOT_STATUSES[:6]]),
    st.sampled_from(["", "name"]),
    st.booleans(),
    st.booleans(),
) | st.builds(Term, st.sampled_from([STATUS_NAMES[status] for status in FLAGS[:4]]), st.just(""), st.booleans())


@settings(max_examples=40)
@given(clauses=st.lists(st.lists(TERMS, max_size=4), min_size=1, max_size=20), copies=st.sampled_from([1, 9]))
def test_screening_loses_no_clause(demo, clauses, copies):
    texts = [write_clause(terms) for terms in clauses]
    assert [set(parse_clause(text)) for text in texts] == list(map(set, clauses))
    rules = [Rule(SYSTEM_ACTS[number % 6], can=[text]) for number, text in enumerate(texts * copies)]
    grounded, rng = GroundedGraph(FlowGraph(rules=rules), demo), np.random.default_rng(0)
    statuses = rng.integers(0, 4, (8, N_STATUSES)) * (rng.random((8, N_STATUSES)) < 0.5)
    for status, verdicts in zip(statuses, grounded.verdicts(np.zeros(8, int), statuses), strict=True):
        for act in range(6):
            each = [holds(grounded.conditions, position, status) for position in grounded.positions(0, act)]
            assert verdicts[0, act] == np.bitwise_or.reduce([0, *each])


def any_turn(corpus, service):
    values = st.sampled_from(["", "dontcare", "9:30", "no such value", *corpus.table(service.name)[0].values()])
    slots = st.sampled_from(service.slot_names)
    acts = st.builds(Act, st.sampled_from(SYSTEM_ACTS[:4]), slots, values) | st.builds(
        Act, st.sampled_from(SYSTEM_ACTS[6:])
    )
    calls = st.builds(
        Call, st.just(service.name), st.sampled_from(service.intent_names), st.dictionaries(slots, values, max_size=3)
    )
    return st.builds(Turn, st.just("system"), st.lists(acts, max_size=4)) | st.builds(
        Turn, st.just("system"), call=calls
    )


@pytest.mark.skipif(not os.environ.get("NUMBA_BOUNDSCHECK"), reason="test_steps_stay_in_bounds runs it")
@settings(max_examples=60)
@given(
    config=st.builds(
        EnvConfig,
        mask=st.sampled_from(["enforce", "advise", "none"]),
        noise=st.sampled_from([0, 0.3, 1]),
        user=st.sampled_from(["typical", "mixed"]),
        shaping=st.sampled_from([0, 1]),
    ),
    seed=st.integers(0, 2**40),
    data=st.data(),
)
def test_any_actions_keep_a_step_lawful(config, seed, data):
    if os.environ.get("TODFLOW_TEST_DATA") and data.draw(st.booleans()):
        config = msgspec.structs.replace(config, corpus="sgd", data=os.environ["TODFLOW_TEST_DATA"] + "/sgd.zip")
    batch, rng = DialogueBatch(config, 64), np.random.default_rng(seed)
    channel, slips = TextChannel(batch), np.geomspace(0.001, 1, 64)[:, None]
    batch.simulator.record = False
    batch.simulator.seed(seed)
    out = batch.reset(batch.blank(), batch.all_rows)
    for step in range(60):
        if step % 6 == 0 and not out.ended[0] and batch.corpus.table(batch.simulator.service(0).name):
            channel.supply(batch.all_rows[:1], [data.draw(any_turn(batch.corpus, batch.simulator.service(0)))])
        actions = rule_policy(out.observations) ^ (rng.random(out.masks.shape) < slips)
        batch.step(out, actions, batch.all_rows, reset_ended=True)
        assert 0 <= out.observations.min() <= out.observations.max() <= 1
        assert (out.masks != OFF).any(axis=1).all()
        assert config.mask != "none" or (out.masks != ON).all()
        assert (batch.states["steps"] <= batch.states["step_limit"]).all()
        assert ((batch.states["reward"] > 0) == batch.succeeded()).all()


def test_steps_stay_in_bounds():
    """Numba reads its setting once, so the checked kernels need a process of their own."""
    command = [sys.executable, "-m", "pytest", "-q", f"{__file__}::test_any_actions_keep_a_step_lawful"]
    done = subprocess.run(command, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout
