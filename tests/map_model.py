"""A dict of lists of tuples that does what a MultiMap should, and a map read back as one."""

import itertools
import math
from datetime import datetime
from decimal import Decimal

from samples import arrow_field

from cybytepool import MultiMap

FLOATS = [0.0, -0.0, 1.5, -2.25, math.inf, -math.inf, math.nan, 60_000.0]
TEXTS = [
    "",
    "\0",
    "a",
    "é",
    "a long prefix",
    "a long prefix\0",
    "a long prefix, and more",
    "z" * 300,
]
TIMES = [datetime(2030, 1, 2), datetime(2030, 1, 1), datetime(1901, 5, 6), None]
DECIMALS = [Decimal(f"{n}.00") for n in (0, -1, 10**17, 10**30, 10**30 + 1, -(10**30), -(10**31))]

# Each field's type, and items for it that tie, nearly tie, or lie at its limits.
FIELDS = {
    "int8": ("int8", [0, -1, 127, -128]),
    "int64": ("int64", [0, -1, 300, 2**63 - 1, -(2**63)]),
    "uint64": ("uint64", [0, 127, 128, 2**63, 2**64 - 1]),
    "bool": ("bool", [False, True]),
    "float16": ("float16", FLOATS),
    "float32": ("float32", FLOATS),
    "float64": ("float64", FLOATS),
    "time": ("M8[s]", TIMES),
    "str": (str, TEXTS),
    "bytes": (bytes, [text.encode() for text in TEXTS] + [b"\xff" * 9]),
    "null int": (arrow_field("l"), [0, 2**63 - 1, -5, None]),
    "null float": (arrow_field("g"), [*FLOATS, None]),
    "null bytes": (arrow_field("z"), [b"", b"\xff" * 8, b"\xff" * 9, None]),
    "null time": (arrow_field("tss:"), TIMES),
    "decimal": (arrow_field("d:38,2"), [*DECIMALS, None]),
    "category": (arrow_field("c", "u"), [*TEXTS, None]),
    "number category": (arrow_field("s", "l"), [7, -7, 0, None]),
}
KEYS = {
    "integers": (int, lambda number: number * 7919 - 5),
    "strings": (str, lambda number: f"key {number}" * (number % 5 + 1)),
    "pairs": ({"a": "int16", "b": arrow_field("s", "u")}, lambda n: (n % 3, f"b{n // 3}")),
    "null integers": (arrow_field("l"), lambda n: None if n == 3 else n),
    "null categories": (arrow_field("s", "u"), lambda n: None if n == 3 else str(n or "")),
    "null floats": (arrow_field("g"), lambda n: None if n == 3 else n / 4),
    "null pairs": (
        {"a": arrow_field("f"), "b": arrow_field("u")},
        lambda n: (n % 3 / 2 or None, str(n // 3) if n > 2 else None),
    ),
}


def new_map(key, names):
    return MultiMap(KEYS[key][0], {name: FIELDS[name][0] for name in names})


def rank(item):
    return (2, 0) if item is None else (1, 0) if item != item else (0, item)


def in_order(rows, places, unique=False, descending=()):
    """`descending` has some of the places."""
    for place in reversed(places):
        rows = sorted(rows, key=lambda row: rank(row[place]), reverse=place in descending)
        rows.sort(key=lambda row: rank(row[place])[0])
    runs = itertools.groupby(rows, lambda row: [rank(row[place]) for place in places])
    return [next(same) for _, same in runs] if unique else rows


def last_of(rows, last):
    return rows if last is None else rows[max(len(rows) - last, 0) :]


def rows_in(arrays):
    return list(zip(*(array.tolist() for array in arrays.values()), strict=True))


def lists_in(offsets, arrays):
    rows = rows_in(arrays)
    return [rows[start:end] for start, end in itertools.pairwise(offsets.tolist())]


def exported(multimap, **options):
    keys, offsets, values = multimap.export(**options)
    keys = rows_in(keys) if isinstance(keys, dict) else keys.tolist()
    return dict(zip(keys, lists_in(offsets, values), strict=True))


def arrow_rows(table):
    """Each key and its rows, from what to_arrow() gave."""
    keys, lists = [], []
    for column in table.columns:
        is_list = str(column.type).startswith("large_list")
        if "halffloat" in str(column.type):  # which some releases give as NumPy's
            lists.append([list(map(float, items)) for items in column.to_pylist()])
        else:
            (lists if is_list else keys).append(column.to_pylist())
    keys = keys[0] if len(keys) == 1 else zip(*keys, strict=True)
    rows = [list(zip(*fields, strict=True)) for fields in zip(*lists, strict=True)]
    return list(zip(keys, rows, strict=True))


def assert_same(found, expected):
    """In order too. NaN is itself, and the two zeros differ."""
    found, expected = repr(found), repr(expected)
    is_same = found == expected  # pytest would take minutes to explain a long one
    assert is_same, f"{found:.500} is not {expected:.500}"
