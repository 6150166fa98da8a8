"""Every example runs, and shows what it says it does."""

import re
import runpy
from pathlib import Path

import pytest

from todflow_cli.main import main

EXAMPLES = Path(__file__).parents[1] / "examples"
CLAIMS = {
    "custom_agent": lambda found: found("success")[1] > 0.95,
    "custom_rule": lambda found: found("unasked")[0] > 0 == found("unasked")[1] and found("success")[1] > 0.9,
    "custom_user": lambda found: found("success") == [1],
    "stock_sb3": lambda found: found("return")[0] > 0.7,
    "training_loop": lambda found: found("return")[-1] > found("return")[0] + 0.3,
}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_example(path, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(path), run_name="__main__")
    printed = capsys.readouterr().out
    assert CLAIMS[path.stem](lambda name: list(map(float, re.findall(rf"{name}: (-?[\d.]+)", printed)))), printed


def test_the_example_sweep_is_valid(capsys, tmp_path):
    assert main(["sweep", str(EXAMPLES / "sweep.yaml"), "--dry-run", "--out", str(tmp_path)]) == 0
    assert "hard: no graph, seed 2" in capsys.readouterr().out
