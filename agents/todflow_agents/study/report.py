"""Writes a study's report."""

from pathlib import Path
from typing import NamedTuple

from todflow_agents.study.curves import METRICS, curved, draw_curves, write_boards
from todflow_agents.study.page import page
from todflow_agents.study.records import Study
from todflow_agents.study.tables import Row, difference_rows, markdown, result_rows, write_csv
from todflow_sim.storage import atomic


class Report(NamedTuple):
    results: list[Row]
    differences: list[Row]


def write_report(study: Study, folder: Path) -> Report:
    """Writes the tables, the curves and the page of failures, in place of any earlier ones."""
    report = Report(result_rows(study), difference_rows(study))
    write_csv(folder / "results.csv", report.results)
    write_csv(folder / "differences.csv", report.differences)
    pictures = {metric: folder / f"{metric}.png" for metric in METRICS}
    if learning := curved(study):
        for metric, path in pictures.items():
            draw_curves(learning, metric, path)
        write_boards(learning, folder / "tensorboard")
    texts = {"results.md": markdown(*report, [pictures["return"]] if learning else []), "failures.html": page(study)}
    for name, text in texts.items():
        with atomic(folder / name) as scratch:
            scratch.write_text(text, encoding="utf-8")
    return report
