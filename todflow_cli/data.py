"""`todflow data`"""

import shutil
from argparse import Namespace
from importlib.resources import files
from pathlib import Path
from typing import Any

from todflow_cli.output import print_json, print_table, say
from todflow_sim.corpus import Corpus
from todflow_sim.engine.records import Array
from todflow_sim.errors import InputError
from todflow_sim.loading import load_corpus
from todflow_sim.readers import download as downloads
from todflow_sim.simulator import GoalSet
from todflow_sim.splits import TENTHS, split_name


def download(arguments: Namespace) -> None:
    if not (name := arguments.name or arguments.corpus):
        raise InputError("say which corpus to download: sgd or multiwoz")
    folder = downloads.download(name.lower())
    print_json({"corpus": name, "path": str(folder)}) if arguments.json else say(folder)


def stats(arguments: Namespace) -> None:
    corpus = load_corpus(arguments.corpus or "demo", arguments.data)
    train_split = split_name(arguments.train_split or "train")
    names = [*corpus.splits, *(TENTHS if arguments.train_split or train_split in corpus.splits else ())]
    splits = {
        name: _count(corpus, corpus.select(name, train_split, arguments.services))
        for name in ([arguments.split] if arguments.split else names)
    }
    services = {
        service.name: {"slots": len(service.slots), "intents": len(service.intents), "rows": int(record.n_rows)}
        for service, record in zip(corpus.services, corpus.arrays["services"], strict=True)
    }
    if arguments.json:
        print_json({"corpus": corpus.name, "data_hash": corpus.digest, "splits": splits, "services": services})
        return
    print_table(
        ["service", "slots", "intents", "rows"], ([name, *counts.values()] for name, counts in services.items())
    )
    say()
    columns = ("dialogues", "turns", "playable")
    print_table(["split", *columns], ([name, *(counts[key] for key in columns)] for name, counts in splits.items()))
    for name, counts in splits.items():
        for cause, count in counts["unplayable"].items():
            say(f"{name}: {count} cannot be played: {cause}")


def _count(corpus: Corpus, numbers: Array) -> dict[str, Any]:
    goals, starts = GoalSet(corpus, numbers), corpus.arrays["first_lines"]
    n_turns = int((starts[numbers + 1] - starts[numbers]).sum())
    return {
        "dialogues": len(numbers),
        "turns": n_turns,
        "playable": len(goals.playable),
        "unplayable": goals.unplayable,
    }


def init(arguments: Namespace) -> None:
    folder = Path(arguments.folder)
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} already exists and is not empty")
    shutil.copytree(str(files("todflow_cli") / "starter"), folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    if arguments.json:
        print_json({"path": str(folder)})
    else:
        say(f"Edit {folder / 'schema.yaml'} and its table, then: todflow train --corpus {folder}")
