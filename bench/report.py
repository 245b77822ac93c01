"""Figures as Markdown tables, and as a chart."""

import itertools
import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from bench.engines import ENGINES
from bench.measure import ALL_THREADS, US, Figure
from bench.ratios import BEST, EVERY_CORE, RATIOS, SCALING, Ratio
from bench.streams import VECTOR
from bench.tables import FOUR, PAIRS, SIX
from bench.workloads import VINT_WORKLOADS
from cybytepool import get_num_threads

TITLES = {
    "write": "Writing, ns a value",
    "read": "Reading, ns a value",
    "read singly": "Reading random streams one by one from cimport, ns a value",
    "scan": "Reading all streams one by one from cimport, ns a value",
    "a read in 1": "A read after each write, ns a write",
    "a read in 100": "A read after 100 writes, ns a write",
    "peak of writing": "Peak resident growth while writing, MB",
    "held": "Memory held, by its own count, MB",
    "resident": "Resident growth, MB",
    "compact": "Compacting, ns a value",
    "overhead": "Memory beyond the payload when compact, bytes an id",
    "reopen": "Reopening and one read, ms",
    "factorize": "Keys to ids, ns a key",
    "group": "Grouping, ns a row",
    **{shape: f"Grouping {shape}, ns a row" for shape in (FOUR, SIX, PAIRS)},
    "through Parquet": "Peak resident growth from Parquet to Parquet, MB",
    "group by strings": "Grouping by string keys, ns a row",
    "fill": "Filling a map, ns a row",
    "map memory": "A map's resident growth, MB",
    "one key": "One key's values, ns",
    "remove": "Removing a key, ns",
    "churn": "Resident growth as keys come and go, MB",
    "sets": "Grouping into sorted sets, ns a row",
    "last five": "Grouping the last five, ns a row",
    "last of one key": "The last five of 100,000 rows, µs",
    "last of one compact key": "The same, once compact, µs",
    "ten values": "A key's ten values, ns",
    "values": "A step of values(), ns",
    "add a row": "Adding a row of two fields, ns",
    "add ten": "Adding ten rows, ns",
    "add": "Words to ids, ns a word",
    "column": "The same data in each container, ns a word",
    "awkward": "Awkward batches, ns a value",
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


def pairs(figures: list[Figure], ratio: Ratio) -> list[tuple[Figure, Figure]]:
    """The peer's figure and ours, for each case in which both were measured."""
    found = {(f.case, f.contender): f for f in figures if f.operation == ratio.operation}
    for case, threads in itertools.product(ratio.cases, ("", ALL_THREADS)):
        if engines := [found[key] for name in ENGINES if (key := (case, name + threads)) in found]:
            found[case, BEST + threads] = min(engines, key=lambda figure: figure.best)
    return [
        (found[case, ratio.peer], found[case, ratio.ours])
        for case in ratio.cases
        if (case, ratio.peer) in found and (case, ratio.ours) in found
    ]


def ratio_row(ratio: Ratio, both: list[tuple[Figure, Figure]]) -> list[str]:
    return [
        ratio.label,
        " / ".join(ours.case for _, ours in both),
        " / ".join(number(ours.best) for _, ours in both) + " " + both[0][1].unit,
        ratio.peer,
        "**" + " / ".join(number(peer.best / max(ours.best, 1e-9)) for peer, ours in both) + "**",
    ]


def scaling_row(ratio: Ratio, both: list[tuple[Figure, Figure]]) -> list[str]:
    """The serial share is what Amdahl's law needs to explain the gain."""
    count = get_num_threads()
    gains = [one.best / every.best for one, every in both]
    shares = [min(max((count / gain - 1) / max(count - 1, 1), 0), 1) for gain in gains]
    return [
        ratio.label,
        " / ".join(one.case for one, _ in both),
        "**" + " / ".join(map(number, gains)) + "**",
        " / ".join(f"{share:.0%}" for share in shares),
    ]


def summary(figures: list[Figure]) -> Iterator[str]:
    for title, ratios in RATIOS.items():
        if rows := [ratio_row(each, both) for each in ratios if (both := pairs(figures, each))]:
            yield table(title, ["Measure", "Case", "Ours", "Against", "Ratio"], rows)
    if rows := [scaling_row(each, both) for each in SCALING if (both := pairs(figures, each))]:
        yield table("All threads against one", ["Call", "Case", "Ratio", "Serial share"], rows)


def details(figures: list[Figure]) -> Iterator[str]:
    found = {(f.case, f.operation, f.contender): f for f in figures}
    for operation, title in TITLES.items():
        chosen = [f for f in figures if f.operation == operation and " x" not in f.case]
        cases = list(dict.fromkeys(f.case for f in chosen))
        names = list(dict.fromkeys(f.contender for f in chosen))
        grid = [[name, *(cell(found.get((c, operation, name))) for c in cases)] for name in names]
        lines = [["", *cases], *grid]
        if operation in ("call", "copy", "awkward"):  # many cases and few contenders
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
    blue = "#0b62a4"
    peers = {US: blue, "Lucene": "#e08a1e", VECTOR: "#8c8c8c"}
    engines = {
        EVERY_CORE: blue,
        "Polars" + ALL_THREADS: "#5b9a47",
        "ClickHouse" + ALL_THREADS: "#b5534b",
    }
    panels = [
        ("write", "Writing on one thread, ns a value", peers),
        ("read", "Reading on one thread, ns a value", peers),
        ("held", "Memory, MB", peers),
        ("group", "Grouping on all threads, ns a row", engines),
    ]
    canvas = Canvas(figsize=(10, 5.6), layout="constrained")
    legend = {}
    for axes, (operation, title, colours) in zip(canvas.subplots(2, 2).flat, panels, strict=True):
        for row, (name, colour) in enumerate(colours.items()):
            measure = "resident" if (operation, name) == ("held", VECTOR) else operation
            widths = [best.get((case, measure, name), 0) for case in VINT_WORKLOADS]
            places = [place + (row - 1) * 0.28 for place in range(len(widths))]
            bars = legend[name.removesuffix(ALL_THREADS)] = axes.barh(
                places, widths, 0.26, color=colour
            )
            axes.bar_label(bars, [number(width) for width in widths], padding=3, fontsize=8)
        axes.set(title=title, xticks=[], yticks=range(3), yticklabels=VINT_WORKLOADS)
        axes.invert_yaxis()
        axes.margins(x=0.15)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    canvas.legend(legend.values(), legend, loc="outside lower center", ncols=5, frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        canvas.savefig(file, metadata={"Date": None} if file.suffix == ".svg" else None)
