"""Times every feature through the interface that users call, by the wall clock, and records its peak memory.

    python benchmarks/speed.py --sgd sgd.zip --multiwoz multiwoz --predictions multiwoz-predictions.zip

It runs on the demo corpus, and with --sgd also on SGD and on a corpus ten times that size. It starts from an empty
cache of its own. Each figure comes from a new process, and a command's time includes starting Python.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from common import print_table, rounded

HERE = Path(__file__).parent
HARD = {"noise": 0.3, "user": "mixed"}
READY = """
import gymnasium
env = gymnasium.make("todflow_env:TODFlow/Demo-v0", **{})
env.step(env.reset()[1]["action_mask"])
"""
MAXRSS_PER_MB = 1 << 20 if sys.platform == "darwin" else 1 << 10


def python(*arguments, threads=1):
    """The process's seconds, its peak memory in MB, and what it printed."""
    environment, started = os.environ | {"OMP_NUM_THREADS": str(threads)}, time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, env=environment) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {arguments}")
    return time.perf_counter() - started, usage.ru_maxrss // MAXRSS_PER_MB, output


def seconds(*arguments):
    elapsed, megabytes, _ = python(*arguments)
    return f"{elapsed:.2f} s, {megabytes:,} MB"


def feature(name, keywords, threads=1, in_seconds=False, **more):
    _, megabytes, output = python(HERE / "features.py", name, json.dumps(keywords | more), threads=threads)
    return f"{f'{float(output):.2f} s' if in_seconds else rounded(float(output))}, {megabytes:,} MB"


def todflow(keywords, *arguments):
    return "-m", "todflow_cli", *arguments, *(f"--{name}={value}" for name, value in keywords.items())


def cold(keywords):
    for folder in Path(os.environ["TODFLOW_CACHE"]).iterdir():
        if folder.name != "kernels":
            shutil.rmtree(folder)
    return seconds("-c", READY.format(keywords))


def training(keywords, folder):
    _, megabytes, output = python(*todflow(keywords, "train", "--steps=500000", "--json", "--out", folder))
    return f"{rounded(json.loads(output)['steps_a_second'])}, {megabytes:,} MB"


def decoding(keywords, folder):
    """What the model has learned hardly changes how long a turn takes, so it is trained only briefly."""
    brief = "--steps=30", "--set=checks=0", "--set=dlgnet.episodes=1", "--set=dlgnet.max_turns=3000"
    python(*todflow(keywords, "train", "--agent=dlgnet", "--out", folder, *brief))
    elapsed, megabytes, output = python(*todflow({}, "evaluate", folder, "--episodes=64", "--json"))
    result = json.loads(output)[0]
    return f"{rounded(result['steps'] * result['episodes'] / elapsed)}, {megabytes:,} MB"


def features_of_a_corpus(scratch):
    def new(name):
        return Path(tempfile.mkdtemp(dir=scratch), name)

    return {
        "Ready, cold": cold,
        "Ready, warm": lambda keywords: seconds("-c", READY.format(keywords)),
        "`todflow graph learn`": lambda keywords: seconds(*todflow(keywords, "graph", "learn", "--out", new("g.json"))),
        "Single environment": partial(feature, "single"),
        **{f"Batch of {n:,}": partial(feature, "batched", n=n) for n in (1, 16, 256, 1024, 4096, 16_384)},
        **{f"Batch of {n:,}, two threads": partial(feature, "batched", threads=2, n=n) for n in (1024, 4096, 16_384)},
        "Batch of 1,024, hard and shaped": partial(feature, "batched", n=1024, shaping=1, **HARD),
        "Batch of 1,024, same-step autoreset": partial(feature, "batched", n=1024, autoreset_mode="SameStep"),
        "Text view": partial(feature, "text"),
        **{f"Text agent, {n:,} dialogues": partial(feature, "batched_text", n=n) for n in (256, 16_384)},
        "`todflow train`, PPO": lambda keywords: training(keywords, new("run")),
        "`evaluate`, 10,000 episodes": partial(feature, "evaluation", in_seconds=True),
        "`todflow evaluate`, the same": lambda keywords: seconds(
            *todflow(keywords, "evaluate", "rule", "--episodes=10000")
        ),
        "`todflow evaluate`, DLGNet-Task": lambda keywords: decoding(keywords, new("run")),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sgd", help="its folder or zip")
    parser.add_argument("--multiwoz", help="its folder or zip, for scoring")
    parser.add_argument("--predictions", help="a prediction file for MultiWOZ, or a folder or zip of them")
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="the features whose names hold these")
    arguments = parser.parse_args()

    def chosen(features):
        return {name: run for name, run in features.items() if any(word in name for word in arguments.only)}

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TODFLOW_CACHE"] = str(Path(scratch, "cache"))
        once = {
            "`todflow --help`": lambda: seconds(*todflow({}, "--help")),
            "`import todflow_env`": lambda: seconds("-c", "import todflow_env"),
            "First-run compilation": lambda: feature("compilation", {}, in_seconds=True),
        }
        if arguments.multiwoz and arguments.predictions:
            score = todflow({"data": arguments.multiwoz}, "score", arguments.predictions)
            once |= {f"`todflow score`, {cache}": lambda: seconds(*score) for cache in ("cold", "warm")}
        print_table(["Feature", "Time, memory"], ([name, run()] for name, run in chosen(once).items()))

        corpora = {"Demo": {"corpus": "demo"}}
        if arguments.sgd:
            python(HERE / "tenfold.py", arguments.sgd, tenfold := str(Path(scratch, "tenfold")))
            corpora |= {"SGD": {"corpus": "sgd", "data": arguments.sgd}, "10 x SGD": {"corpus": "sgd", "data": tenfold}}
        python("-c", READY.format({}))
        features = chosen(features_of_a_corpus(scratch))
        columns = [[run(keywords) for run in features.values()] for keywords in corpora.values()]
        print_table(["Time or steps a second, memory", *corpora], zip(features, *columns, strict=True))


if __name__ == "__main__":
    main()
