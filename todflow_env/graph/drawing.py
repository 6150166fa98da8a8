"""Draws a graph in the manner of the paper's Figure 3. No format needs a system program.

One drawing of all the edges is a tangle, so each act gets a panel with its own copies of the statuses that it reads.
The DOT file has each status once, for Graphviz to lay out.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import graphviz
import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch, Polygon

from todflow_env.graph.diagram import ACT_FILL, AND_FILL, COLOURS, EACH_SLOT, INK, STATUS_FILL, Block, Diagram, diagram
from todflow_env.graph.grounding import GroundedGraph
from todflow_env.graph.model import FlowGraph, Speaker
from todflow_env.kernels.conditions import Kind
from todflow_sim.corpus import Corpus
from todflow_sim.engine.records import Array
from todflow_sim.errors import InputError
from todflow_sim.storage import atomic

Point = tuple[float, float]

# In points. The font is monospaced, so a label's width follows from its length.
FONT, CHARACTER, NODE, ROW, BLOCK_ROW, PADDING, MARGIN = 9, 5.42, 15, 20, 27, 6, 14
FAN_IN, AND_WIDTH, FAN_OUT, HEADER, MIN_WIDTH = 62, 28, 92, 84, 600
MAX_BLOCKS, MAX_EDGES = 5, 16  # in a panel
DPI, MAX_PIXELS = 120, 40_000_000

_LEGEND = {
    Kind.CAN: "can: allows the act",
    Kind.SHOULD: "should: forces it, if allowed",
    Kind.NEVER: "never: forbids it",
}


class _Panel(NamedTuple):
    act: str
    part: str
    blocks: list[Block]

    @property
    def statuses(self) -> list[str]:
        """In the order of the blocks that read them, which keeps crossings few."""
        readers: dict[str, list[int]] = {}
        for number, block in enumerate(self.blocks):
            for status, _ in block.inputs:
                readers.setdefault(status, []).append(number)
        return sorted(readers, key=lambda status: float(np.mean(readers[status])))

    @property
    def height(self) -> float:
        return max(ROW * len(self.statuses), BLOCK_ROW * len(self.blocks), 2 * ROW * bool(self.part)) + MARGIN


def picture(graph: FlowGraph, corpus: Corpus, service: str, act: str | None = None) -> Array:
    """A drawing of a service's graph or of one act's, as (height, width, RGB) bytes."""
    canvas = FigureCanvasAgg(_figure(diagram(GroundedGraph(graph, corpus), service, act)))
    canvas.draw()
    return np.array(canvas.buffer_rgba())[:, :, :3]


def draw(
    graph: FlowGraph,
    corpus: Corpus,
    service: str,
    path: str | Path,
    act: str | None = None,
    speaker: Speaker = "system",
) -> None:
    """Writes SVG, PNG or DOT, by the path's suffix."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".svg", ".png", ".dot"):
        raise InputError(f"cannot tell the format of {path}: its name must end in .svg, .png or .dot")
    shown = diagram(GroundedGraph(graph, corpus, speaker), service, act)
    with atomic(Path(path)) as scratch, rc_context({"svg.fonttype": "none", "svg.hashsalt": "todflow"}):
        if suffix == ".dot":
            scratch.write_text(_dot(shown), encoding="utf-8")
        else:
            figure = _figure(shown)
            figure.savefig(scratch, format=suffix[1:], dpi=figure.dpi, metadata={"Date": None})


def _panels(shown: Diagram) -> Iterator[_Panel]:
    for act, blocks in shown.acts.items():
        parts: list[list[Block]] = [[]]
        for block in blocks:
            n_edges = sum(len(one.inputs) for one in [*parts[-1], block])
            if parts[-1] and (len(parts[-1]) == MAX_BLOCKS or n_edges > MAX_EDGES):
                parts.append([])
            parts[-1].append(block)
        for number, part in enumerate(parts, 1):
            yield _Panel(act, f"part {number} of {len(parts)}" * (len(parts) > 1), part)


def _width(labels: list[str]) -> float:
    return CHARACTER * max(map(len, labels)) + 2 * PADDING


def _figure(shown: Diagram) -> Figure:
    """The panels run down columns, as many as make the page a little wider than tall."""
    panels = list(_panels(shown))
    total = sum(panel.height for panel in panels)
    n_columns = max(1, round((1.2 * total / 440) ** 0.5))
    columns: list[list[_Panel]] = [[] for _ in range(n_columns)]
    for panel, end in zip(panels, np.cumsum([panel.height for panel in panels]), strict=True):
        columns[int((end - panel.height / 2) / total * n_columns)].append(panel)

    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1))
    left, height = float(MARGIN), 0.0
    for column in filter(None, columns):
        status_width = _width([status for panel in column for status in panel.statuses])
        width = status_width + FAN_IN + AND_WIDTH + FAN_OUT + _width([panel.act for panel in column] + ["part 1 of 2"])
        top = float(HEADER)
        for panel in column:
            _line(axes, [(left, top), (left + width, top)], "#cccccc", 0.6)
            _draw_panel(axes, panel, left + status_width, top + panel.height / 2)
            top += panel.height
        left, height = left + width + 2 * MARGIN, max(height, top + MARGIN / 2)
    width = max(left - MARGIN, MIN_WIDTH, 1.5 * _width([shown.title]))
    _draw_header(axes, shown)
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    figure.set_size_inches(width / 72, height / 72)
    figure.set_dpi(min(DPI, 72 * (MAX_PIXELS / (width * height)) ** 0.5))
    return figure


def _draw_panel(axes: Axes, panel: _Panel, x: float, middle: float) -> None:
    """`x` is the right edge of the statuses."""

    def spread(n: int, step: float) -> list[float]:
        return [middle + step * (number - (n - 1) / 2) for number in range(n)]

    statuses = panel.statuses
    rows = dict(zip(statuses, spread(len(statuses), ROW), strict=True))
    for status, y in rows.items():
        _node(axes, status, x - _width([status]), y, STATUS_FILL, rounded=True)
    block_x = x + FAN_IN
    act_x = block_x + AND_WIDTH + FAN_OUT
    for block, y in zip(
        panel.blocks, spread(len(panel.blocks), (panel.height - MARGIN) / len(panel.blocks)), strict=True
    ):
        inputs = sorted(block.inputs, key=lambda one: rows[one[0]])
        for (status, negative), port in zip(
            inputs, np.linspace(-NODE / 2, NODE / 2, len(inputs) + 2)[1:], strict=False
        ):
            _line(axes, _bend((x, rows[status]), (block_x, y + port)), INK, 0.9, negative)
        _node(axes, "AND", block_x, y, AND_FILL)
        start = block_x + AND_WIDTH
        _arrow(axes, [(start, y), *_bend((start + 52, y), (act_x, middle))], block.colour)
        _text(axes, block.label, start + 3, y - 6, size=7.5, color=block.colour)
    _node(axes, panel.act, act_x, middle, ACT_FILL)
    _text(axes, panel.part, act_x + 2, middle + NODE, size=7.5, color="#666666")


def _draw_header(axes: Axes, shown: Diagram) -> None:
    _text(axes, shown.title, MARGIN, 18, size=13, weight="bold")
    x, y = float(MARGIN), 44
    for label, fill in (("status", STATUS_FILL), ("AND", AND_FILL), ("act", ACT_FILL)):
        _node(axes, label, x, y, fill, rounded=label == "status")
        x += _width([label]) + MARGIN
    for label, negative in (("holds", False), ("does not hold", True)):
        _line(axes, [(x, y), (x + 26, y)], INK, 0.9, negative)
        _text(axes, label, x + 30, y)
        x += _width([label]) + 42
    _text(
        axes, "One block is enough." + f" {EACH_SLOT}: each slot." * any(EACH_SLOT in act for act in shown.acts), x, y
    )
    x, y = float(MARGIN), 66
    for kind, label in _LEGEND.items():
        _arrow(axes, [(x, y), (x + 26, y)], COLOURS[kind])
        _text(axes, label, x + 30, y)
        x += _width([label]) + 42


def _text(
    axes: Axes, text: str, x: float, y: float, size: float = FONT, color: str = "black", weight: str = "normal"
) -> None:
    style = {"family": "monospace", "size": size, "color": color, "weight": weight}
    axes.text(x, y, text, style, va="center_baseline", parse_math=False, usetex=False)


def _node(axes: Axes, label: str, x: float, y: float, fill: str, rounded: bool = False) -> None:
    shape = f"round,pad=0,rounding_size={NODE / 2}" if rounded else "square,pad=0"
    axes.add_artist(FancyBboxPatch((x, y - NODE / 2), _width([label]), NODE, shape, fc=fill, ec=INK, lw=0.7, zorder=2))
    _text(axes, label, x + PADDING, y)


def _bend(start: Point, end: Point) -> list[Point]:
    """A smooth curve that leaves and arrives level, as points along it."""
    along = np.linspace(0, 1, 17)
    xs, ys = np.interp(along, (0, 1), (start[0], end[0])), start[1] + (end[1] - start[1]) * along**2 * (3 - 2 * along)
    return list(zip(xs.tolist(), ys.tolist(), strict=True))


def _line(axes: Axes, points: list[Point], colour: str, width: float, dashed: bool = False) -> None:
    axes.add_artist(
        Line2D(*zip(*points, strict=True), color=colour, lw=width, ls=(0, (3, 2.5)) if dashed else "-", zorder=1)
    )


def _arrow(axes: Axes, points: list[Point], colour: str) -> None:
    x, y = points[-1]
    _line(axes, points, colour, 1.4)
    axes.add_artist(Polygon([(x, y), (x - 6, y - 3), (x - 6, y + 3)], color=colour, lw=0))


def _dot(shown: Diagram) -> str:
    def plain(text: str) -> str:
        return graphviz.escape(text.replace("&", "&amp;"))

    dot = graphviz.Digraph(
        graph_attr={
            "label": plain(shown.title),
            "labelloc": "t",
            "rankdir": "LR",
            "ranksep": "1",
            "fontname": "monospace",
        },
        node_attr={"shape": "box", "style": "filled", "fontname": "monospace", "height": "0.3"},
        edge_attr={"fontname": "monospace", "fontsize": "11"},
    )
    statuses: dict[str, str] = {}
    for number, (act, blocks) in enumerate(shown.acts.items()):
        dot.node(f"act{number}", plain(act), fillcolor=ACT_FILL)
        for position, block in enumerate(blocks):
            name = f"and{number}_{position}"
            dot.node(name, "AND", fillcolor=AND_FILL)
            dot.edge(name, f"act{number}", block.label, color=block.colour, fontcolor=block.colour, penwidth="2")
            for status, negative in block.inputs:
                node = statuses.setdefault(status, f"status{len(statuses)}")
                dot.edge(node, name, style="dashed" if negative else "solid", arrowhead="none")
    for status, node in statuses.items():
        dot.node(node, plain(status), fillcolor=STATUS_FILL, style="filled,rounded")
    with dot.subgraph(name="cluster_legend", graph_attr={"label": "legend"}) as legend:
        legend.node("and", "AND", fillcolor=AND_FILL)
        legend.node("act", fillcolor=ACT_FILL)
        for node, style in (("holds", "solid"), ("does not hold", "dashed")):
            legend.node(node, "status", fillcolor=STATUS_FILL, style="filled,rounded")
            legend.edge(node, "and", node, style=style, arrowhead="none")
        for kind, label in _LEGEND.items():
            legend.edge("and", "act", label, color=COLOURS[kind], fontcolor=COLOURS[kind], penwidth="2")
    return dot.source
