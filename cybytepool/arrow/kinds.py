"""The kinds of item that a column may hold, whatever its container. Messages use these words."""

from functools import lru_cache

NULLS, BOOLS, INTEGERS, FLOATS, DECIMALS = "nulls", "booleans", "integers", "floats", "decimals"
NAIVE, ZONED, NUMPY_TIMES = "times with no zone", "times with a zone", "datetime64"
DURATIONS, TOO_LONG, TIMES_OF_DAY = "durations", "durations of over 64 bits", "times of day"
TEXT, BINARY, LISTS, OBJECTS = "strings", "binary data", "lists", "objects"

OF_NUMPY = {"b": BOOLS, "i": INTEGERS, "u": INTEGERS, "f": FLOATS, "M": NUMPY_TIMES, "m": DURATIONS}
OF_NUMPY |= {"U": TEXT, "T": TEXT, "S": BINARY, "V": BINARY}
OF_ARROW = {  # by how a format begins
    ("n",): NULLS,
    ("b",): BOOLS,
    (*"csilCSIL",): INTEGERS,
    (*"efg",): FLOATS,
    ("d:", "_pli128", "_plu128"): DECIMALS,
    ("ts", "td"): NAIVE,
    ("tD",): DURATIONS,
    ("tt",): TIMES_OF_DAY,
    ("u", "U", "vu"): TEXT,
    ("z", "Z", "vz", "w:"): BINARY,
    ("+l", "+L", "+vl", "+vL", "+w:", "+m"): LISTS,
    ("+s",): "structs",
    ("+u",): "unions",
    ("+r",): "runs",
    ("ti",): "intervals",
}


@lru_cache(256)
def of_format(format: str) -> str:
    found = (kind for starts, kind in OF_ARROW.items() if format.startswith(starts))
    return ZONED if format[:2] == "ts" and format[4:] else next(found, f"Arrow's {format!r}")
