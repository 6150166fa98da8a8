"""Finds an agent by its name, its run folder or its import path."""

import importlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path

from todflow_agents.baselines import EagerAgent, RandomAgent, RuleAgent
from todflow_agents.protocol import Agent
from todflow_agents.runs import Run
from todflow_env.config import EnvConfig
from todflow_sim.errors import InputError, unknown
from todflow_sim.loading import load_corpus

NAMED: dict[str, Callable[[EnvConfig, int], Agent]] = {
    "rule": lambda config, seed: RuleAgent(),
    "random": lambda config, seed: RandomAgent(seed),
    "eager": lambda config, seed: EagerAgent(),
}


def run_of(name: str) -> Run | None:
    """The run that an agent's name stands for, if it is a folder."""
    return Run.open(Path(name)) if name not in NAMED and Path(name).is_dir() else None


def load_agent(name: str, config: EnvConfig, seed: int = 0) -> Agent:
    """A built-in agent, a trained one, or `module:object`: an agent, or what makes one from nothing or a corpus."""
    if name in NAMED:
        return NAMED[name](config, seed)
    if run := run_of(name):
        return run.agent(config)
    if ":" not in name:
        raise InputError(f"{unknown('agent', name, NAMED)} It may also be a run folder or module:object.")
    module, _, attribute = name.partition(":")
    if "" not in sys.path:
        sys.path.append("")  # a console script does not look in the working folder by itself
    try:
        found = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise InputError(f"cannot load agent {name!r}: {error}") from None
    if inspect.isclass(found) or (callable(found) and not isinstance(found, Agent)):
        wants_corpus = "corpus" in inspect.signature(found).parameters
        found = found(corpus=load_corpus(config.corpus, config.data)) if wants_corpus else found()
    if not isinstance(found, Agent):
        raise InputError(f"{name} is not an agent: it needs `view`, `reset(rows)` and `act(percept)`")
    return found
