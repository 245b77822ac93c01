"""Arrow data as plain layouts.

pyarrow takes the capsules and names the buffers, and is asked to compute nothing: its casts
differ between versions, and copy. It is chosen over nanoarrow because more users have it, and
because it can also give a stream that is made as it is read.
"""

import functools
import importlib.util
from typing import Any

import numpy as np

from cybytepool.columns.layouts import Array, Coded, Lists, Offsets, Strings, Views

OFFSET_TYPES = {"string": "i4", "binary": "i4", "large_string": "i8", "large_binary": "i8"}
FIRST_WITH_STREAMS = 16  # the version of pyarrow that first took any capsule
REQUIREMENT = f"pyarrow {FIRST_WITH_STREAMS} or later, as in the extra cybytepool[arrow]"


class WrongTypeError(TypeError):
    """The message says what an array holds instead."""


@functools.cache
def pyarrow() -> Any:
    """The module, or None if there is none that can take a capsule."""
    if importlib.util.find_spec("pyarrow") is None:
        return None
    import pyarrow as pa

    return pa if int(pa.__version__.split(".")[0]) >= FIRST_WITH_STREAMS else None


def has_capsules(column: object) -> bool:
    kind = type(column)
    return hasattr(kind, "__arrow_c_array__") or hasattr(kind, "__arrow_c_stream__")


def chunks_of(column: Any) -> list[Any] | None:
    """A column's chunks, none of them empty; or None if pyarrow cannot take it."""
    if (pa := pyarrow()) is None:
        return None
    try:
        if isinstance(column, pa.Array):
            chunks = [column]
        elif isinstance(column, pa.ChunkedArray):
            chunks = column.chunks
        elif hasattr(column, "__arrow_c_array__"):
            chunks = [pa.array(column)]
        else:
            chunks = pa.chunked_array(column).chunks
    except pa.ArrowInvalid:  # a type that only its own library knows, such as Polars' Int128
        if not hasattr(column, "__iter__"):
            raise
        return None
    return [storage(chunk) for chunk in chunks if len(chunk)]


def storage(array: Any) -> Any:
    return storage(array.storage) if isinstance(array, pyarrow().ExtensionArray) else array


def items(array: Any, number: int, dtype: Any, extra: int = 0) -> Array:
    """The items that an array has in one of its buffers."""
    whole = np.frombuffer(array.buffers()[number], dtype, array.offset + len(array) + extra)
    return whole[array.offset :]


def bits(array: Any, number: int) -> Array:
    start, end = array.offset, array.offset + len(array)
    packed = np.frombuffer(array.buffers()[number], np.uint8)[start // 8 : (end + 7) // 8]
    return np.unpackbits(packed, bitorder="little")[start % 8 :][: len(array)].view(bool)


def encoding(array: Any) -> tuple[Array, Any] | None:
    """The codes and the entries of a dictionary, or of runs."""
    if isinstance(array, pyarrow().DictionaryArray):
        return numbers(array.indices), storage(array.dictionary)
    if isinstance(array, pyarrow().RunEndEncodedArray):
        ends = np.clip(numbers(array.run_ends) - np.int64(array.offset), 0, len(array))
        codes = np.repeat(np.arange(len(ends), dtype=np.int32), np.diff(ends, prepend=0))
        return codes, storage(array.values)
    return None


def missing(array: Any) -> Array | None:
    """Which items are null, or None if none is."""
    if pyarrow().types.is_null(array.type):
        return np.ones(len(array), bool) if len(array) else None
    nulls = ~bits(array, 0) if array.null_count else None
    if (coded := encoding(array)) and len(coded[1]) and (absent := missing(coded[1])) is not None:
        used = absent.take(coded[0].astype(np.intp), mode="clip")
        nulls = used if nulls is None else nulls | used
    return nulls if nulls is not None and nulls.any() else None


def is_list(array: Any) -> bool:
    return str(array.type).startswith(("list", "large_list", "fixed_size_list"))


def numbers(array: Any) -> Array:
    """An array of numbers or times. What is null has any value."""
    kind, types = array.type, pyarrow().types
    if coded := encoding(array):
        codes, entries = coded
        if codes.min() < 0 or codes.max() >= len(entries):
            raise ValueError(f"a code is outside its dictionary of {len(entries)} entries")
        return numbers(entries)[codes]
    if types.is_boolean(kind):
        return bits(array, 1)
    if types.is_date32(kind):
        return items(array, 1, "i4").astype("M8[D]")
    if types.is_date64(kind):
        return items(array, 1, "M8[ms]")
    if types.is_timestamp(kind) or types.is_duration(kind):
        return items(array, 1, f"{'M' if types.is_timestamp(kind) else 'm'}8[{kind.unit}]")
    if types.is_integer(kind) or types.is_floating(kind):
        letter = "f" if types.is_floating(kind) else "i" if types.is_signed_integer(kind) else "u"
        return items(array, 1, f"{letter}{kind.bit_width // 8}")
    raise WrongTypeError("lists: flatten them first" if is_list(array) else f"Arrow's {kind}")


def as_bytes(buffer: Any) -> Array:
    return np.frombuffer(b"" if buffer is None else buffer, np.uint8)


def strings(array: Any, dictionaries: dict[object, Strings]) -> Strings:
    """An array of strings with no nulls. Chunks that share a dictionary get the same entries."""
    name = str(array.type)
    if len(array) == 0:
        return Offsets(np.zeros(1, np.int64), as_bytes(None), True)
    if name in OFFSET_TYPES:
        offsets = items(array, 1, OFFSET_TYPES[name], extra=1)
        return Offsets(offsets, as_bytes(array.buffers()[2]), "string" in name)
    if name in ("string_view", "binary_view"):
        buffers = [as_bytes(buffer) for buffer in array.buffers()[2:]]
        return Views(items(array, 1, "V16"), buffers, "string" in name)
    if pyarrow().types.is_fixed_size_binary(array.type):
        width = array.type.byte_width
        return items(array, 1, f"V{width}") if width else np.full(len(array), b"", object)
    if not (coded := encoding(array)):
        raise WrongTypeError("lists: flatten them first" if is_list(array) else f"Arrow's {name}")
    codes, entries = coded
    if encoding(entries) or entries.null_count:  # rare: take just those that are used
        used, codes = np.unique(codes, return_inverse=True)
        return Coded(codes, np.array([entries[code].as_py() for code in used.tolist()], object))
    key = (
        entries.offset,
        len(entries),
        *(None if buffer is None else buffer.address for buffer in entries.buffers()),
    )
    if key not in dictionaries:
        dictionaries[key] = strings(entries, dictionaries)
    return Coded(codes, dictionaries[key])


def lists(array: Any, dictionaries: dict[object, Strings]) -> Lists:
    """The leading lists of strings that have no null among them, and are not null."""
    name = str(array.type)
    if (nulls := missing(array)) is not None:
        array = array[: nulls.argmax()]
    if len(array) == 0:
        bounds, flat = np.zeros(1, np.int64), array
    elif name.startswith("fixed_size_list"):
        bounds = np.arange(len(array) + 1, dtype=np.int64) * array.type.list_size
        flat = array.flatten()
    elif name.startswith(("list_view", "large_list_view")):  # they may lie in any order
        bounds, flat = np.concatenate([[0], np.cumsum(numbers(array.sizes))]), array.flatten()
    else:
        bounds = items(array, 1, "i8" if name.startswith("large") else "i4", extra=1)
        flat = array.values[int(bounds[0]) : int(bounds[-1])]
        bounds = bounds - bounds[0] if bounds[0] else bounds
    if (nulls := missing(flat := storage(flat))) is not None:
        bounds = bounds[: np.searchsorted(bounds, nulls.argmax(), "right")]
        flat = flat[: int(bounds[-1])]
    return Lists(bounds, strings(flat, dictionaries))
