"""Plays an agent against ConvLab's user, under ConvLab's evaluator."""

import json
from collections.abc import Callable
from typing import Any

from todflow_agents.convlab.acts import check_corpus
from todflow_agents.convlab.process import ConvLab
from todflow_agents.convlab.user import ConvLabUser
from todflow_agents.evaluation import Episode
from todflow_agents.playing import Player
from todflow_agents.protocol import Agent
from todflow_env import VERSION
from todflow_env.batch import DialogueBatch
from todflow_env.config import split_keywords
from todflow_sim.errors import InputError
from todflow_sim.loading import load_corpus

EPISODES = 500  # as in ConvLab's own evaluation
MAX_CALLS = 10  # in a row. ConvLab limits only the turns.
FAILURE_REWARD = -40  # ConvLab's
WORLD_SETTINGS = ("split", "services", "goals", "noise", "user", "reward")
"""The settings of our simulator that ConvLab's takes the place of."""


class ConvLabSimulator:
    """The goals, the user, the verdict and the reward are ConvLab's. The tracker, backend and mask are the agent's own.

    The keywords are the environment's. Those among `WORLD_SETTINGS`, such as a run's noise, are left aside.
    """

    def __init__(self, convlab: ConvLab, **keywords: Any) -> None:
        config, objects = split_keywords({name: keywords[name] for name in keywords.keys() - set(WORLD_SETTINGS)})
        check_corpus(corpus := load_corpus(config.corpus, config.data))
        self.user = ConvLabUser(convlab, corpus, lambda: self.batch.simulator.turns[0])
        # One dialogue at a time, since ConvLab draws from the global generators.
        self.batch: DialogueBatch = DialogueBatch(config, 1, lambda: self.user, goals=[], record=True, **objects)

    def play(
        self, agent: Agent, episodes: int = EPISODES, seed: int = 0, progress: Callable[[int, int], None] | None = None
    ) -> list[Episode]:
        """One row for each episode. The goals depend only on the seed, so the rows of two agents are paired."""
        if episodes < 1:
            raise InputError(f"episodes must be at least 1, not {episodes}")
        player, results = Player(agent, self.batch), []
        for episode in range(episodes):
            results.append(self._episode(player, (seed << 32) + episode))
            if progress:
                progress(len(results), episodes)
        return results

    def _episode(self, player: Player, seed: int) -> Episode:
        batch, user, n_calls = self.batch, self.user, 0
        user.seed = seed
        batch.simulator.seed(seed)
        player.reset(batch.all_rows)
        while not user.ending and n_calls <= MAX_CALLS:
            player.step(batch.all_rows)
            n_calls = n_calls + 1 if batch.states[0].called else 0
        ending, reward = (user.ending, user.reward) if user.ending else ("stuck_calling", user.reward + FAILURE_REWARD)
        transcript = [f"   goal: {json.dumps(user.goal)}", batch.transcript(0), "As ConvLab saw it:", *user.lines]
        return {
            "goal": "convlab-{}-{}".format(*divmod(seed, 2**32)),
            "services": list(user.goal),
            "user": "convlab",
            "success": ending == "success",
            "ending": ending,
            "return": reward,
            "turns": int(batch.states[0].turns),
            "steps": int(batch.states[0].steps),
            "needless": 0,  # ConvLab's evaluator finds no act needless
            "violations": int(batch.flows["total_violations"][0]) if batch.graph else None,
            "transcript": "\n".join([*transcript, f" ending: {ending}, return {reward:.0f}"]),
        }

    def provenance(self, episodes: int) -> dict[str, Any]:
        """What a result was measured on."""
        corpus = self.batch.corpus
        ours = {"env_version": VERSION, "corpus": corpus.name, "data_hash": corpus.digest}
        theirs = {"split": "convlab", "noise": 0.0, "user": "convlab", "goals": episodes, "unplayable": {}}
        return ours | {"mask": self.batch.config.mask} | theirs
