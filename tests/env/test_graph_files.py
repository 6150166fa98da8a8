import json

import pytest

from todflow_env.graph.grounding import GroundedGraph
from todflow_env.graph.learning import Pooled, corpus_graph
from todflow_env.graph.model import FlowGraph, Term, parse_clause
from todflow_sim.errors import InputError


def test_a_graph_round_trips(demo, tmp_path):
    graph = corpus_graph(demo, "train", Pooled(), ("system", "user"))
    graph.save(tmp_path / "graph.json")
    assert FlowGraph.load(tmp_path / "graph.json") == graph


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_reads_however_an_editor_saved_it(tmp_path, encoding):
    (tmp_path / "graph.json").write_text('{"version": 1,\r\n"rules": [{"act": "book"}]}', encoding)
    assert FlowGraph.load(tmp_path / "graph.json").rules[0].act == "book"


def test_an_and_in_brackets_belongs_to_the_name():
    assert parse_clause("not filled(bed and board) and ready") == [Term("filled", "bed and board", True), Term("ready")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"version": 2, "novelty": 1}, "version 2"),
        ({"corpus": "sgd"}, "`corpus` is sgd, not demo"),
        ({"rules": [{"act": "boook"}]}, "did you mean 'book'"),
        ({"rules": [{"act": "book", "slot": "day"}]}, "takes no slot"),
        ({"rules": [{"act": "book", "cans": []}]}, "unknown field `cans`"),
        ({"rules": [{"act": "book", "can": "agreed"}]}, r"rules\[0\].can"),
        ({"rules": [{"act": "book", "can": ["agred"]}]}, "did you mean 'agreed'"),
        ({"rules": [{"act": "book", "can": ["ready or agreed"]}]}, "cannot read"),
        ({"rules": [{"act": "book", "can": ["intent_active"]}]}, "needs a name"),
        ({"rules": [{"act": "book", "can": ["filled(aera)"]}]}, "did you mean 'area'"),
        ({"rules": [{"act": "book", "service": "ferrys", "can": ["always"]}]}, "did you mean 'ferries'"),
    ],
)
def test_a_bad_graph_names_its_fault(demo, tmp_path, content, message):
    (tmp_path / "graph.json").write_text(json.dumps({"version": 1} | content))
    with pytest.raises(InputError, match=message):
        GroundedGraph(FlowGraph.load(tmp_path / "graph.json"), demo)


@pytest.mark.parametrize("content", ["", '{"version": 1, "rules": [', "[]", "{}"])
def test_a_broken_file_is_named(tmp_path, content):
    (tmp_path / "graph.json").write_text(content)
    with pytest.raises(InputError, match=r"graph\.json"):
        FlowGraph.load(tmp_path / "graph.json")
