"""A reinforcement-learning run from start to finish: learn the graph, train, evaluate, and leave a run folder."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec
import torch
from msgspec.structs import replace

from todflow_agents.board import Board
from todflow_agents.checkpoints import restore_checkpoint, save_checkpoint
from todflow_agents.config import TrainConfig
from todflow_agents.evaluation import evaluation_batch, play, provenance
from todflow_agents.rl.config import default_steps
from todflow_agents.rl.dqn import DQN
from todflow_agents.rl.learner import Learner
from todflow_agents.rl.ppo import OnPolicy
from todflow_agents.runs import Progress, Run
from todflow_agents.summary import summarise
from todflow_env.batch import DialogueBatch
from todflow_env.config import EnvConfig
from todflow_env.graph.model import FlowGraph
from todflow_sim.storage import read, write_json

N_SAMPLES = 4  # dialogues shown in TensorBoard
MIN_EPISODES = 1000  # of a check, which goes round a small `tune` split more than once
CHECKPOINT_SECONDS = 10


class _Watch:
    """Called between updates: it checks the policy on `tune` when that is due, and keeps a checkpoint."""

    def __init__(self, run: Run, learner: Learner, board: Board, tuning: DialogueBatch | None, resume: bool) -> None:
        self.run, self.learner, self.board, self.tuning = run, learner, board, tuning
        self.checkpoint, self.curve_path = run.folder / "checkpoint.safetensors", run.folder / "curve.json"
        self.steps, self.curve, self.saved = 0, list[dict[str, Any]](), time.monotonic()
        if resume and self.checkpoint.exists():
            (self.steps,) = restore_checkpoint(self.checkpoint, learner.network, [learner.optimiser])
            self.curve = [
                point for point in read(self.curve_path, list[dict[str, Any]]) if point["steps"] <= self.steps
            ]

    def __call__(self, steps: int, total: int) -> dict[str, Any] | None:
        self.steps, summary, checks = steps, None, self.run.config.checks
        # Checks crowd at the start, where the curve is steep, and an arm that learns at once can be told from the rest.
        due = 0 if not self.curve else total * (self._checks_passed(total) / checks) ** 3
        if self.tuning and steps >= min(due, total) and (not self.curve or steps > self.curve[-1]["steps"]):
            episodes = max(len(self.tuning.goals.playable) if self.tuning.goals else 0, MIN_EPISODES)
            summary = summarise(play(self.learner.agent, self.tuning, episodes, self.run.config.seed))
            self.board.summary("tune", summary, steps)
            self.curve.append({"steps": steps, "success": summary["success"], "return": summary["return"]})
        if time.monotonic() - self.saved > CHECKPOINT_SECONDS:
            self.save()
        return summary

    def _checks_passed(self, total: int) -> int:
        return int(self.run.config.checks * (self.curve[-1]["steps"] / total) ** (1 / 3) + 1e-6) + 1

    def save(self) -> None:
        write_json(self.curve_path, self.curve)
        save_checkpoint(self.checkpoint, self.learner.network, [self.learner.optimiser], [self.steps])
        self.learner.agent.save(self.run.weights_path)
        self.saved = time.monotonic()

    def finish(self) -> None:
        for path in (self.checkpoint, self.curve_path):
            path.unlink(missing_ok=True)


@contextmanager
def _one_thread() -> Iterator[None]:
    """The network is too small to gain from more, and threads that wait for a busy core slow it down many times."""
    n_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(n_threads)


@_one_thread()
def train(config: TrainConfig, folder: Path, progress: Progress | None = None, resume: bool = False) -> dict[str, Any]:
    started, cpu_started = time.perf_counter(), time.process_time()
    total = config.steps or default_steps(masked=config.mask != "none")
    config, run = replace(config, steps=total), Run.unfinished(folder, resume)

    # Whatever is wrong with the settings comes out here, before the folder is made.
    graph = FlowGraph.load(run.graph_path) if run and run.graph_path.exists() else None
    n_envs = config.dqn.n_envs if config.agent == "dqn" else config.ppo.n_envs
    batch = DialogueBatch(replace(config, split=None), n_envs, graph=graph)
    keywords = {name: getattr(config, name) for name in EnvConfig.__struct_fields__} | {"goals": None}
    keywords |= {"graph": batch.graph} if batch.graph else {}
    held_out, samples = evaluation_batch(keywords, "all"), evaluation_batch(keywords, N_SAMPLES, record=True)
    tuning = evaluation_batch(keywords | {"split": "tune"}, "all") if config.checks else None

    run = run or Run.create(folder, config)
    if batch.graph:
        batch.graph.save(run.graph_path)
    with closing(Board(folder)) as board:
        board.settings(msgspec.to_builtins(config), "heldout")
        learner: Learner = (DQN if config.agent == "dqn" else OnPolicy)(batch, config, board.logger)
        watch = _Watch(run, learner, board, tuning, resume)
        if not resume:
            board.graph(batch)

        def report(steps: int) -> None:
            check = watch(steps, total)
            if progress:
                progress(steps, total, check)

        first_step, learning_started = watch.steps, time.perf_counter()
        try:
            report(learner.learn(first_step, total, report))
        finally:
            watch.save()
        steps, rate = watch.steps, (watch.steps - first_step) / (time.perf_counter() - learning_started)
        summary = summarise(play(learner.agent, held_out, "all", config.seed))
        board.summary("heldout", summary, steps)
        shown = play(learner.agent, samples, N_SAMPLES, config.seed)
        board.dialogues("heldout", [episode["transcript"] for episode in shown], steps)

    results = summary | provenance(held_out) | {"steps": steps, "steps_an_episode": summary["steps"]}
    results |= {
        "seconds": time.perf_counter() - started,
        "steps_a_second": rate,
        "run": str(folder),
        "curve": watch.curve,
    }
    results["cpu_seconds"] = time.process_time() - cpu_started
    write_json(run.results_path, results)
    watch.finish()
    return results
