"""Finds an agent by its name, its run folder or its import path."""

import importlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from todflow_agents.baselines import EagerAgent, RandomAgent, RuleAgent
from todflow_agents.conditioning import Conditioned
from todflow_agents.options import AgentOptions
from todflow_agents.protocol import Agent, RankingAgent
from todflow_agents.runs import Run
from todflow_env.config import EnvConfig
from todflow_sim.corpus import Corpus
from todflow_sim.errors import InputError, unknown
from todflow_sim.loading import load_corpus


class Order(NamedTuple):
    """What a built-in agent is made from."""

    config: EnvConfig
    seed: int
    options: AgentOptions
    annotated: bool

    @property
    def corpus(self) -> Corpus:
        return load_corpus(self.config.corpus, self.config.data)


def _cloned(order: Order) -> Agent:
    from todflow_agents.cloned import load_cloned  # imports torch

    return load_cloned(order.corpus, order.config.train_split, order.options.cloned, order.seed, order.annotated)


def _llm(order: Order) -> Agent:
    from todflow_agents.llm import PromptedAgent

    return PromptedAgent(order.corpus, order.config.train_split, order.options.llm, order.seed, order.annotated)


NAMED: dict[str, Callable[[Order], Agent]] = {
    "rule": lambda order: RuleAgent(),
    "random": lambda order: RandomAgent(order.seed),
    "eager": lambda order: EagerAgent(),
    "cloned": _cloned,
    "llm": _llm,
}


def run_of(name: str) -> Run | None:
    """The run that an agent's name stands for, if it is a folder."""
    return Run.open(Path(name)) if name not in NAMED and Path(name).is_dir() else None


def load_agent(
    name: str, config: EnvConfig, seed: int = 0, options: AgentOptions | None = None, annotated: bool = False
) -> Agent:
    """A built-in agent, a trained one, or `module:object`: an agent, or what makes one from nothing or a corpus.

    If the options name a ranking, an agent that has candidates is wrapped in Algorithm 1. With `annotated`, the agents
    that learn from logs leave out the calls that a reader deduced, as next-act prediction does.
    """
    options = options or AgentOptions()
    agent = NAMED[name](Order(config, seed, options, annotated)) if name in NAMED else _find(name, config)
    if options.ranking and isinstance(agent, RankingAgent):
        return Conditioned(agent, options.ranking, options.candidates, options.conditions, seed)
    return agent


def _find(name: str, config: EnvConfig) -> Agent:
    if run := run_of(name):
        return run.agent(config)
    if ":" not in name:
        raise InputError(f"{unknown('agent', name, NAMED)} It may also be a run folder or module:object.")
    module, _, attribute = name.partition(":")
    if "" not in sys.path:
        sys.path.append("")  # a console script does not look in the working folder by itself
    try:
        found: Any = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise InputError(f"cannot load agent {name!r}: {error}") from None
    if inspect.isclass(found) or (callable(found) and not isinstance(found, Agent)):
        make: Callable[..., object] = found
        wants_corpus = "corpus" in inspect.signature(make).parameters
        found = make(corpus=load_corpus(config.corpus, config.data)) if wants_corpus else make()
    if not isinstance(found, Agent):
        raise InputError(f"{name} is not an agent: it needs `view`, `reset(rows)` and `act(percept)`")
    return found
