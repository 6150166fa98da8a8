"""`todflow predict`"""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec

from todflow_agents.conditioning import Conditioned
from todflow_agents.config import Seed
from todflow_agents.evaluation import settings_for
from todflow_agents.options import split_options
from todflow_agents.prediction import Benchmark, Groups
from todflow_agents.registry import load_agent, run_of
from todflow_agents.rl.config import Count
from todflow_cli.evaluate import shared_settings, show_progress
from todflow_cli.output import print_json, print_table, progress_bar, say
from todflow_cli.respond import respond
from todflow_cli.rows import expand_rows
from todflow_cli.settings import gather
from todflow_env import VERSION
from todflow_env.config import EnvConfig, convert
from todflow_sim.errors import InputError
from todflow_sim.loading import load_corpus

Result = dict[str, Any]


class PredictConfig(EnvConfig, frozen=True, forbid_unknown_fields=True):
    groups: Groups = "paper"
    turns: Count | None = None
    seed: Seed = 0


def predict(arguments: Namespace) -> None:
    if arguments.responses:
        respond(arguments)
        return
    if arguments.mode or arguments.dialogues is not None:
        raise InputError("--mode and --dialogues go with --responses FILE")
    settings = gather(arguments, "ranking", "turns")
    listed = settings.pop("agents", [])
    agents = arguments.agents or convert({"agents": listed}, dict[str, list[str]])["agents"]
    if not agents:
        raise InputError("name an agent, such as `cloned`, or give a --config that lists `agents`")
    if any(run and run.config.agent == "dlgnet" for run in map(run_of, agents)):
        raise InputError("a dlgnet run predicts whole responses: give --responses FILE, and then `todflow score FILE`")
    results = list(_next_acts(agents, shared_settings(agents, settings)))
    if arguments.json:
        print_json(results)
    else:
        _print_next_acts(results, arguments.per_group)


def _next_acts(agents: list[str], settings: dict[str, Any]) -> Iterator[Result]:
    # Every row is checked before the first is run, since a run may be long.
    rows = {row: split_options(own) for row, own in expand_rows(settings).items()}
    runs = [
        (row, name, options, convert(settings_for(name, rest), PredictConfig))
        for row, (options, rest) in rows.items()
        for name in agents
    ]
    benchmarks: dict[str, Benchmark] = {}
    for row, name, options, config in runs:
        corpus = load_corpus(config.corpus, config.data)
        split = config.split or corpus.report_split
        key = str([corpus.folder, split, config.train_split, config.services, config.groups, config.turns, config.seed])
        if key not in benchmarks:
            numbers = corpus.select(split, config.train_split, config.services)
            benchmarks[key] = Benchmark(corpus, numbers, config.groups, config.turns, config.seed)
        with progress_bar() as bar:
            progress = partial(show_progress, bar, bar.add_task(f"{name} {row}"))
            agent = load_agent(name, config, config.seed, options, annotated=True)
            score = benchmarks[key].predict(agent, config, options.conditions, progress)
        yield {
            "agent": name,
            **({"row": row} if row else {}),
            **msgspec.to_builtins(score),
            "mask": config.mask,
            "ranking": options.ranking if isinstance(agent, Conditioned) else None,
            "corpus": corpus.name,
            "split": split,
            "env_version": VERSION,
            "data_hash": corpus.digest,
        }


def _print_next_acts(results: list[Result], per_group: bool) -> None:
    first = results[0]
    say(f"{first['corpus']}, {first['split']}: {first['steps']:,} steps in {len(first['groups'])} groups")
    if "row" in first:
        table: dict[str, dict[str, float]] = {}
        for result in results:
            table.setdefault(result["row"], {})[result["agent"]] = result["f1"]
        print_table(["F1", *table[first["row"]]], ([row, *scores.values()] for row, scores in table.items()))
    else:
        columns = ["agent", "mask", "ranking", "f1", "precision", "recall"]
        print_table(columns, ([result[column] for column in columns] for result in results))
    if per_group:
        say()
        names = (f"{result['agent']} {result.get('row', '')}".strip() for result in results)
        rows = ([group, *(result["groups"].get(group) for result in results)] for group in first["groups"])
        print_table(["F1 by group", *names], rows)
