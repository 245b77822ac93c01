"""Figures as Markdown tables, and as a chart."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from bench.calls import INSTEAD, RACES, SIZES, case_of
from bench.engines import ENGINES
from bench.measure import ALL_THREADS, US, Figure
from bench.ratios import BEST, EVERY_CORE, RATIOS, Ratio
from bench.recipes import PLAIN
from bench.streams import VECTOR
from bench.tables import FOUR, PAIRS, SIX
from bench.workloads import VINT_WORKLOADS

Pairs = list[tuple[Figure, Figure]]  # the peer's figure, and ours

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
    "last of one key again": "The same, after five more, µs",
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
    "take": "Taking one stream, ns",
    "threads": "Threads, ns a value",
}


def number(value: float) -> str:
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}" if value > 0 else "0"


def cell(figure: Figure | None) -> str:
    if figure is None:
        return ""
    return "<0.01" if figure.best < 0.01 else number(figure.best)


def ratio_cell(peer: Figure, ours: Figure) -> str:
    ratio = peer.best / max(ours.best, 1e-9)
    if ratio < 0.01:
        return "**<0.01**"
    return f"**{ratio:,.{2 if ratio < 10 else 0}f}**"


def table(header: list[str], rows: Iterable[list[str]], num_labels: int = 1) -> str:
    rules = ["---"] * num_labels + ["---:"] * (len(header) - num_labels)
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rules, *rows])


def section(title: str, *tables: str) -> str:
    return "\n".join([f"### {title}\n", *tables])


def pairs(figures: list[Figure], ratio: Ratio) -> Pairs:
    """For each case in which both were measured."""
    found = {(f.case, f.contender): f for f in figures if f.operation == ratio.operation}
    for case, threads in itertools.product(ratio.cases, ("", ALL_THREADS)):
        if engines := [found[key] for name in ENGINES if (key := (case, name + threads)) in found]:
            found[case, BEST + threads] = min(engines, key=lambda figure: figure.best)
    return [
        (found[case, ratio.peer], found[case, ratio.ours])
        for case in ratio.cases
        if (case, ratio.peer) in found and (case, ratio.ours) in found
    ]


def peer_of(ratio: Ratio) -> str:
    return "one thread" if ratio.ours == ratio.peer + ALL_THREADS else ratio.peer


def by_workload(ratios: list[tuple[Ratio, Pairs]]) -> str:
    """A row of our figures, and under it a row of ratios for each peer."""
    rows = []
    for label, alike in itertools.groupby(ratios, lambda each: each[0].label):
        for place, (ratio, both) in enumerate(alike):
            if place == 0:
                rows.append([f"{label}, {both[0][1].unit}", *(cell(ours) for _, ours in both)])
            peer = peer_of(ratio).removesuffix(ALL_THREADS)
            rows.append([f"against {peer}", *itertools.starmap(ratio_cell, both)])
    return table(["", *(ours.case for _, ours in ratios[0][1])], rows)


def of_one_workload(ratios: list[tuple[Ratio, Pairs]]) -> str:
    rows = [
        [ratio.label, peer_of(ratio), f"{cell(ours)} {ours.unit}", ratio_cell(peer, ours)]
        for ratio, [(peer, ours)] in ratios
    ]
    return table(["", "Against", "Ours", "Ratio"], rows, num_labels=2)


def summary(figures: list[Figure]) -> Iterator[str]:
    for title, ratios in RATIOS.items():
        groups = defaultdict(list)  # by the workloads that they share; () for any lone one
        for ratio in ratios:
            if both := pairs(figures, ratio):
                cases = tuple(ours.case for _, ours in both)
                groups[cases if len(ratio.cases) > 1 else ()].append((ratio, both))
        tables = [(by_workload if cases else of_one_workload)(it) for cases, it in groups.items()]
        if tables:
            yield section(title, *tables)
    found = {(f.case, f.contender): f for f in figures if f.operation == "recipe"}
    rows = [
        [case, cell(ours), cell(found[case, PLAIN]), ratio_cell(found[case, PLAIN], ours)]
        for (case, contender), ours in found.items()
        if contender == US
    ]
    if rows:
        yield section("Recipes", table(["", "Ours, ms", "Plain Python, ms", "Ratio"], rows))


def each_call(figures: list[Figure]) -> Iterator[str]:
    found = {(f.case, f.contender): f for f in figures if f.operation in RACES}
    for title, races in RACES.items():
        sizes = [size for size in SIZES if (case_of(races[0], size), US) in found]
        header = ["Call", "Instead", *(f"{of}, {it:,}" for of in ("ns", "Ratio") for it in sizes)]
        rows = []
        for race in races if sizes else ():
            both = [[found[case_of(race, size), it] for it in (INSTEAD, US)] for size in sizes]
            labels = [f"`{label}`" for label in (race.labels or race)[:2]]
            cells = [cell(ours) for _, ours in both]
            rows.append([*labels, *cells, *itertools.starmap(ratio_cell, both)])
        if rows:
            yield section(title, table(header, rows, num_labels=2))


def details(figures: list[Figure]) -> Iterator[str]:
    found = {(f.case, f.operation, f.contender): f for f in figures}
    for operation, title in TITLES.items():
        chosen = [f for f in figures if f.operation == operation and " x" not in f.case]
        cases = list(dict.fromkeys(f.case for f in chosen))
        names = list(dict.fromkeys(f.contender for f in chosen))
        grid = [[name, *(cell(found.get((c, operation, name))) for c in cases)] for name in names]
        lines = [["", *cases], *grid]
        if operation == "awkward":  # many cases and few contenders
            lines = [list(line) for line in zip(*lines, strict=True)]
        if chosen:
            yield section(title, table(lines[0], lines[1:]))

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
        header = ["Values", "Write, ns", "Read, ns", "Bytes"]
        yield section("Growth, for each value", table(header, rows))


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
