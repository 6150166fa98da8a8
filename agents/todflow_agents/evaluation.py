"""Plays an agent on a split's goals."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from todflow_agents.playing import Player
from todflow_agents.protocol import Agent
from todflow_agents.registry import load_agent, run_of
from todflow_env import VERSION
from todflow_env.batch import DialogueBatch
from todflow_env.config import split_keywords
from todflow_sim.dialogue import Dialogue
from todflow_sim.engine.records import Array
from todflow_sim.errors import InputError
from todflow_sim.loading import load_corpus
from todflow_sim.simulator import verdict

Episode = dict[str, Any]

BATCH_SIZE = 1024


def evaluate(
    agent: Agent | str | Path,
    episodes: int | Literal["all"] = "all",
    seed: int = 0,
    *,
    record: bool = False,
    progress: Callable[[int, int], None] | None = None,
    **keywords: Any,
) -> list[Episode]:
    """One row for each episode. The keywords are the environment's, and the split is the held-out one by default.

    The goals, and the user's luck in each, depend only on the seed, so the rows of two agents are paired. A run folder
    is played in the world and under the mask that it was trained with, unless the keywords say otherwise.
    With `record`, a row also has its `dialogue` and its `transcript`.
    """
    if not isinstance(agent, str | Path):
        return play(agent, evaluation_batch(keywords, episodes, record), episodes, seed, progress)
    batch = evaluation_batch(settings_for(str(agent), keywords), episodes, record)
    return play(load_agent(str(agent), batch.config, seed), batch, episodes, seed, progress)


def settings_for(agent: str, keywords: dict[str, Any]) -> dict[str, Any]:
    """The keywords, with what they leave open taken from the agent's run."""
    given, run = {name: value for name, value in keywords.items() if value is not None}, run_of(agent)
    if run is None:
        return given
    same_corpus = given.get("corpus", run.config.corpus) == run.config.corpus
    return (run.world_settings() if same_corpus else {}) | run.own_settings() | given


def evaluation_batch(keywords: dict[str, Any], episodes: int | Literal["all"], record: bool = False) -> DialogueBatch:
    if episodes != "all" and episodes < 1:
        raise InputError(f"episodes must be `all` or at least 1, not {episodes}")
    config, objects = split_keywords(keywords)
    split = config.split or load_corpus(config.corpus, config.data).report_split
    config = msgspec.structs.replace(config, split=split, shaping=0.0)
    return DialogueBatch(
        config, BATCH_SIZE if episodes == "all" else min(episodes, BATCH_SIZE), record=record, **objects
    )


def play(
    agent: Agent,
    batch: DialogueBatch,
    episodes: int | Literal["all"],
    seed: int,
    progress: Callable[[int, int], None] | None = None,
) -> list[Episode]:
    """Plays the batch's goals in a shuffled order, going round again if there are more episodes than goals."""
    assert batch.goals is not None
    order = np.random.default_rng(seed).permutation(batch.goals.playable)
    goals = order if episodes == "all" else np.resize(order, episodes)
    recording, player = batch.simulator.record, Player(agent, batch)
    results: dict[int, Episode] = {}
    episode_in, playing = np.zeros(batch.n, np.int64), np.zeros(batch.n, bool)
    while len(results) < len(goals):
        started = len(results) + int(playing.sum())
        if len(free := np.flatnonzero(~playing)[: len(goals) - started]):
            episode_in[free], playing[free] = started + np.arange(len(free)), True
            batch.simulator.seed((seed << 32) + episode_in[free], free)
            player.reset(free, goals[episode_in[free]])
        player.step(np.flatnonzero(playing))
        ended = np.flatnonzero(playing & player.out.ended)
        for row, episode in zip(ended.tolist(), _describe(batch, ended), strict=True):
            if recording:
                dialogue = Dialogue(batch.goals[batch.states[row].goal], player.channel.worded(row, heard=False))
                episode |= {"dialogue": dialogue, "transcript": batch.transcript(row)}
            results[episode_in[row]] = episode
        playing[ended] = False
        if progress:
            progress(len(results), len(goals))
    return [results[episode] for episode in range(len(goals))]


def _describe(batch: DialogueBatch, rows: Array) -> list[Episode]:
    assert batch.goals is not None
    fields = ("goal", "persona", "ending", "unmet", "reward", "turns", "steps", "needless")
    columns = [batch.states[field][rows].tolist() for field in fields] + [
        batch.flows["total_violations"][rows].tolist()
    ]
    return [
        {
            "goal": batch.goals.id(goal),
            "services": batch.goals.services(goal),
            "user": batch.simulator.personas[persona],
            "success": verdict(ending, unmet) == "success",
            "ending": verdict(ending, unmet),
            "return": reward,
            "turns": turns,
            "steps": steps,
            "needless": needless,
            "violations": violations if batch.graph else None,
        }
        for goal, persona, ending, unmet, reward, turns, steps, needless, violations in zip(*columns, strict=True)
    ]


def provenance(batch: DialogueBatch) -> dict[str, Any]:
    """What a result was measured on."""
    config = batch.config
    assert batch.goals is not None
    return {
        "env_version": VERSION,
        "corpus": batch.corpus.name,
        "data_hash": batch.corpus.digest,
        **{name: getattr(config, name) for name in ("split", "mask", "noise", "user")},
        "goals": len(batch.goals.numbers),
        "unplayable": batch.goals.unplayable,
    }
