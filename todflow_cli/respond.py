"""`todflow predict RUN --mode M --responses FILE`"""

from argparse import Namespace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from todflow_agents.config import Seed
from todflow_agents.dlgnet.config import Decoding
from todflow_agents.evaluation import settings_for
from todflow_agents.registry import run_of
from todflow_agents.rl.config import Count
from todflow_agents.runs import require_transformers
from todflow_cli.evaluate import show_progress
from todflow_cli.output import print_json, progress_bar, say
from todflow_cli.settings import gather
from todflow_env.config import EnvConfig, convert
from todflow_sim.errors import InputError
from todflow_sim.loading import load_corpus
from todflow_sim.storage import write_json


class RespondConfig(EnvConfig, frozen=True, forbid_unknown_fields=True):
    dialogues: Count | None = None
    seed: Seed = 0
    decoding: dict[str, object] = msgspec.field(default_factory=dict)
    """What differs from the run's own."""


def respond(arguments: Namespace) -> None:
    run = run_of(arguments.agents[0]) if len(arguments.agents) == 1 else None
    if run is None or run.config.agent != "dlgnet":
        raise InputError("--responses takes one agent, the folder of a dlgnet run")
    path, mode = Path(arguments.responses).expanduser(), arguments.mode or "end-to-end"
    if path.is_dir():
        raise InputError(f"{path} is a folder, and --responses takes a file")
    config = convert(settings_for(arguments.agents[0], gather(arguments, "dialogues")), RespondConfig)
    decoding = convert(msgspec.structs.asdict(run.config.dlgnet.decoding) | config.decoding, Decoding)
    corpus = load_corpus(config.corpus, config.data)
    split = config.split or corpus.report_split
    numbers = corpus.select(split, config.train_split, config.services)
    sample = np.sort(np.random.default_rng(config.seed).permutation(numbers)[: config.dialogues])
    if len(sample) == 0:
        raise InputError(f"there is no dialogue in {split} with these services")

    require_transformers()
    from todflow_agents.dlgnet import responses  # imports torch
    from todflow_agents.dlgnet.model import Model

    model, dialogues = Model.load(run.folder), list(map(corpus.dialogue, sample))
    with progress_bar() as bar:
        progress = partial(show_progress, bar, bar.add_task(mode))
        predictions = responses.respond(model, corpus, dialogues, mode, decoding, config.seed, progress=progress)
    write_json(path, predictions)
    n_turns = sum(map(len, predictions.values()))
    if arguments.json:
        print_json({"responses": str(path), "mode": mode, "split": split, "dialogues": len(sample), "turns": n_turns})
    else:
        say(f"Wrote {n_turns:,} responses to {len(sample):,} dialogues of {corpus.name}, {split}, to {path}")
