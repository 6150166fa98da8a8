"""Trains any kind of agent into a run folder."""

from pathlib import Path
from typing import Any

from todflow_agents.config import TrainConfig
from todflow_agents.runs import Progress, require_transformers


def train(config: TrainConfig, folder: Path, progress: Progress | None = None, resume: bool = False) -> dict[str, Any]:
    """Trains an agent into a new run folder, or with `resume` from its checkpoint, and returns the results."""
    if config.agent == "dlgnet":
        require_transformers()
        from todflow_agents.dlgnet.training import train as run
    else:
        from todflow_agents.rl.training import train as run
    return run(config, folder, progress, resume)
