"""`todflow evaluate`"""

from argparse import Namespace
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from rich.progress import Progress, TaskID

from todflow_agents.convlab import ConvLab, ConvLabAgent, ConvLabSimulator
from todflow_agents.convlab.evaluation import EPISODES, WORLD_SETTINGS
from todflow_agents.evaluation import Episode, evaluation_batch, play, provenance, settings_for
from todflow_agents.options import AgentOptions, split_options
from todflow_agents.registry import load_agent, run_of
from todflow_agents.summary import summarise
from todflow_cli.output import print_json, print_results, print_table, progress_bar, say
from todflow_cli.settings import gather, take_seed
from todflow_env.batch import DialogueBatch
from todflow_env.export import check_export_path, export_episodes
from todflow_sim.errors import InputError

CONVLAB = "convlab:"  # before the name of one of its policies


def shared_settings(agents: list[str], given: dict[str, Any]) -> dict[str, Any]:
    """One world for all the agents: what the user gave, and otherwise that of the first trained one."""
    run = next(filter(None, map(run_of, agents)), None)
    inherited = run.world_settings() if run and given.get("corpus", run.config.corpus) == run.config.corpus else {}
    return inherited | given


def show_progress(bar: Progress, task: TaskID, done: int, total: int) -> None:
    bar.update(task, completed=done, total=total)


class Match(NamedTuple):
    """An agent's world, in either simulator."""

    batch: DialogueBatch
    play: Callable[..., list[Episode]]
    provenance: dict[str, Any]


def _match(arguments: Namespace, keywords: dict[str, Any], seed: int, convlab: ConvLab | None) -> Match:
    if convlab and arguments.simulator == "convlab":
        episodes = EPISODES if arguments.episodes == "all" else arguments.episodes
        theirs = ConvLabSimulator(convlab, **keywords)
        return Match(theirs.batch, partial(theirs.play, episodes=episodes, seed=seed), theirs.provenance(episodes))
    record = bool(arguments.show or arguments.export or arguments.tensorboard)
    batch = evaluation_batch(keywords, arguments.episodes, record)
    return Match(batch, partial(play, batch=batch, episodes=arguments.episodes, seed=seed), provenance(batch))


def _start_convlab(arguments: Namespace, given: dict[str, Any]) -> AbstractContextManager[ConvLab | None]:
    if arguments.simulator == "convlab":
        ours = [name for name in WORLD_SETTINGS if name in given] + ["export"] * bool(arguments.export)
        if ours:
            raise InputError(f"{ours[0]} does not apply in ConvLab's simulator, whose goals and user are its own")
    elif not any(name.startswith(CONVLAB) for name in arguments.agents):
        return nullcontext()
    if not arguments.convlab_data:
        raise InputError("ConvLab needs its data files. Add --convlab-data, a folder or zip of ConvLab-3's repository.")
    return ConvLab(arguments.convlab_venv, arguments.convlab_data)


def evaluate(arguments: Namespace) -> None:
    options, given = split_options(gather(arguments, "ranking"))
    if arguments.export and len(arguments.agents) > 1:
        raise InputError("--export takes one agent's episodes")
    if arguments.export:
        check_export_path(Path(arguments.export))
    with _start_convlab(arguments, given) as convlab:
        _compare(arguments, shared_settings(arguments.agents, given), options, convlab)


def _compare(arguments: Namespace, settings: dict[str, Any], options: AgentOptions, convlab: ConvLab | None) -> None:
    seed = take_seed(settings)
    matches = [_match(arguments, settings_for(name, settings), seed, convlab) for name in arguments.agents]
    agents = [
        ConvLabAgent(convlab, name.removeprefix(CONVLAB), match.batch.corpus, seed)
        if convlab and name.startswith(CONVLAB)
        else load_agent(name, match.batch.config, seed, options)
        for name, match in zip(arguments.agents, matches, strict=True)
    ]

    results, shown = [], []
    for name, agent, match in zip(arguments.agents, agents, matches, strict=True):
        with progress_bar() as bar:
            episodes = match.play(agent, progress=partial(show_progress, bar, bar.add_task(name)))
        results.append({"agent": name, "simulator": arguments.simulator} | summarise(episodes) | match.provenance)
        worst = sorted(episodes, key=lambda episode: episode["success"])
        shown += [f"\n{name}, goal {episode['goal']}\n{episode['transcript']}" for episode in worst[: arguments.show]]
        if arguments.tensorboard:
            _write_board(Path(arguments.tensorboard, Path(name).name.replace(":", ".")), results[-1], worst)
        if arguments.export:
            export_episodes(arguments.export, episodes, match.batch.corpus)

    if arguments.json:
        print_json(results)
        return
    print_results(results)
    if arguments.per_service:
        say()
        services = results[0]["services"]
        rows = (
            [name, own["episodes"], *(result["services"][name]["success"] for result in results)]
            for name, own in services.items()
        )
        print_table(["success by service", "episodes", *arguments.agents], rows)
    say(*shown, sep="\n", end="\n" * bool(shown))


def _write_board(folder: Path, result: dict[str, Any], episodes: list[Episode]) -> None:
    from todflow_agents.board import Board  # imports torch

    board = Board(folder)
    board.summary(result["split"], result, 0)
    board.dialogues(result["split"], [episode["transcript"] for episode in episodes[:4]], 0)
    board.close()
