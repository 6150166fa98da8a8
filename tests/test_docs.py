"""The manual's Python samples run, its commands parse, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from todflow_agents.config import TrainConfig
from todflow_agents.dlgnet.config import Decoding, DLGNetConfig
from todflow_agents.training import train
from todflow_cli.main import build_parser
from todflow_sim.scoring import Scorer
from todflow_sim.storage import write_json

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SAMPLES = {
    f"{page.stem}-{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))
}
COMMANDS = [
    line
    for page in PAGES
    for line in re.findall(r"^ *((?:todflow|python) .*)", page.read_text("utf-8").replace("\\\n", ""), re.M)
]


def supply_files(code):
    """What a sample expects the reader to have."""
    if "runs/dlgnet" in code:
        brief = DLGNetConfig(
            preset="small", layers=1, width=32, max_turns=200, episodes=1, decoding=Decoding(max_words=2)
        )
        train(TrainConfig(agent="dlgnet", services=("sights",), steps=2, checks=0, dlgnet=brief), Path("runs/dlgnet"))
    if "predictions.json" in code:
        shutil.copytree(ROOT / "tests/fixtures/bistro", "multiwoz")
        gold = {id_: [{"response": text} for text in texts] for id_, texts in Scorer("multiwoz").references.items()}
        write_json(Path("predictions.json"), gold)


@pytest.mark.parametrize("name", SAMPLES)
def test_sample_runs(name, tmp_path, monkeypatch):
    if '".convlab"' in SAMPLES[name]:
        pytest.skip("it needs ConvLab, from the network")
    monkeypatch.chdir(tmp_path)
    supply_files(SAMPLES[name])
    names = {}
    exec(compile(SAMPLES[name], name, "exec"), names)
    assert len(names) > 1


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_parses_and_its_files_exist(line):
    program, *arguments = shlex.split(line, comments=True)
    assert program == "python" or build_parser().parse_args(arguments).handler
    assert all(
        (ROOT / word).exists() for word in arguments if word.startswith(("configs/", "examples/", "benchmarks/"))
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
