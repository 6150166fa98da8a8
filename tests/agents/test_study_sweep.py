import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from todflow_agents.config import TrainConfig
from todflow_agents.study.planning import plan
from todflow_agents.study.records import measurement_of, read_sweep
from todflow_agents.study.sweep import run_sweep
from todflow_agents.study.worker import work
from todflow_agents.training import train
from todflow_cli.main import main
from todflow_env.config import convert
from todflow_sim.errors import InputError
from todflow_sim.storage import cache_root

SMALL = {
    "steps": 256,
    "checks": 2,
    "seeds": 1,
    "trials": 2,
    "services": ["ferries"],
    "ppo": {"n_envs": 8, "batch_size": 128},
}
AGENTS = """
import os, pathlib, time
from todflow_agents.protocol import Memoryless

class Raises(Memoryless):
    def act(self, percept):
        print("this is no answer")
        raise RuntimeError("out of ideas")

class Dies(Memoryless):
    def act(self, percept):
        os._exit(9)

class Hangs(Memoryless):
    def act(self, percept):
        pathlib.Path("started").write_text(str(os.getpid()))
        time.sleep(600)
"""
TODFLOW = [sys.executable, "-m", "todflow_cli"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="it sends signals")


@pytest.fixture
def config(tmp_path, monkeypatch):
    """Writes a sweep's file, in a working folder that also holds some troublesome agents."""
    monkeypatch.chdir(tmp_path)
    Path("troublesome.py").write_text(AGENTS)

    def write(**settings):
        Path("small.yaml").write_text(json.dumps(SMALL | settings))
        return "small.yaml"

    return write


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_failures_do_not_stop_a_sweep_and_finished_runs_are_not_repeated(config, capsys):
    baselines = ["troublesome:Raises", "troublesome:Dies", "rule"]
    with pytest.raises(SystemExit, match="2 of 4 runs failed"):
        main(["sweep", config(baselines=baselines), "--trust", "--jobs", "1", "--json"])
    out, err = capsys.readouterr()
    assert "failed: RuntimeError: out of ideas" in err and "died with status 9" in err
    printed = json.loads(out)
    assert [row["agent"] for row in printed["results"]] == ["ppo", "rule"] and len(printed["unfinished"]) == 2
    assert Path("runs/small/report/return.png").exists()

    written = {path: path.stat().st_mtime_ns for path in Path("runs/small/runs").rglob("*.json")}
    assert main(["sweep", config(baselines=["rule"]), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["results"] == printed["results"]
    assert written == {path: path.stat().st_mtime_ns for path in written}
    assert main(["sweep", "small.yaml", "--dry-run", "--steps", "512", "--json"]) == 0
    assert [row["finished"] for row in json.loads(capsys.readouterr().out)] == [False, True]

    assert main(["report", "runs/small", "--out", "again"]) == 0
    assert Path("again/results.csv").read_bytes() == Path("runs/small/report/results.csv").read_bytes()
    assert main(["report", "runs/small", "--noise", "0.5"]) == main(["report", "runs/small", "rule"]) == 2


def test_an_interrupted_run_goes_on_and_seeds_of_one_setting_are_one_arm(tmp_path, capsys):
    def interrupt(steps, total, check):
        if steps:
            raise KeyboardInterrupt

    jobs = plan(SMALL | {"seeds": 2})
    folders = [tmp_path / job.folder for job in jobs]
    with pytest.raises(KeyboardInterrupt):
        train(convert(jobs[0].settings, TrainConfig), folders[0], interrupt)
    folders[1].mkdir()
    for folder in folders:
        (folder / "earlier").touch()
    assert [work(job, folder) for job, folder in zip(jobs, folders, strict=True)] == ["", ""]
    assert [(folder / "earlier").exists() for folder in folders] == [True, False]
    assert measurement_of(jobs[0], tmp_path).steps == 256

    assert main(["report", *map(str, folders), "--out", str(tmp_path / "report"), "--trials", "1", "--json"]) == 0
    assert [row["seeds"] for row in json.loads(capsys.readouterr().out)["results"]] == [2]


def test_a_folder_of_other_things_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match="holds no sweep"):
        run_sweep([], tmp_path)


@posix_only
def test_ctrl_c_stops_the_workers_without_a_traceback(config):
    command = [*TODFLOW, "sweep", config(baselines=["troublesome:Hangs"], steps=10**9), "--trust", "--jobs", "2"]
    # Tests that were started in the background ignore Ctrl-C, and would hand that on.
    options = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as sweep:
        try:
            wait_until(lambda: sweep.poll() is not None or (Path("started").exists() and Path("started").read_text()))
            with pytest.raises(InputError, match="another sweep is running"):
                run_sweep([], Path("runs/small"))
        finally:
            os.killpg(sweep.pid, signal.SIGINT)
        try:
            errors = sweep.communicate(timeout=60)[1]
        finally:
            sweep.kill()
    assert sweep.returncode == 130 and "Stopped" in errors and "Traceback" not in errors
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("started").read_text()), 0)


@pytest.fixture
def cluster(tmp_path_factory):
    """A Ray head on loopback: its address, and the environment for talking to it."""
    pytest.importorskip("ray")
    home, scratch = tmp_path_factory.mktemp("home"), Path(tempfile.mkdtemp())  # sockets need a short path
    # Without this file, the head asks cloud metadata servers where it is, even with usage statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    # Unless clusters are turned off, Ray replaces 127.0.0.1 by the machine's outward address.
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "HOME": str(home)}
    quiet["RAY_USAGE_STATS_REPORT_URL"] = "nowhere"  # or it would report that statistics are off
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
    environment = os.environ | {"TODFLOW_CACHE": str(cache_root())} | quiet | token
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--head --block --node-ip-address=127.0.0.1 --port={port} --num-cpus=1 --num-gpus=0"
    options += " --include-dashboard=false --disable-usage-stats --object-store-memory=100000000"
    command = [sys.executable, "-m", "ray.scripts.scripts", "start", *options.split(), f"--temp-dir={scratch}"]
    with subprocess.Popen(command, env=environment, cwd=home, stdout=subprocess.DEVNULL) as head:
        try:
            wait_until(lambda: head.poll() is not None or (scratch / "ray_current_cluster").exists())
            assert head.poll() is None
            yield f"127.0.0.1:{port}", environment
        finally:
            head.terminate()
    shutil.rmtree(scratch, ignore_errors=True)


@posix_only
def test_a_ray_cluster_sends_back_whole_runs(cluster, config):
    address, environment = cluster
    command = [
        *TODFLOW,
        "sweep",
        config(baselines=["troublesome:Raises", "rule"]),
        "--trust",
        "--ray",
        address,
        "--json",
    ]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 1 and "1 of 3 runs failed" in done.stderr, done.stderr
    assert [row["agent"] for row in json.loads(done.stdout)["results"]] == ["ppo", "rule"]
    assert len(list(Path("runs/small/runs").rglob("weights.safetensors"))) == 1
    (job,) = (job for job in plan(SMALL | {"baselines": ["rule"]}) if job.agent)
    assert work(job, Path("here", job.folder)) == ""
    assert read_sweep(Path("runs/small"))[0]["demo"]["rule"] == [measurement_of(job, Path("here"))]
