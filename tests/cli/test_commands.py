import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from todflow_agents.config import TrainConfig
from todflow_cli.main import main
from todflow_env.config import convert
from todflow_sim.storage import read

ROOT = Path(__file__).parents[2]


@pytest.fixture
def todflow(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(command, *more, typed=(), code=0):
        lines = iter(typed)
        monkeypatch.setattr("builtins.input", lambda prompt: next(lines))
        assert main([*command.split(), *more]) == code, capsys.readouterr().err
        output = capsys.readouterr()
        return output.err if code else json.loads(output.out) if "--json" in command else output.out

    return run


def test_help_imports_nothing_heavy():
    script = "import sys; from todflow_cli.main import build_parser; build_parser(); print('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"


def test_from_a_starter_to_a_trained_policy(todflow):
    todflow("data init shop")
    Path("run.yaml").write_text("corpus: shop\nsteps: 99\nppo:\n  n_envs: 8\n  n_steps: 4\n")
    results = todflow("train run.yaml --steps 256 --set ppo.n_steps=16 --set ppo.batch_size=64 --goals 50 --json")
    assert (results["steps"], results["corpus"], results["run"]) == (256, "shop", str(Path("runs/shop-ppo-1")))
    assert json.loads(Path(results["run"], "run.json").read_text())["config"]["ppo"]["n_envs"] == 8

    rule, trained = todflow("evaluate rule runs/shop-ppo-1 --json")
    assert (rule["corpus"], rule["success"], rule["data_hash"]) == ("shop", 1, results["data_hash"])
    assert trained["return"] == results["return"]


def test_exported_episodes_serve_as_a_domains_logs(todflow):
    todflow("data init shop")
    todflow("evaluate rule --corpus shop --split train --episodes 300 --export shop/logs/dialogues.json")
    with Path("shop/schema.yaml").open("a") as schema:
        schema.write("logs: logs\n")
    splits = todflow("data stats --corpus shop --json")["splits"]
    assert sum(split["playable"] for split in splits.values()) == 300
    assert todflow("evaluate rule --corpus shop --json")[0]["success"] == 1


def test_evaluate_prints_tables_and_failures_first(todflow):
    output = todflow("evaluate rule random --mask none --episodes 50 --per-service --show 1 --tensorboard board")
    assert all(word in output for word in ("95% interval", "user_left/no_entity", "ferries", "ending: user_left"))
    assert len(list(Path("board").glob("*/events*"))) == 2


def test_an_agent_from_a_module(todflow):
    Path("my_agents.py").write_text("from todflow_agents.baselines import RuleAgent as Mine\n")
    assert todflow("evaluate my_agents:Mine --episodes 5 --json")[0]["success"] == 1


def test_a_person_as_the_user(todflow, demo):
    typed = ["???", "I want a Thai restaurant", "/why", "what's the phone number?", "/state", "thanks, bye"]
    output = todflow("chat rule", typed=typed)
    offered = next(row for row in demo.table("restaurants") if row["name"] in output)
    assert offered["cuisine"] == "Thai"
    assert all(words in output for words in (offered["phone"], "forced  search", "Say what you are looking for"))


def test_a_person_as_the_system(todflow):
    output = todflow(
        "chat --as-system --services sights --seed 1", typed=["/book", "/search kind=garden", "/why", *["Hello!"] * 30]
    )
    assert all(
        words in output for words in ("sights has nothing to book", "'kind':", "offer(name)", "ending: user_left")
    )


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evaluate rul", "did you mean 'rule'"),
        ("evaluate nowhere:agent", "No module named 'nowhere'"),
        ("evaluate .", "not a run folder"),
        ("evaluate rule --episodes 0", "at least 1"),
        ("evaluate rule --export out.csv", ".jsonl"),
        ("evaluate rule --corpus sgd --data nowhere", "no such file or folder: nowhere"),
        ("evaluate rule --data .", "Add --corpus"),
        ("train --set ppo.rate=1", "unknown field `rate`"),
        ("train --set steps", "KEY=VALUE"),
        ("train missing.yaml", "cannot read missing.yaml"),
        ("train --train-split nothing", "--train-split"),
        ("data download demo", "choose from sgd, multiwoz"),
    ],
)
def test_mistakes_get_a_short_error_and_leave_nothing_behind(todflow, command, message):
    assert message in todflow(command, code=2)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("name", ["demo", "sgd", "multiwoz", "no-graph", "hard"])
def test_the_training_configs_are_valid(name):
    settings = read(ROOT / "configs" / f"{name}.yaml", dict)
    assert convert(settings, TrainConfig) != TrainConfig()


def test_the_custom_user_example(capsys):
    runpy.run_path(str(ROOT / "examples" / "custom_user.py"))
    assert capsys.readouterr().out.endswith("success: 1.0\n")
