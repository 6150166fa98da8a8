"""A training run from start to finish: learn the graph, train, evaluate, and leave a run folder."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from todflow_agents.board import Board
from todflow_agents.config import TrainConfig
from todflow_agents.evaluation import evaluation_batch, play, provenance
from todflow_agents.rl.config import default_steps
from todflow_agents.rl.policy import PolicyAgent
from todflow_agents.rl.ppo import train_ppo
from todflow_agents.runs import Run, require_transformers
from todflow_agents.summary import summarise
from todflow_env.batch import DialogueBatch
from todflow_env.config import EnvConfig
from todflow_sim.errors import InputError
from todflow_sim.storage import write_json

N_SAMPLES = 4  # dialogues shown in TensorBoard

Progress = Callable[[int, int, dict[str, Any] | None], None]
"""Told the steps so far, the steps in all, and the latest check's summary."""


def train(config: TrainConfig, folder: Path, progress: Progress | None = None, resume: bool = False) -> dict[str, Any]:
    """Trains an agent into a new run folder, or with `resume` from its checkpoint, and returns the results."""
    if config.agent == "dlgnet":
        require_transformers()
        from todflow_agents.dlgnet import training

        return training.train(config, folder, progress, resume)
    if resume:
        raise InputError(f"{folder} is a {config.agent} run, and only dlgnet runs can be resumed")
    started = time.perf_counter()
    budget = config.steps or default_steps(masked=config.mask != "none")
    config = msgspec.structs.replace(config, steps=budget)
    # Whatever is wrong with the settings comes out here, before the folder is made.
    batch = DialogueBatch(msgspec.structs.replace(config, split=None), config.ppo.n_envs)
    keywords = {name: getattr(config, name) for name in EnvConfig.__struct_fields__} | {"goals": None}
    keywords |= {"graph": batch.graph} if batch.graph else {}
    held_out, samples = evaluation_batch(keywords, "all"), evaluation_batch(keywords, N_SAMPLES, record=True)
    tuning = evaluation_batch(keywords | {"split": "tune"}, "all") if config.checks else None

    run = Run.create(folder, config)
    if batch.graph:
        batch.graph.save(run.graph_path)
    board = Board(folder)
    curve: list[dict[str, Any]] = []

    def report(agent: PolicyAgent, steps: int) -> None:
        summary = None
        if tuning and steps >= len(curve) * budget / config.checks:
            summary = summarise(play(agent, tuning, "all", config.seed))
            board.summary("tune", summary, steps)
            curve.append({"steps": steps, "success": summary["success"], "return": summary["return"]})
            agent.save(run.weights_path)
        if progress:
            progress(steps, budget, summary)

    try:
        board.settings(msgspec.to_builtins(config), "heldout")
        board.graph(batch)
        training_started = time.perf_counter()
        agent, steps = train_ppo(batch, config, budget, board.logger, report)
        training_seconds = time.perf_counter() - training_started
        agent.save(run.weights_path)
        summary = summarise(play(agent, held_out, "all", config.seed))
        board.summary("heldout", summary, steps)
        board.dialogues("heldout", [row["transcript"] for row in play(agent, samples, N_SAMPLES, config.seed)], steps)
    finally:
        board.close()
    results = (
        summary
        | provenance(held_out)
        | {
            "steps": steps,
            "steps_an_episode": summary["steps"],
            "seconds": time.perf_counter() - started,
            "steps_a_second": steps / training_seconds,
            "run": str(folder),
            "curve": curve,
        }
    )
    write_json(run.results_path, results)
    return results
