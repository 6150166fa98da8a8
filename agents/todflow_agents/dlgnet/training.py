"""A DLGNet-Task run from start to finish: prepare the turns, learn, check, evaluate, and leave a run folder."""

import time
from pathlib import Path
from typing import Any

import msgspec
import torch
from msgspec.structs import replace

from todflow_agents.board import Board
from todflow_agents.config import TrainConfig
from todflow_agents.dlgnet import examples
from todflow_agents.dlgnet.agent import DLGNetAgent
from todflow_agents.dlgnet.blocks import serialise
from todflow_agents.dlgnet.config import Source, default_steps
from todflow_agents.dlgnet.examples import Conversation
from todflow_agents.dlgnet.learner import Learner
from todflow_agents.dlgnet.model import Model
from todflow_agents.dlgnet.ontology import Ontology
from todflow_agents.evaluation import evaluation_batch, play, provenance
from todflow_agents.runs import Progress, Run
from todflow_agents.summary import summarise
from todflow_env.config import EnvConfig
from todflow_sim.corpus import Corpus
from todflow_sim.errors import InputError
from todflow_sim.loading import load_corpus
from todflow_sim.storage import write_json

N_SAMPLES = 2  # dialogues shown in TensorBoard at each check
VALIDATION_BATCHES = 16
CHECKPOINT_SECONDS = 120


def train(config: TrainConfig, folder: Path, progress: Progress | None = None, resume: bool = False) -> dict[str, Any]:
    """Trains into a new run folder, or goes on from the checkpoint in an old one, and returns the results."""
    started, cpu_started = time.perf_counter(), time.process_time()
    corpus = load_corpus(config.corpus, config.data)
    preset = config.dlgnet.preset or ("gpt2" if torch.cuda.is_available() else "small")
    steps, own = config.steps or default_steps(len(corpus.services)), replace(config.dlgnet, preset=preset)
    config, checkpoint = replace(config, steps=steps, dlgnet=own), folder / "checkpoint.safetensors"
    run, restoring = Run.unfinished(folder, resume), resume and checkpoint.exists()
    keywords = {name: getattr(config, name) for name in EnvConfig.__struct_fields__} | {"goals": None}
    held_out = evaluation_batch(keywords, own.episodes)
    samples = evaluation_batch(keywords | {"split": "tune"}, N_SAMPLES, record=True) if config.checks else None

    conversations = _conversations(corpus, config, steps * own.batch_size * own.accumulate)
    model = Model.load(folder) if restoring else _new_model(corpus, config, conversations)
    pools = {source: examples.encode(model, own, conversations.pop(source), source) for source in model.sources}
    tuning = examples.logged(corpus, config, "tune", own.layout.k, VALIDATION_BATCHES * own.batch_size, config.seed)
    validation = examples.encode(model, own, tuning, "logged")
    learner = Learner(model, own, pools, steps, config.seed)
    if restoring:
        learner.restore(checkpoint)
    run = run or Run.create(folder, config)
    if held_out.graph:
        held_out.graph.save(run.graph_path)
    run.add_variant("acts", replace(run.config, dlgnet=replace(own, view="acts")))
    agent, board, curve = DLGNetAgent(model, corpus, own, config.mask, config.seed), Board(folder), []
    checks = {steps * number // config.checks for number in range(1, config.checks + 1)}
    try:
        board.settings(msgspec.to_builtins(config), "heldout")
        learning_started, saved, tokens_before = time.process_time(), time.monotonic(), learner.n_tokens
        while learner.step < steps:
            board.writer.add_scalar("train/loss", learner.learn(), learner.step)
            check = None
            if learner.step in checks or time.monotonic() - saved > CHECKPOINT_SECONDS:
                model.save(folder)
                learner.save(checkpoint)
                saved = time.monotonic()
            if samples and learner.step in checks:
                episodes = play(agent, samples, N_SAMPLES, config.seed)
                board.dialogues("tune", [episode["transcript"] for episode in episodes], learner.step)
                board.dialogues("blocks", ["\n\n".join(map(serialise, agent.flows(0)))], learner.step)
                if validation:
                    check = {"perplexity": learner.perplexity(validation)}
                    board.writer.add_scalar("tune/perplexity", check["perplexity"], learner.step)
                    curve.append({"steps": learner.step} | check)
            if progress:
                progress(learner.step, steps, check)
        learning_seconds = time.process_time() - learning_started
        model.save(folder)
        summary = summarise(play(agent, held_out, own.episodes, config.seed))
        board.summary("heldout", summary, steps)
    finally:
        board.close()
    results = summary | provenance(held_out) | {"steps": steps, "steps_an_episode": summary["steps"], "curve": curve}
    results |= {"seconds": time.perf_counter() - started, "cpu_seconds": time.process_time() - cpu_started}
    results |= {"tokens": learner.n_tokens, "tokens_a_second": (learner.n_tokens - tokens_before) / learning_seconds}
    results |= {"turns_prepared": {source: len(pool) for source, pool in pools.items()}, "run": str(folder)}
    results |= {"parameters": model.network.num_parameters()}
    write_json(run.results_path, results)
    checkpoint.unlink(missing_ok=True)
    return results


def _conversations(corpus: Corpus, config: TrainConfig, n_turns: int) -> dict[Source, list[Conversation]]:
    """No more turns than the run will draw."""
    own, k = config.dlgnet, config.dlgnet.layout.k
    n_simulated, n_logged = (min(round(n_turns * share), own.max_turns) for share in (own.simulated, 1 - own.simulated))
    logged = examples.logged(corpus, config, config.train_split, k, n_logged, config.seed)
    simulated = examples.simulated(config, k, n_simulated, config.seed)
    examples.reword(simulated, logged, config.seed)
    found: dict[Source, list[Conversation]] = {"logged": logged, "simulated": simulated}
    if not logged and not simulated:
        raise InputError(f"{corpus.name} has no dialogues to learn from here. Set dlgnet.simulated above 0.")
    return {source: part for source, part in found.items() if part}


def _new_model(corpus: Corpus, config: TrainConfig, conversations: dict[Source, list[Conversation]]) -> Model:
    torch.manual_seed(config.seed)
    own, ontology = config.dlgnet, Ontology.learn(corpus, config.train_split)
    texts = examples.texts((one for part in conversations.values() for one in part), own.layout.values == "text")
    return Model.create(own, corpus.services, ontology, texts, list(conversations))
