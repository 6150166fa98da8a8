"""A run folder: the settings, graph, weights and results of one training run."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec

from todflow_agents.config import TrainConfig
from todflow_agents.protocol import Agent
from todflow_env.config import EnvConfig, convert
from todflow_sim.errors import InputError
from todflow_sim.loading import load_corpus
from todflow_sim.storage import read, write_json

FORMAT_VERSION = 1

Progress = Callable[[int, int, dict[str, Any] | None], None]
"""Told the steps so far, the steps in all, and the summary of a check if one was just made."""


class _Header(msgspec.Struct, omit_defaults=True):
    version: int
    config: dict[str, Any]
    variant: bool = False
    """It plays the weights and the graph of the run in the folder above, with settings of its own."""


def require_transformers() -> None:
    if not find_spec("transformers"):
        raise InputError("the dlgnet agent needs transformers: pip install 'todflow-env[llm]'")


@dataclass(frozen=True)
class Run:
    folder: Path
    config: TrainConfig

    @staticmethod
    def _check_vacant(folder: Path) -> None:
        # A run that was killed while it wrote its first file has left only that file's scratch copy.
        if folder.exists() and (not folder.is_dir() or any(not path.match(".*.run.json") for path in folder.iterdir())):
            raise InputError(f"{folder} already exists and is not empty. Choose another --out, or remove it.")

    @classmethod
    def unfinished(cls, folder: Path, resume: bool) -> "Run | None":
        """The run to resume, or None if a new one is to start and has room to."""
        if not resume:
            cls._check_vacant(folder)
            return None
        if (run := cls.open(folder)).results_path.exists():
            raise InputError(f"{folder} has finished, so there is nothing to resume")
        return run

    @classmethod
    def create(cls, folder: Path, config: TrainConfig) -> "Run":
        """Starts a run, with every setting spelled out and its paths made absolute."""
        cls._check_vacant(folder)
        paths = {name: getattr(config, name) for name in ("corpus", "data", "graph")}
        found = {name: Path(path).expanduser() for name, path in paths.items() if isinstance(path, str)}
        named = config.corpus.lower() in ("demo", "sgd", "multiwoz")
        absolute = {name: str(path.resolve()) for name, path in found.items() if not (name == "corpus" and named)}
        run = cls(folder, msgspec.structs.replace(config, **absolute))
        write_json(folder / "run.json", _Header(FORMAT_VERSION, msgspec.to_builtins(run.config)))
        return run

    @classmethod
    def open(cls, folder: Path) -> "Run":
        path = folder / "run.json"
        if not path.exists():
            raise InputError(f"{folder} is not a run folder: it has no run.json")
        header = read(path, _Header)
        if header.version > FORMAT_VERSION:
            raise InputError(f"{path} is of version {header.version}; this release reads {FORMAT_VERSION}")
        try:
            return cls(folder.resolve().parent if header.variant else folder, convert(header.config, TrainConfig))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def add_variant(self, name: str, config: TrainConfig) -> None:
        write_json(self.folder / name / "run.json", _Header(FORMAT_VERSION, msgspec.to_builtins(config), variant=True))

    @property
    def graph_path(self) -> Path:
        return self.folder / "graph.json"

    @property
    def weights_path(self) -> Path:
        return self.folder / "weights.safetensors"

    @property
    def results_path(self) -> Path:
        return self.folder / "results.json"

    def world_settings(self) -> dict[str, Any]:
        """The world that it was trained in."""
        names = ("corpus", "data", "train_split", "services", "reward", "noise", "user")
        return {name: getattr(self.config, name) for name in names}

    def own_settings(self) -> dict[str, Any]:
        """What a trained agent cannot do without: the mask that it learned under."""
        graph = str(self.graph_path) if self.graph_path.exists() else self.config.graph
        return {"mask": self.config.mask, "graph": graph}

    def agent(self, config: EnvConfig) -> Agent:
        if not self.weights_path.exists():
            raise InputError(f"{self.folder} has no weights: its training did not get as far as a checkpoint")
        if self.config.agent == "dlgnet":
            require_transformers()
            from todflow_agents.dlgnet.agent import DLGNetAgent
            from todflow_agents.dlgnet.model import Model

            corpus = load_corpus(config.corpus, config.data)
            return DLGNetAgent(Model.load(self.folder), corpus, self.config.dlgnet, config.mask, self.config.seed)
        from todflow_agents.rl.dqn import QAgent  # these import torch
        from todflow_agents.rl.policy import PolicyAgent

        return (QAgent if self.config.agent == "dqn" else PolicyAgent).load(self.weights_path, self.config.network)
