import json

import pytest

from todflow_cli.main import main
from todflow_env.graph.model import FlowGraph


@pytest.fixture
def todflow(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code, printed = main(["graph", *arguments]), capsys.readouterr()
        assert (code == 0) == (not printed.err)
        return printed.err or (json.loads(printed.out) if "--json" in arguments else printed.out)

    return run


def test_a_learned_file_scores_for_both_speakers(todflow):
    todflow("learn", "--speaker", "both", "--rules", "never greet")
    assert FlowGraph.load("graph.json").rules[-1].source == "never greet"
    system, user = (todflow("score", "graph.json", "--speaker", speaker, "--json") for speaker in ("system", "user"))
    assert system["recall"] > 0.99 and system["allowed"] < 2 < user["allowed"]
    assert "--force" in todflow("learn")


def test_a_config_gives_the_method_and_options_override_it(todflow, tmp_path):
    (tmp_path / "run.yaml").write_text(
        "steps: 1000\nsplit: heldout\nservices: [sights]\ngraph: {method: paper, depth: 3}\n"
    )
    learned = todflow("learn", "run.yaml", "--json")
    assert learned["dialogues"] == todflow("learn", "--services", "sights", "--out", "b.json", "--json")["dialogues"]
    assert FlowGraph.load("graph.json").method == "paper"
    todflow("learn", "run.yaml", "--method", "bc", "--force")
    assert FlowGraph.load("graph.json").method == "bc"
    assert "--speaker both" in todflow("score", "graph.json", "--speaker", "user")
    assert "does not go with" in todflow("score", "graph.json", "--method", "bc")


def test_settings_and_rules_change_the_score(todflow):
    assert todflow("score", "--set", "graph.can_only=true", "--json")["should_precision"] is None
    assert todflow("score", "--rules", "never book", "--json")["recall"] < todflow("score", "--json")["recall"]


@pytest.mark.parametrize(("suffix", "start"), [("svg", b"<?xml"), ("PNG", b"\x89PNG"), ("dot", b"digraph")])
def test_the_suffix_chooses_the_format(todflow, tmp_path, suffix, start):
    todflow("draw", "--service", "ferries", "--act", "request(origin)", "--out", f"new/graph.{suffix}")
    assert (tmp_path / "new" / f"graph.{suffix}").read_bytes().startswith(start)


def test_explain_follows_a_dialogue(todflow):
    whole = todflow("explain", "--services", "sights", "--json")
    step = todflow("explain", "--dialogue", whole["dialogue"], "--step", "2", "--json")
    assert step["steps"] == whole["steps"][1:2]
    text = todflow("explain", "--dialogue", whole["dialogue"], "--rules", "never search")
    assert 'blocked  search*  <-  never: always (from "never search")' in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["draw", "--out", "graph.pdf"], ".svg, .png or .dot"),
        (["draw", "--service", "ferrys"], "did you mean 'ferries'"),
        (["draw", "--act", "boook"], "did you mean 'book'"),
        (["explain", "--step", "0"], "--step must be from 1"),
        (["explain", "--dialogue", "nope"], "unknown dialogue"),
        (["score", "absent.json"], "cannot read"),
        (["score", "--set", "graph.threshold=2"], "graph.threshold"),
    ],
)
def test_bad_input_is_named(todflow, arguments, message):
    assert message in todflow(*arguments)
