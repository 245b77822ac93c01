"""Figures as Markdown tables, and as a chart."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from bench.measure import US, Figure
from bench.ratios import RATIOS
from bench.streams import VECTOR
from bench.workloads import VINT_WORKLOADS

TITLES = {
    "write": "Writing, ns a value",
    "read": "Reading, ns a value",
    "read singly": "Reading random streams one by one from cimport, ns a value",
    "held": "Memory held, by its own count, MB",
    "resident": "Resident growth, MB",
    "add": "Words to ids, ns a word",
    "column": "The same data in each container, ns a word",
    "time": "Indexing, ms",
    "peak": "Peak resident growth, MB",
    "to a matrix": "Text in other scripts to a matrix, ns a word",
    "shared": "Words that both cybytepool and Lucene find, %",
    "call": "One call, ns",
    "copy": "Large copies, µs",
    "threads": "Threads, ns a value",
}


def number(value: float) -> str:
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}" if value > 0 else "0"


def cell(figure: Figure | None) -> str:
    if figure is None:
        return ""
    if figure.best < 0.01:  # there was nothing to do
        return "0"
    spread = f" +{figure.spread:.0%}" if len(figure.samples) > 1 else ""
    return number(figure.best) + spread


def table(title: str, header: list[str], rows: Iterable[list[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows]]
    return "\n".join([f"### {title}", "", *lines]).replace("<", "\\<") + "\n"


def tables(figures: list[Figure]) -> Iterator[str]:
    found = {(f.case, f.operation, f.contender): f for f in figures}
    rows = []
    for cases, operation, peer, ours in RATIOS:
        ratios = {
            case: found[case, operation, peer].best / max(found[case, operation, ours].best, 1e-9)
            for case in cases
            if (case, operation, ours) in found and (case, operation, peer) in found
        }
        if ratios:
            label = operation if ours == US else f"{operation} ({ours})"
            shown = " / ".join(f"{ratio:.2f}" for ratio in ratios.values())
            rows.append([" / ".join(ratios), label, peer, f"**{shown}**"])
    yield table("Ratios", ["Case", "Measure", "Against", "Ratio"], rows)

    for operation, title in TITLES.items():
        chosen = [f for f in figures if f.operation == operation and " x" not in f.case]
        cases = list(dict.fromkeys(f.case for f in chosen))
        names = list(dict.fromkeys(f.contender for f in chosen))
        grid = [[name, *(cell(found.get((c, operation, name))) for c in cases)] for name in names]
        lines = [["", *cases], *grid]
        if operation in ("call", "copy"):  # many cases and few contenders
            lines = [list(line) for line in zip(*lines, strict=True)]
        if chosen:
            yield table(title, lines[0], lines[1:])

    cases = [name + scale for name in VINT_WORKLOADS for scale in (" x0.1", "", " x10")]
    rows = [
        [
            case,
            *(cell(found[case, operation, US]) for operation in ("write", "read", "held a value")),
        ]
        for case in cases
        if (case, "write", US) in found
    ]
    if any(" x" in row[0] for row in rows):
        yield table("Growth, for each value", ["Values", "Write, ns", "Read, ns", "Bytes"], rows)


def draw(figures: list[Figure], file: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure as Canvas

    best = {(f.case, f.operation, f.contender): f.best for f in figures}
    colours = {US: "#0b62a4", "Lucene": "#e08a1e", VECTOR: "#8c8c8c"}
    canvas = Canvas(figsize=(10, 3.3), layout="constrained")
    panels = {"write": TITLES["write"], "read": TITLES["read"], "held": "Memory, MB"}
    for axes, (operation, title) in zip(canvas.subplots(1, 3), panels.items(), strict=True):
        for row, (name, colour) in enumerate(colours.items()):
            measure = "resident" if (operation, name) == ("held", VECTOR) else operation
            widths = [best.get((case, measure, name), 0) for case in VINT_WORKLOADS]
            places = [place + (row - 1) * 0.28 for place in range(len(widths))]
            bars = axes.barh(places, widths, 0.26, color=colour, label=name)
            axes.bar_label(bars, [number(width) for width in widths], padding=3, fontsize=8)
        axes.set(title=title, xticks=[], yticks=range(3), yticklabels=VINT_WORKLOADS)
        axes.invert_yaxis()
        axes.margins(x=0.15)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    canvas.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        canvas.savefig(file, metadata={"Date": None} if file.suffix == ".svg" else None)
