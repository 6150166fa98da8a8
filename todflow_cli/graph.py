"""`todflow graph`"""

from argparse import Namespace
from pathlib import Path

import msgspec

from todflow_agents.registry import run_of
from todflow_cli.output import print_json, print_table
from todflow_cli.settings import gather
from todflow_env import VERSION
from todflow_env.config import EnvConfig, convert
from todflow_env.graph.grounding import GroundedGraph
from todflow_env.graph.learning import learn_graph
from todflow_env.graph.model import SPEAKERS
from todflow_env.graph.scoring import score_graph
from todflow_sim.corpus import Corpus
from todflow_sim.errors import InputError
from todflow_sim.loading import load_corpus
from todflow_sim.replay import logged_steps


def _setting(arguments: Namespace) -> tuple[EnvConfig, Corpus]:
    settings = gather(arguments)
    settings.pop("seed", None)  # learning a graph leaves nothing to chance
    if arguments.method:
        given = settings.get("graph")
        settings["graph"] = (given if isinstance(given, dict) else {}) | {"method": arguments.method}
    if file := getattr(arguments, "file", None):
        run = run_of(file)
        settings = run.world_settings() | run.own_settings() | settings if run else settings | {"graph": file}
    config = convert(settings, EnvConfig)
    return config, load_corpus(config.corpus, config.data)


def learn(arguments: Namespace) -> None:
    path = Path(arguments.out)
    if path.exists() and not arguments.force:
        raise InputError(f"{path} already exists, and may hold edits. Choose another --out, or pass --force.")
    config, corpus = _setting(arguments)
    if isinstance(config.graph, str):
        raise InputError("`graph` names a file, so there is nothing to learn")
    numbers = corpus.select(config.split or config.train_split, config.train_split, config.services)
    graph = learn_graph(corpus, numbers, config.graph, SPEAKERS if arguments.speaker == "both" else [arguments.speaker])
    graph.save(path)
    n_literals = sum(rule.n_literals for rule in graph.rules)
    if arguments.json:
        print_json({"graph": str(path), "dialogues": len(numbers), "rules": len(graph.rules), "literals": n_literals})
    else:
        print(f"{len(graph.rules)} rules with {n_literals} literals, from {len(numbers):,} dialogues: {path}")


def score(arguments: Namespace) -> None:
    config, corpus = _setting(arguments)
    split = config.split or corpus.report_split
    steps = logged_steps(corpus, corpus.select(split, config.train_split, config.services), arguments.speaker == "user")
    scores = msgspec.to_builtins(
        score_graph(GroundedGraph(config.load_graph(corpus, [arguments.speaker]), corpus, arguments.speaker), steps)
    )
    if arguments.json:
        print_json(scores | {"corpus": corpus.name, "split": split, "env_version": VERSION, "data_hash": corpus.digest})
    else:
        print_table([f"{corpus.name}, {split}", ""], scores.items())
