"""Files that are broken, too large or hostile, and processes that are killed or share a cache."""

import io
import json
import multiprocessing
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
import zipfile
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from todflow_agents.config import TrainConfig
from todflow_agents.runs import Run
from todflow_agents.training import train
from todflow_cli.main import main
from todflow_env.graph.control import MAX_SENTENCES
from todflow_sim.errors import InputError
from todflow_sim.policy import rule_policy
from todflow_sim.readers import source, table_files
from todflow_sim.storage import atomic, cached

DEMO = "todflow_env:TODFlow/Demo-v0"
SCHEMA = """
services:
  - name: NAME
    slots: [name, street]
    intents: [{name: find, optional: [street]}]
    table: TABLE
"""
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.fixture
def refused(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(command):
        assert main(command.split()) == 2
        message = capsys.readouterr().err.rpartition("todflow: ")[2]
        assert len(message) < 400
        return message

    return run


@pytest.mark.parametrize(
    ("name", "content", "command", "message"),
    [
        ("a.yaml", "noise: 0.1\nseed: 1\nnoise: 0.2", "train a.yaml", "a.yaml: line 3 gives `noise` a second time"),
        ("a.yaml", "nose: 0.1", "train a.yaml", "a.yaml: unknown field `nose`"),
        ("a.yaml", "ppo: {gamma: 7}", "train a.yaml", "a.yaml: Expected `float` <= 1.0 - at `ppo.gamma`"),
        ("a.yaml", "seed: x", "evaluate rule --config a.yaml", "`seed`"),
        ("a.yaml", "services: {a: b}", "evaluate rule --config a.yaml", "`services`"),
        ("a.yaml", "ppo: {gamma", "train a.yaml", "line 1"),
        ("a.yaml", ALIASES, "train a.yaml", "a.yaml: its aliases come to more than"),
        ("a.yaml", "a: &a [*a]", "train a.yaml", "a.yaml: its aliases come to more than"),
        ("a.yaml", "a: " + "[" * 900, "train a.yaml", "a.yaml is nested too deeply"),
        ("a.yaml", "#" * 6_000_000, "train a.yaml", "a.yaml has 6 MiB, and the limit is 4"),
        ("a.yaml", "seed: !!python/object/apply:os.mkdir [ran]", "train a.yaml", "`seed`"),
        ("a.yaml", "agents: ['os:getcwd']", "predict --config a.yaml", "would import and run 'os:getcwd'"),
        ("a.yaml", "baselines: {b: {agent: 'os:getcwd'}}", "sweep a.yaml --dry-run", "add --trust"),
        ("a.yaml", "baselines: ['os:getcwd']", "sweep a.yaml --dry-run --trust", "is not an agent"),
        ("a.yaml", "rows: [{name: a, llm: {endpoint: x}}]", "predict llm --config a.yaml", "sent your API key"),
        ("g.json", '{"version": 1, "rules": [{"ac', "evaluate rule --graph g.json", "g.json: Input data was truncated"),
        (
            "g.json",
            '{"version": 1, "corpus": "sgd"}',
            "evaluate rule --graph g.json",
            "g.json: the graph's `corpus` is sgd, not demo",
        ),
        (
            "g.json",
            '{"version": 1, "rules": [{"act": "offer", "slot": "x"}]}',
            "evaluate rule --graph g.json",
            "g.json: ",
        ),
        (
            "r.txt",
            "never greet\n" * (MAX_SENTENCES + 1),
            "evaluate rule --rules r.txt",
            "r.txt, line 501: there are more",
        ),
        ("r.txt", "never book when " + "ready and " * 999, "evaluate rule --rules r.txt", "more than 200 words"),
        ("s.zip", "PK\3\4", "data stats --corpus sgd --data s.zip", "s.zip is not a zip file, or is cut short"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_named_with_its_fault(refused, name, content, command, message):
    Path(name).write_text(content)
    assert message in refused(command)
    assert [path.name for path in Path().iterdir()] == [name]


@pytest.mark.parametrize("table", ["t.csv", "t.json", "t.sqlite"])
def test_a_table_past_the_limit_is_refused_before_its_rows_are_read(refused, monkeypatch, table):
    monkeypatch.setattr(table_files, "MAX_ROWS", 2)
    monkeypatch.setattr(table_files, "_rows", None)
    Path("schema.yaml").write_text(SCHEMA.replace("TABLE", table))
    Path("t.csv").write_text("name,street\n\n" + "a,b\n" * 3)
    Path("t.json").write_text(json.dumps([{"name": "a", "street": "b"}] * 3))
    with closing(sqlite3.connect("t.sqlite")) as connection:
        connection.executescript("CREATE TABLE t (name, street); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
    assert f"{table} has 3 rows, and the limit is 2" in refused("data stats --corpus schema.yaml")


def test_an_archive_past_the_limit_is_refused_unopened(refused, monkeypatch):
    monkeypatch.setattr(source, "MAX_ARCHIVE_BYTES", 2 << 20)
    with zipfile.ZipFile("s.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(3):
            archive.writestr(f"{number}.json", " " * (1 << 20))
    assert "s.zip, unpacked, has 3 MiB, and the limit is 2" in refused("data stats --corpus sgd --data s.zip")


def test_a_hostile_name_stays_text_in_sql_and_in_the_terminal(capsys, tmp_path):
    name = 'x"; drop table y; [bold]\x1b[2J'
    (tmp_path / "schema.yaml").write_text(SCHEMA.replace("NAME", json.dumps(name)).replace("TABLE", "t.csv"))
    (tmp_path / "t.csv").write_text("name,street\nCrumb,'); --\nBean,[red]\n")
    assert main(["evaluate", "rule", "--corpus", str(tmp_path), "--per-service", "--show", "1"]) == 0
    output = capsys.readouterr().out
    assert "\x1b" not in output
    assert output.count(name.replace("\x1b", "\\x1b")) >= 2  # in the table and in the dialogue


def test_accents_are_printed_whatever_the_locale(monkeypatch, tmp_path):
    (tmp_path / "schema.yaml").write_text(SCHEMA.replace("NAME", "cafés").replace("TABLE", "t.csv"), "utf-8")
    (tmp_path / "t.csv").write_text("name,street\nCrumb,High\nBean,Low\n")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(pipe := io.BytesIO(), "ascii", write_through=True))
    assert main(["evaluate", "rule", "--corpus", str(tmp_path), "--show", "1"]) == 0
    assert "[cafés]" in pipe.getvalue().decode()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    train(TrainConfig(steps=1, checks=0), folder := tmp_path_factory.mktemp("run"))
    return folder


@pytest.mark.parametrize("name", ["run.json", "graph.json", "weights.safetensors"])
def test_a_run_with_a_file_cut_short_names_it(refused, run, name):
    path = Path(shutil.copytree(run, "run"), name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert name in refused("evaluate run")


def test_a_run_made_for_another_corpus_says_so(refused, run):
    assert main(["data", "init", "bikes"]) == 0
    assert "graph.json: the graph's `corpus` is demo, not bikes" in refused(f"evaluate {run} --corpus bikes")


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda envs, actions: envs.step(actions[:, 1:]), "expected actions of shape"),
        (lambda envs, actions: envs.step(actions * np.nan), "NaN"),
        (lambda envs, actions: envs.step(actions.astype(str)), "must be bits"),
        (lambda envs, _: envs.reset(seed=[1]), "one seed or 3"),
        (lambda envs, _: envs.reset(options={"reset_mask": np.array([0, 1, 0])}), "3 booleans"),
        (
            lambda envs, _: envs.reset(options={"goal": [envs.batch.goals.id(envs.batch.goals.playable[0])] * 2}),
            "one goal or 3",
        ),
        (lambda *_: gymnasium.make_vec(DEMO, 10**9), "from 1 to 1,000,000"),
    ],
)
def test_a_misused_batch_says_how(misuse, message):
    envs = gymnasium.make_vec(DEMO, 3)
    actions = envs.reset()[1]["action_mask"]
    with pytest.raises(InputError, match=message):
        misuse(envs, actions)


def _play(n_threads):
    envs = gymnasium.make_vec(DEMO, 1700, noise=0.3, user="mixed", shaping=1)
    envs.batch.n_threads, observations, total = n_threads, envs.reset(seed=0)[0], 0
    for _ in range(30):
        observations, rewards, *_ = envs.step(rule_policy(observations))
        total += rewards
    return observations.tobytes(), total.tobytes()


def test_threads_change_nothing_and_survive_a_fork():
    assert _play(1) == _play(3)
    child = multiprocessing.get_context("fork").Process(target=_play, args=(3,), daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


def _forked(work):
    process = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    process.start()
    return process


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_cache_entry_outlives_a_killed_builder_and_is_built_once(monkeypatch, tmp_path):
    monkeypatch.setenv("TODFLOW_CACHE", str(tmp_path))

    def killed(folder):
        (folder / "half").touch()
        _die()

    def slow(folder):
        (tmp_path / f"built-by-{os.getpid()}").touch()
        time.sleep(0.3)
        (folder / "whole").touch()

    _forked(lambda: cached("things", "key", killed)).join()
    rivals = [_forked(lambda: (cached("things", "key", slow) / "whole").stat()) for _ in range(3)]
    for rival in rivals:
        rival.join()
    assert [rival.exitcode for rival in rivals] == [0, 0, 0]
    assert len(list(tmp_path.glob("built-by-*"))) == 1
    assert [path.name for path in cached("things", "key", None).iterdir()] == ["whole"]


def test_a_killed_write_keeps_the_old_file_and_leaves_nothing_that_counts(tmp_path):
    def write(path):
        with atomic(path) as scratch:
            scratch.write_text("[")
            _die()

    (tmp_path / "dialogues_001.json").write_text("[]")
    before = source.Source(tmp_path).digest()
    _forked(lambda: write(tmp_path / "dialogues_001.json")).join()
    _forked(lambda: write(tmp_path / "run" / "run.json")).join()
    assert source.Source(tmp_path).digest() == before
    assert Run.create(tmp_path / "run", TrainConfig()) == Run.open(tmp_path / "run")


@pytest.mark.parametrize("write", [1, 3, 6, 7])
def test_a_run_that_is_killed_in_any_write_resumes(tmp_path, write):
    """The writes are of the settings, the graph, and then for each checkpoint the curve, the state and the weights."""
    script = f"""
import itertools, pathlib, signal
from todflow_agents.config import TrainConfig
from todflow_agents.rl import training
training.CHECKPOINT_SECONDS, writes, replace = 0, itertools.count(), pathlib.Path.replace
pathlib.Path.replace = lambda *ends: signal.raise_signal(signal.SIGKILL) if next(writes) == {write} else replace(*ends)
training.train(TrainConfig(steps=8192, checks=1), pathlib.Path({str(tmp_path)!r}))
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    results = train(Run.open(tmp_path).config, tmp_path, resume=True)
    assert [point["steps"] for point in results["curve"]] == [0, 8192]
