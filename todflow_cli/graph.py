"""`todflow graph`"""

from argparse import Namespace
from pathlib import Path
from textwrap import indent

import msgspec
import numpy as np

from todflow_agents.config import TrainConfig
from todflow_agents.registry import run_of
from todflow_cli.output import print_json, print_table, say
from todflow_cli.settings import gather
from todflow_env import VERSION
from todflow_env.config import EnvConfig, convert
from todflow_env.graph import explaining
from todflow_env.graph.control import with_rules
from todflow_env.graph.grounding import GroundedGraph
from todflow_env.graph.learning import learn_graph
from todflow_env.graph.model import SPEAKERS
from todflow_env.graph.scoring import score_graph
from todflow_sim.corpus import Corpus
from todflow_sim.errors import InputError, unknown
from todflow_sim.loading import load_corpus
from todflow_sim.replay import logged_steps


def _setting(arguments: Namespace) -> tuple[EnvConfig, Corpus]:
    settings, file = gather(arguments), getattr(arguments, "file", None)
    if arguments.method:
        given = settings.get("graph")
        if file or getattr(arguments, "graph", None):
            raise InputError("--method says how to learn a graph, so it does not go with a given one")
        settings["graph"] = (given if isinstance(given, dict) else {}) | {"method": arguments.method}
    if file:
        run = run_of(file)
        settings = run.world_settings() | run.own_settings() | settings if run else settings | {"graph": file}
    config = convert(settings, TrainConfig)  # so that an experiment's file serves here too
    return config, load_corpus(config.corpus, config.data)


def _grounded(arguments: Namespace) -> tuple[EnvConfig, GroundedGraph]:
    config, corpus = _setting(arguments)
    graph = config.load_graph(corpus, [arguments.speaker])
    if arguments.speaker == "user" and all(rule.speaker != "user" for rule in graph.rules):
        raise InputError("the graph has no rules for the user. Learn one with --speaker both.")
    return config, GroundedGraph(graph, corpus, arguments.speaker)


def learn(arguments: Namespace) -> None:
    path = Path(arguments.out)
    if path.exists() and not arguments.force:
        raise InputError(f"{path} already exists, and may hold edits. Choose another --out, or pass --force.")
    config, corpus = _setting(arguments)
    if isinstance(config.graph, str):
        raise InputError("`graph` names a file, so there is nothing to learn")
    # A file's `split` is where its experiment is measured, which must not teach the graph.
    numbers = corpus.select(arguments.split or config.train_split, config.train_split, config.services)
    speakers = SPEAKERS if arguments.speaker == "both" else [arguments.speaker]
    graph = with_rules(learn_graph(corpus, numbers, config.graph, speakers), config.rules, corpus)
    graph.save(path)
    n_literals = sum(rule.n_literals for rule in graph.rules)
    if arguments.json:
        print_json({"graph": str(path), "dialogues": len(numbers), "rules": len(graph.rules), "literals": n_literals})
    else:
        say(f"{len(graph.rules)} rules with {n_literals} literals, from {len(numbers):,} dialogues: {path}")


def score(arguments: Namespace) -> None:
    config, grounded = _grounded(arguments)
    corpus = grounded.corpus
    split = config.split or corpus.report_split
    steps = logged_steps(corpus, corpus.select(split, config.train_split, config.services), arguments.speaker == "user")
    scores = msgspec.to_builtins(score_graph(grounded, steps))
    if arguments.json:
        print_json(scores | {"corpus": corpus.name, "split": split, "env_version": VERSION, "data_hash": corpus.digest})
    else:
        rows = ((name, f"{value:.4f}" if isinstance(value, float) else value) for name, value in scores.items())
        print_table([f"{corpus.name}, {split}", ""], rows)


def draw(arguments: Namespace) -> None:
    config, grounded = _grounded(arguments)
    from todflow_env.graph import drawing  # imports matplotlib

    service = arguments.service or (config.services or [grounded.corpus.services[0].name])[0]
    drawing.draw(grounded.graph, grounded.corpus, service, arguments.out, arguments.act, arguments.speaker)
    if arguments.json:
        print_json({"drawing": arguments.out, "service": service})
    else:
        say(f"{service}: {arguments.out}")


def explain(arguments: Namespace) -> None:
    config, grounded = _grounded(arguments)
    corpus, number = grounded.corpus, _dialogue(arguments.dialogue, config, grounded.corpus)
    steps = logged_steps(corpus, np.array([number]), arguments.speaker == "user")
    if arguments.step is not None and not 1 <= arguments.step <= len(steps):
        raise InputError(
            f"--step must be from 1 to {len(steps)}: {corpus.ids[number]} has that many {grounded.speaker} steps"
        )
    turns, results, lines, shown = corpus.dialogue(number).turns, [], [f"dialogue {corpus.ids[number]}"], 0
    for step in range(len(steps)) if arguments.step is None else [arguments.step - 1]:
        position, service = int(steps.position[step]), corpus.services[steps.service[step]]
        explanations = explaining.explain(grounded, steps.service[step], steps.statuses[step])
        logged = explaining.act_labels(steps.acts[step], service, grounded.speaker)
        results.append({"step": step + 1, "service": service.name, "logged": logged, "acts": explanations})
        text = explaining.render(explanations, arguments.step is not None, logged)
        lines += [*map(str, turns[shown:position]), f"\n  step {step + 1}, {service.name}", indent(text, "    "), ""]
        lines.append(str(turns[position]))
        shown = position + 1
    if arguments.json:
        print_json({"dialogue": corpus.ids[number], "steps": results})
    else:
        say(*lines, sep="\n")


def _dialogue(id_: str | None, config: EnvConfig, corpus: Corpus) -> int:
    """A dialogue by its id, which the split decides where several have it, or else the split's first."""
    numbers = corpus.select(config.split or corpus.report_split, config.train_split, config.services).tolist()
    if id_ is None:
        if not numbers:
            raise InputError("there is no logged dialogue in this split and these services")
        return numbers[0]
    if id_ not in corpus.ids:
        raise unknown("dialogue", id_, corpus.ids)
    return next((number for number in numbers if corpus.ids[number] == id_), corpus.ids.index(id_))
