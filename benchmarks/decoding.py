"""Times DLGNet-Task's batched, cached decoding against calling `generate` for each turn.

    python benchmarks/decoding.py runs/dlgnet

Both continue the same logged turns greedily and without grounding, from their results to the end of the turn.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

from todflow_agents.dlgnet import engine, examples
from todflow_agents.dlgnet.codebook import TURN_SEP
from todflow_agents.dlgnet.config import Decoding
from todflow_agents.dlgnet.model import Model
from todflow_agents.dlgnet.strategies import write
from todflow_agents.runs import Run
from todflow_sim.loading import load_corpus


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--turns", type=int, default=256)
    arguments = parser.parse_args()
    run = Run.open(arguments.run)
    model, corpus = Model.load(run.folder), load_corpus(run.config.corpus, run.config.data)
    conversations = examples.logged(corpus, run.config, "tune", model.layout.k, 2 * arguments.turns, seed=0)
    sequences = [
        example.tokens.tolist() for example in examples.encode(model, run.config.dlgnet, conversations, "logged")
    ]
    marker, stop, decoding = model.codebook["dlg_acts:"], model.codebook[TURN_SEP], Decoding()
    prompts = [tokens[: tokens.index(marker) + 1] for tokens in sequences if marker in tokens][: arguments.turns]

    def one_by_one() -> list[list[int]]:
        options = {"max_new_tokens": decoding.max_words, "do_sample": False, "eos_token_id": stop, "pad_token_id": stop}
        inputs = (torch.tensor([prompt], device=model.network.device) for prompt in prompts)
        made = (model.network.generate(ids, attention_mask=torch.ones_like(ids), **options)[0] for ids in inputs)
        tails = (tokens[len(prompt) :].tolist() for tokens, prompt in zip(made, prompts, strict=True))
        return [[token for token in tail if token != stop] for tail in tails]

    def batched() -> list[list[int]]:
        bias, rng, jobs = np.zeros(len(model.codebook), np.float32), np.random.default_rng(0), []
        for prompt in prompts:
            tree = engine.Tree()
            jobs.append((tree, write(tree, tree.extend(engine.ROOT, prompt), bias, stop, decoding, rng)))
        return engine.run(model.network, jobs, decoding.batch_size)

    outputs, seconds = [], []
    for decode in (one_by_one, batched):
        started = time.process_time()
        outputs.append(decode())
        seconds.append(time.process_time() - started)
        print(f"{decode.__name__:>10}: {seconds[-1]:6.2f} CPU s, {len(prompts) / seconds[-1]:6.1f} turns a second")
    same = sum(one == other for one, other in zip(*outputs, strict=True))
    print(f"{seconds[0] / seconds[1]:.1f} times as fast; the same output in {same} of {len(prompts)} turns")


if __name__ == "__main__":
    main()
