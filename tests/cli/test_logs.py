import json
import zipfile
from pathlib import Path

import pytest

from todflow_agents.options import split_options
from todflow_cli.main import main
from todflow_cli.predict import PredictConfig
from todflow_cli.rerank import RerankConfig
from todflow_cli.rows import expand_rows
from todflow_env.config import convert
from todflow_env.graph.model import FlowGraph, Rule
from todflow_sim.storage import read

ROOT = Path(__file__).parents[2]
BISTRO = ROOT / "tests" / "fixtures" / "bistro"
SMALL = [f"--set=cloned.{setting}" for setting in ("width=48", "slot_width=24", "epochs=3")]
GOOD = ["i can recommend [value_name] .", "done , your reference is [value_reference] .", "goodbye ."]


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        out, err = capsys.readouterr()
        return err if status else json.loads(out) if "--json" in arguments else out

    return run


@pytest.fixture
def files(tmp_path):
    for name, responses in (("curt", ["goodbye ."] * 3), ("good", GOOD), ("short", GOOD[:1])):
        (tmp_path / f"{name}.json").write_text(json.dumps({"booked": [{"response": text} for text in responses]}))
    return tmp_path


def test_predict_scores_any_agent(run):
    results = run("predict", "rule", "random", "cloned", "--mask", "none", "--ranking", "greedy", *SMALL, "--json")
    assert [(one["agent"], one["ranking"]) for one in results] == [
        ("rule", None),
        ("random", None),
        ("cloned", "greedy"),
    ]
    assert [one["f1"] > 0.9 for one in results] == [True, False, True]


def test_predict_prints_a_configs_rows_as_a_table(run, tmp_path):
    config = tmp_path / "table.yaml"
    config.write_text("agents: [eager]\nturns: 70\nrows:\n- {name: '[none]', mask: none}\n- {name: pooled}\n")
    plain, pooled = run("predict", "--config", config, "--json")
    assert (plain["row"], plain["steps"]) == ("[none]", 70) and plain["f1"] < 0.2 and pooled["f1"] > 0.8
    lines = [line.split() for line in run("predict", "--config", config, "--per-group").splitlines()]
    assert ["[none]", f"{plain['f1']:.3f}"] in lines and {line[0] for line in lines if line} > pooled["groups"].keys()


def test_evaluate_takes_the_ranking_and_the_agents_settings(run):
    def needless(ranking):
        arguments = "cloned", "--mask", "none", "--episodes", 20, "--set", f"ranking={ranking}", *SMALL, "--json"
        return run("evaluate", *arguments)[0]["needless"]

    assert needless("greedy") < needless("compliance")  # with no graph, the largest candidate says too much


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name an agent"),
        (["clone"], "did you mean 'cloned'"),
        (["rule", "--turns", "0"], "turns"),
        (["llm", "--set", "llm.modle=x"], "modle"),
        (["rule", "--set", "rows=[{mask: none}]"], "needs a `name`"),
    ],
)
def test_predict_names_bad_input(run, arguments, message):
    assert message in run("predict", *arguments, status=2)


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/table[234]*.yaml")), ids=lambda path: path.stem)
def test_the_papers_tables_are_valid_configs(path):
    settings = read(path, dict)
    predicts = settings.pop("agents", None)
    rows = expand_rows(settings).values()
    configs = [
        (split_options(row)[0], convert(split_options(row)[1], PredictConfig))
        if predicts
        else convert(row, RerankConfig)
        for row in rows
    ]
    assert len(set(configs)) == len(configs) >= 5


def test_score_takes_a_file_or_several(run, files):
    good = run("score", files / "good.json", "--data", BISTRO, "--json")
    assert [good[key] for key in ("inform", "success", "bleu", "combined")] == pytest.approx([100, 100, 100, 200])
    with zipfile.ZipFile(files / "both.zip", "w") as archive:
        for name in ("curt.json", "good.json"):
            archive.write(files / name, name)
    results = run("score", files / "both.zip", "--data", BISTRO, "--json")
    assert {one["system"]: one["success"] for one in results} == {"curt": 0, "good": 100}
    assert "200.00" in run("score", files / "curt.json", files / "good.json", "--data", BISTRO)


def test_scores_errors_name_the_file(run, files):
    (files / "broken.json").write_text("{")
    for name in ("short.json", "broken.json", "absent.json"):
        assert name in run("score", files / "good.json", files / name, "--data", BISTRO, status=2)


def test_rerank_follows_the_graph_and_writes_what_it_chose(run, files):
    can = {"goodbye": "user.goodbye", "offer": "not on_offer", "inform": "ready", "notify_success": "transactional"}
    FlowGraph(rules=[Rule(act, can=[clause]) for act, clause in can.items()]).save(files / "graph.json")
    systems = files / "curt.json", files / "good.json"
    options = "--data", BISTRO, "--graph", files / "graph.json", "--out", files / "chosen.json"
    before, after = run("rerank", *systems, *options, "--json")
    assert (before["success"], after["success"], after["replaced"]) == (0, 100, pytest.approx(2 / 3))
    assert run("score", files / "chosen.json", "--data", BISTRO, "--json")["combined"] == after["combined"]


def test_rerank_names_bad_input(run, files):
    assert "at least two" in run("rerank", files / "good.json", "--data", BISTRO, status=2)
    assert "did you mean 'curt'" in run("rerank", files, "--data", BISTRO, "--set", "bases=[kurt]", status=2)
    assert "short: dialogue" in run("rerank", files, "--data", BISTRO, status=2)
