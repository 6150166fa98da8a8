"""TOD-Flow's Algorithm 1: a graph corrects each of an agent's candidates, and a ranking chooses among them."""

from typing import Literal, get_args

import numpy as np

from todflow_agents.protocol import Percept, RankingAgent
from todflow_env.batch import FREE, OFF, ON
from todflow_sim.engine.records import Array
from todflow_sim.errors import InputError, unknown

Ranking = Literal["compliance", "greedy", "majority", "violation", "uniform"]
Conditions = Literal["both", "can", "should"]
"""Which of the graph's conditions apply. `can` is the paper's Can and not Shdnt."""


def restrict(masks: Array, conditions: Conditions) -> Array:
    """The masks with one kind of condition lifted, for the ablations."""
    return masks if conditions == "both" else np.where(masks == (ON if conditions == "can" else OFF), FREE, masks)


def condition(actions: Array, masks: Array) -> Array:
    """Adds the Shd acts, and drops those outside Can."""
    return (actions | (masks == ON)) & (masks != OFF)


def choose(candidates: Array, masks: Array, ranking: Ranking, rng: np.random.Generator) -> Array:
    """One conditioned action for each dialogue, from (dialogues, k, bits). A tie goes to the earlier candidate."""
    conditioned = condition(candidates, masks[:, None])
    match ranking:
        case "compliance":
            merit = conditioned.sum(axis=2)
        case "greedy":
            merit = np.zeros(candidates.shape[:2])
        case "majority":
            packed = np.packbits(conditioned, axis=2)
            merit = (packed[:, :, None] == packed[:, None]).all(axis=3).sum(axis=2)
        case "violation":
            # Turn by turn, and with the acts that Shd adds, as the paper has it. Its code does neither.
            merit = -(conditioned != candidates).sum(axis=2)
        case "uniform":
            merit = rng.random(candidates.shape[:2])
    return conditioned[np.arange(len(candidates)), merit.argmax(axis=1)]


class Conditioned:
    """An agent under the graph whose masks it is shown. The agent itself is left as it is."""

    def __init__(
        self,
        agent: RankingAgent,
        ranking: Ranking = "compliance",
        candidates: int = 10,
        conditions: Conditions = "both",
        seed: int = 0,
    ) -> None:
        for kind, name, choices in (("ranking", ranking, Ranking), ("conditions", conditions, Conditions)):
            if name not in get_args(choices):
                raise unknown(kind, name, get_args(choices))
        if candidates < 1:
            raise InputError(f"candidates must be at least 1, not {candidates}")
        self.agent, self.view, self.k = agent, agent.view, candidates
        self.ranking, self.conditions, self.rng = ranking, conditions, np.random.default_rng(seed)

    def reset(self, rows: Array) -> None:
        self.agent.reset(rows)

    def act(self, percept: Percept) -> Array:
        candidates = np.asarray(self.agent.candidates(percept, self.k))
        if candidates.ndim != 3 or candidates.shape[::2] != percept.masks.shape or candidates.shape[1] == 0:
            expected = len(percept.masks), self.k, percept.masks.shape[1]
            raise InputError(f"the agent's candidates() returned shape {candidates.shape}; expected {expected}")
        return choose(candidates > 0.5, restrict(percept.masks, self.conditions), self.ranking, self.rng)
