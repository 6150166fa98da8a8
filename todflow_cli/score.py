"""`todflow score`"""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import msgspec

from todflow_cli.output import print_json, print_table
from todflow_sim.errors import InputError
from todflow_sim.scoring import Predictions, Scorer, Scores, read_prediction_archive, read_predictions

METRICS = ("inform", "success", "bleu", "combined")


def _is_archive(file: str) -> bool:
    return Path(file).expanduser().is_dir() or file.lower().endswith(".zip")


def read_systems(files: Sequence[str]) -> dict[str, tuple[str, Predictions]]:
    """Each system's predictions with where they came from, under the file's name or, if that is taken, its path."""
    systems: dict[str, tuple[str, Predictions]] = {}
    for file in files:
        if _is_archive(file):
            found = [(name, f"{file}: {name}.json", own) for name, own in read_prediction_archive(file).items()]
        else:
            found = [(Path(file).stem, file, read_predictions(file))]
        for name, source, predictions in found:
            systems[source if name in systems else name] = source, predictions
    return systems


def score_file(scorer: Scorer, source: str, predictions: Predictions) -> Scores:
    try:
        return scorer.score(predictions)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def score(arguments: Namespace) -> None:
    systems, scorer = read_systems(arguments.files), Scorer(arguments.data, arguments.split)
    results = [
        {"system": name, **msgspec.to_builtins(score_file(scorer, *system)), "split": arguments.split}
        for name, system in systems.items()
    ]
    if arguments.json:
        print_json(results if len(arguments.files) > 1 or _is_archive(arguments.files[0]) else results[0])
    else:
        rows = ([one["system"], one["dialogues"], *(f"{one[metric]:.2f}" for metric in METRICS)] for one in results)
        print_table(["system", "dialogues", *METRICS], rows)
