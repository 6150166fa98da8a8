"""A study's figures, as rows, as CSV and as Markdown."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import permutations
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from todflow_agents.study.records import Measurement, Study, World
from todflow_agents.study.statistics import Estimate, arrival, difference, mean_interval, pass_k, rate_interval
from todflow_sim.engine.records import Array
from todflow_sim.errors import InputError
from todflow_sim.storage import atomic

Row = dict[str, Any]
Table = tuple[list[str], list[list[str]]]

SHARE = 0.95


def target(world: World) -> float | None:
    """95% of the best arm's final return, on `tune`, where the curves are measured."""
    finals = [fmean(one.curve[-1]["return"] for one in seeds) for seeds in world.values() if seeds[0].curve]
    return max(finals) - (1 - SHARE) * abs(max(finals)) if finals else None


def result_rows(study: Study) -> list[Row]:
    return [
        {"world": name, "agent": arm} | _results(seeds, target(world))
        for name, world in study.items()
        for arm, seeds in world.items()
    ]


def _results(seeds: list[Measurement], goal: float | None) -> Row:
    successes, returns = _scores(seeds)
    _, trials, goals = returns.shape
    reach = arrival([one.curve for one in seeds], goal) if goal is not None and seeds[0].curve else None
    return {
        **{name: seeds[0].provenance[name] for name in ("env_version", "corpus", "data_hash", "split", "mask")},
        "seeds": len(seeds) if seeds[0].steps else None,
        "steps": seeds[0].steps,
        "goals": goals,
        "trials": trials,
        **_columns("success", rate_interval(successes.mean(axis=1), trials)),
        **_columns("return", mean_interval(returns.mean(axis=1))),
        **{f"pass^{k}": pass_k(successes, k) for k in range(2, trials + 1)},
        "tune_return": fmean(one.tune["return"] for one in seeds) if seeds[0].tune else None,
        "target": goal,
        "steps_to_target": reach.steps if reach else None,
        "is_bound": reach.bound if reach else None,
        "seeds_reaching": len(reach.reached) if reach else None,
        "fastest_seed": reach.reached[0] if reach and reach.reached else None,
        "slowest_seed": reach.reached[-1] if reach and len(reach.reached) == len(seeds) else None,
    }


def difference_rows(study: Study) -> list[Row]:
    """Each agent less each other one of its world."""
    rows = []
    for name, world in study.items():
        if len({tuple(one.goals) for seeds in world.values() for one in seeds}) > 1:
            raise InputError(f"the agents of {name} did not play the same goals, so they cannot be compared")
        means = {arm: [scores.mean(axis=1) for scores in _scores(seeds)] for arm, seeds in world.items()}
        for first, second in permutations(world, 2):
            success, return_ = map(difference, means[first], means[second])
            pair = {"world": name, "agent": first, "less": second}
            rows.append(pair | _columns("success", success) | _columns("return", return_))
    return rows


def _scores(seeds: list[Measurement]) -> tuple[Array, Array]:
    """Successes and returns, each (seeds, trials, goals)."""
    return np.array([one.endings for one in seeds]) == "success", np.array([one.returns for one in seeds])


def _columns(name: str, estimate: Estimate) -> Row:
    return {name: estimate.mean, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


def readable(results: list[Row], differences: list[Row]) -> Iterator[tuple[str, str, list[Table]]]:
    """For each world, its name, a caption, its results, and how far its best agent is ahead of each other one."""
    for world in dict.fromkeys(row["world"] for row in results):
        rows = [row for row in results if row["world"] == world]
        first, passes = rows[0], [name for name in rows[0] if name.startswith("pass^")]
        caption = f"{first['corpus']}, {first['split']}: {first['goals']} goals, {first['trials']} trials of each."
        columns = {
            "agent": [row["agent"] for row in rows],
            "seeds": [str(row["seeds"] or "-") for row in rows],
            **{name: [_estimate(row, name, ".3f") for row in rows] for name in ("success", "return")},
            **{name: [f"{row[name]:.3f}" for row in rows] for name in passes[-1:]},
        }
        if first["target"] is not None:
            caption += f" {SHARE:.0%} of the best arm's final return on tune is {first['target']:.3f}."
            columns[f"steps to {SHARE:.0%}"] = list(map(_arrival, rows))
        best = max([row for row in rows if row["seeds"]] or rows, key=lambda row: row["return"])["agent"]
        leads = [
            [row["less"], _estimate(row, "success", "+.3f"), _estimate(row, "return", "+.3f")]
            for row in differences
            if (row["world"], row["agent"]) == (world, best)
        ]
        tables = [(list(columns), [list(cells) for cells in zip(*columns.values(), strict=True)])]
        yield world, caption, tables + [([f"lead of {best} over", "success", "return"], leads)] * bool(leads)


def _estimate(row: Row, name: str, form: str) -> str:
    return f"{row[name]:{form}} ({row[name + '_low']:{form}} to {row[name + '_high']:{form}})"


def _arrival(row: Row) -> str:
    if row["steps_to_target"] is None:
        return "-"
    steps = "> " * row["is_bound"] + f"{row['steps_to_target']:,}"
    if row["seeds_reaching"] < row["seeds"]:
        return f"{steps} ({row['seeds_reaching']} of {row['seeds']} got there)"
    return steps + f" ({row['fastest_seed']:,} to {row['slowest_seed']:,})" * (row["seeds"] > 1)


def markdown(results: list[Row], differences: list[Row], pictures: Sequence[Path]) -> str:
    blocks = ["# Results", *(f"![Learning curves]({picture.name})" for picture in pictures)]
    blocks.append(
        "Success and return have 95% intervals over goals and training seeds. Leads are paired by goal. "
        "Steps are the median seed's, with the fastest and the slowest."
    )
    for world, caption, tables in readable(results, differences):
        blocks += [f"## {_escape(world)}", _escape(caption)]
        for header, rows in tables:
            lines = ["| " + " | ".join(map(_escape, cells)) + " |" for cells in (header, *rows)]
            blocks.append("\n".join([lines[0], "|---|" + "--:|" * (len(header) - 1), *lines[1:]]))
    return "\n\n".join(blocks) + "\n"


def _escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<|&~$]", r"\\\g<0>", " ".join(text.split()))


def write_csv(path: Path, rows: list[Row]) -> None:
    # Excel reads UTF-8 only after a byte order mark.
    with atomic(path) as scratch, scratch.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)


def _cell(value: Any) -> Any:
    """A spreadsheet would run a name such as `+ shaping` as a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return round(value, 6) if isinstance(value, float) else value
