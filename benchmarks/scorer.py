"""Scores each prediction file in a zip or a folder, and times it."""

import argparse
import time
from pathlib import Path

from todflow_sim.scoring import Scorer, read_prediction_archive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("predictions", type=Path, help="a zip or a folder of prediction files")
    parser.add_argument("--data", type=Path, help="MultiWOZ 2.1; downloaded if left out")
    args = parser.parse_args()

    start = time.process_time()
    scorer = Scorer(args.data)
    print(f"Loaded the test split in {time.process_time() - start:.1f} CPU seconds.\n")
    print("| File | Inform | Success | BLEU | Combined | CPU seconds |\n|---|---|---|---|---|---|")
    for name, predictions in read_prediction_archive(args.predictions).items():
        start = time.process_time()
        scores = scorer.score(predictions)
        figures = (scores.inform, scores.success, scores.bleu, scores.combined, time.process_time() - start)
        print(f"| {name} | {' | '.join(f'{figure:.1f}' for figure in figures)} |")


if __name__ == "__main__":
    main()
