"""Learning curves, as a picture and for TensorBoard."""

from collections.abc import Iterator
from itertools import cycle
from math import ceil
from pathlib import Path
from textwrap import fill
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FixedLocator

from todflow_agents.study.records import Study, World, slug
from todflow_agents.study.statistics import Band, band
from todflow_sim.storage import atomic

METRICS = ("return", "success")
# Okabe and Ito's colours, which colour-blind readers can tell apart, and then some of Tol's.
_COLOURS = ("#D55E00", "#E69F00", "#0072B2", "#CC79A7", "#009E73", "#56B4E9", "#332288", "#999933", "#882255")
_DASHES = ((6, 2.5), (1, 1.8), (6, 2, 1, 2), (2.5, 2.5), (6, 2, 1, 2, 1, 2))
_STYLE: Any = {
    "text.parse_math": False,  # a name is text, whatever dollars it holds
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ebebeb",
    "xtick.color": "#555555",
    "ytick.color": "#555555",
}


def curved(study: Study) -> Study:
    """The worlds in which something has a learning curve."""
    return {name: world for name, world in study.items() if any(seeds[0].curve for seeds in world.values())}


def _bands(world: World, metric: str) -> dict[str, Band]:
    return {arm: band([one.curve for one in seeds], metric) for arm, seeds in world.items() if seeds[0].curve}


def _levels(world: World, metric: str) -> dict[str, float]:
    return {arm: seeds[0].tune[metric] for arm, seeds in world.items() if seeds[0].tune and not seeds[0].curve}


def draw_curves(study: Study, metric: str, path: Path) -> None:
    """A panel for each world, with a line and a band for each arm, and a level line for each baseline."""
    columns = 2 if len(study) == 4 else min(len(study), 3)
    rows, styles = ceil(len(study) / columns), dict(_styles(study))
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(max(4.4 * columns, 6) + 2, 3.1 * rows + 0.9), dpi=160)
        figure.set_layout_engine("constrained", wspace=0.05, hspace=0.05, w_pad=0.1, h_pad=0.06)
        panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
        handles: dict[str, Any] = {}
        for axes, (name, world) in zip(panels, study.items(), strict=False):
            axes.set_title(fill(name, 44), loc="left", fontweight="bold", fontsize=11)
            handles |= _draw_world(axes, world, metric, styles)
        for axes in panels[len(study) :]:
            axes.remove()
        low, high = panels[0].get_ylim()
        panels[0].set_ylim(min(low, -0.02), 1.02 if high < 1.1 else high)
        figure.supylabel(f"{metric.capitalize()} on the tune split", fontsize=10.5)
        figure.supxlabel("Environment steps. Lines are means over seeds, and bands their range.", fontsize=10.5)
        names = [name for name in styles if name in handles]
        lines, labels = [handles[name] for name in names], [fill(name, 28) for name in names]
        figure.legend(lines, labels, loc="outside right center", frameon=False, handlelength=3)
        with atomic(path) as scratch:
            figure.savefig(scratch)


def _styles(study: Study) -> Iterator[tuple[str, dict[str, Any]]]:
    """An agent looks the same in every panel."""
    arms = dict.fromkeys(arm for world in study.values() for arm, seeds in world.items() if seeds[0].curve)
    baselines = dict.fromkeys(name for world in study.values() for name in world if name not in arms)
    looks = ({"color": colour, "linestyle": line} for line in cycle(("-", "--", ":")) for colour in _COLOURS)
    yield from zip(arms, looks, strict=False)
    greys = ({"color": grey, "dashes": dashes} for grey in cycle(("#333333", "#999999")) for dashes in _DASHES)
    yield from zip(baselines, greys, strict=False)


def _draw_world(axes: Axes, world: World, metric: str, styles: dict[str, dict[str, Any]]) -> dict[str, Any]:
    bands = _bands(world, metric)
    handles = {name: axes.axhline(level, linewidth=1, **styles[name]) for name, level in _levels(world, metric).items()}
    for arm, one in bands.items():
        axes.fill_between(one.steps, one.low, one.high, color=styles[arm]["color"], alpha=0.17, linewidth=0)
        (handles[arm],) = axes.plot(one.steps, one.mean, linewidth=2, **styles[arm])
    first = min(one.steps[one.steps > 0][0] for one in bands.values())
    last = max(one.steps[-1] for one in bands.values())
    # Logarithmic from the first check on, with a short linear stretch that shows the untrained policy at 0.
    axes.set_xscale("symlog", linthresh=first, linscale=0.2)
    axes.set_xlim(0, last)
    axes.minorticks_off()
    multiples = (1,) if last / first > 1000 else (1, 3) if last / first > 30 else (1, 2, 5)
    ticks = [multiple * 10**power for power in range(12) for multiple in multiples]
    axes.xaxis.set_major_locator(FixedLocator([0, *([tick for tick in ticks if first <= tick <= last] or [last])]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return handles


def write_boards(study: Study, folder: Path) -> None:
    """A TensorBoard run for each agent, with its means under Scalars and its bands under Custom Scalars."""
    from torch.utils.tensorboard import SummaryWriter

    for stale in folder.glob("*/events.out.tfevents.*"):
        stale.unlink()
    groups = {name: slug(name) for name in study}
    layout = {name: {metric: ["Margin", _tags(group, metric)] for metric in METRICS} for name, group in groups.items()}
    for position, arm in enumerate(dict.fromkeys(arm for world in study.values() for arm in world)):
        with SummaryWriter(str(folder / slug(arm))) as writer:
            if position == 0:
                writer.add_custom_scalars(layout)
            for name, world in study.items():
                for metric in METRICS:
                    for step, *values in _points(world, arm, metric):
                        for tag, value in zip(_tags(groups[name], metric), values, strict=True):
                            writer.add_scalar(tag, value, int(step))


def _tags(group: str, metric: str) -> list[str]:
    # The bounds are a group of their own, out of the way of the means.
    return [f"{group}/{metric}", f"{group}_range/{metric}_low", f"{group}_range/{metric}_high"]


def _points(world: World, arm: str, metric: str) -> list[tuple[float, ...]]:
    bands, levels = _bands(world, metric), _levels(world, metric)
    if arm in bands:
        return list(zip(*bands[arm], strict=True))
    ends = (0, max(one.steps[-1] for one in bands.values()))
    return [(step, *[levels[arm]] * 3) for step in ends] if arm in levels else []
