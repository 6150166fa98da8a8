"""`todflow evaluate`"""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from rich.progress import Progress, TaskID

from todflow_agents.evaluation import Episode, evaluation_batch, play, provenance, settings_for
from todflow_agents.options import split_options
from todflow_agents.registry import load_agent, run_of
from todflow_agents.summary import summarise
from todflow_cli.output import print_json, print_results, print_table, progress_bar
from todflow_cli.settings import gather
from todflow_env.export import check_export_path, export_episodes
from todflow_sim.errors import InputError


def shared_settings(agents: list[str], given: dict[str, Any]) -> dict[str, Any]:
    """One world for all the agents: what the user gave, and otherwise that of the first trained one."""
    run = next(filter(None, map(run_of, agents)), None)
    inherited = run.world_settings() if run and given.get("corpus", run.config.corpus) == run.config.corpus else {}
    return inherited | given


def show_progress(bar: Progress, task: TaskID, done: int, total: int) -> None:
    bar.update(task, completed=done, total=total)


def evaluate(arguments: Namespace) -> None:
    options, given = split_options(gather(arguments))
    settings = shared_settings(arguments.agents, given)
    seed = int(settings.pop("seed", 0))
    if arguments.export and len(arguments.agents) > 1:
        raise InputError("--export takes one agent's episodes")
    if arguments.export:
        check_export_path(Path(arguments.export))
    record = bool(arguments.show or arguments.export or arguments.tensorboard)
    batches = [evaluation_batch(settings_for(name, settings), arguments.episodes, record) for name in arguments.agents]
    agents = [
        load_agent(name, batch.config, seed, options) for name, batch in zip(arguments.agents, batches, strict=True)
    ]

    results, shown = [], []
    for name, agent, batch in zip(arguments.agents, agents, batches, strict=True):
        with progress_bar() as bar:
            episodes = play(agent, batch, arguments.episodes, seed, partial(show_progress, bar, bar.add_task(name)))
        results.append({"agent": name} | summarise(episodes) | provenance(batch))
        worst = sorted(episodes, key=lambda episode: episode["success"])
        shown += [f"\n{name}, goal {episode['goal']}\n{episode['transcript']}" for episode in worst[: arguments.show]]
        if arguments.tensorboard:
            _write_board(Path(arguments.tensorboard, Path(name).name.replace(":", ".")), results[-1], worst)
        if arguments.export:
            export_episodes(arguments.export, episodes, batch.corpus)

    if arguments.json:
        print_json(results)
        return
    print_results(results)
    if arguments.per_service:
        print()
        services = results[0]["services"]
        rows = (
            [name, own["episodes"], *(result["services"][name]["success"] for result in results)]
            for name, own in services.items()
        )
        print_table(["success by service", "episodes", *arguments.agents], rows)
    print(*shown, sep="\n", end="\n" * bool(shown))


def _write_board(folder: Path, result: dict[str, Any], episodes: list[Episode]) -> None:
    from todflow_agents.board import Board  # imports torch

    board = Board(folder)
    board.summary(result["split"], result, 0)
    board.dialogues(result["split"], [episode["transcript"] for episode in episodes[:4]], 0)
    board.close()
