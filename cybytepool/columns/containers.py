"""What a container holds, as pieces. Nothing here depends on the type that is wanted."""

import sys
from collections.abc import Callable, Iterator, KeysView, Mapping, MappingView, Sequence, Set
from typing import Any

import numpy as np

from cybytepool.arrow import kinds, polars_series
from cybytepool.arrow.arrays import ORDERED
from cybytepool.arrow.capsules import Producer
from cybytepool.arrow.columns import ArrowColumn, OneChunk, has_capsules
from cybytepool.arrow.decoding import decode
from cybytepool.columns import arrow_pieces, chunk
from cybytepool.columns.objects import period_extension
from cybytepool.columns.pieces import Array, Piece, either
from cybytepool.runtime.arguments import is_buffer, shown


def check_is_column(column: Any, name: str, ordered: bool = False) -> None:
    """Refuse what cannot be iterated, or would give its characters or columns and not items."""
    kind = type(column)
    if isinstance(column, ArrowColumn):
        return
    if hasattr(kind, "__dask_graph__"):
        raise TypeError(f"{name} is a Dask collection: pass its partitions, or compute() it")
    if isinstance(column, str) or hasattr(kind, "columns"):
        raise TypeError(f"{name} must be a column or an iterable, not one {kind.__name__}")
    if has_layout(column):
        return
    is_unordered = isinstance(column, Mapping | Set) and not isinstance(column, KeysView)
    if (ordered and is_unordered) or not (
        hasattr(kind, "__iter__") or hasattr(kind, "__getitem__")
    ):
        raise TypeError(f"{name} must be in a list or array, not {shown(column, True)}")


def has_layout(column: Any) -> bool:
    return hasattr(column, "__array__") or has_capsules(column)


def is_repeatable(items: Any) -> bool:
    """Whether reading it is sure not to use it up. Wrappers such as tqdm look like collections."""
    return isinstance(items, Sequence | Set | MappingView) or has_layout(items)


def contents_of(column: Any) -> Any:
    """The array inside a pandas container, and an ArrowColumn for what has capsules."""
    if pandas := sys.modules.get("pandas"):
        if isinstance(column, pandas.Series | pandas.Index):
            column = list(column) if isinstance(column, pandas.MultiIndex) else column.array
        if isinstance(column, pandas.arrays.ArrowExtensionArray):
            column = column.__arrow_array__()
    if not has_capsules(column):
        return column
    if polars_series.is_one(column):
        return polars_series.contents_of(column)
    return ArrowColumn(Producer(column))


def opened(column: Any, name: str, ordered: bool) -> Any:
    """A list or an iterator of objects, or else something that has a len() and pieces."""
    check_is_column(column, name, ordered)
    column = contents_of(column)
    if isinstance(column, ArrowColumn) or hasattr(column, "isna"):
        return column
    if type(column) in (list, tuple):
        return list(column)
    if type(column) is range and max(map(abs, (column.start, column.stop, column.step))) < 2**62:
        return column
    if not (hasattr(column, "__array__") or is_buffer(column)):
        return iter(column)
    array = np.asanyarray(column if hasattr(column, "__array__") else memoryview(column))
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not {array.ndim}")
    return array


def pieces_of(column: Any) -> list[Piece]:
    """Of what `opened` gave. Objects are one piece."""
    if isinstance(column, ArrowColumn):
        dictionaries: arrow_pieces.Dictionaries = {}
        extension = column.type.extension
        return [arrow_pieces.piece_of(each, dictionaries, extension) for each in column.chunks]
    if type(column) is range:
        return [piece_of_array(np.arange(len(column), dtype="i8") * column.step + column.start)]
    if isinstance(column, np.ndarray):
        return [piece_of_array(column)]
    return [_categorical(column) if hasattr(column, "categories") else _pandas(column)]


def piece_of_array(column: Array) -> Piece:
    dtype, size = column.dtype, len(column)
    if dtype.kind == "O" or hasattr(dtype, "na_object"):
        return Piece(kinds.OBJECTS, size, column.tolist())
    kind = kinds.OF_NUMPY.get(dtype.kind, dtype.name)
    if dtype.kind == "V" and dtype.hasobject:
        return Piece("records", size)
    array = np.asarray(column, dtype if dtype.isnative else dtype.newbyteorder("="))
    gaps = np.isnat(array) if dtype.kind in "mM" else None
    items = chunk.of_array(array) if kind in (kinds.TEXT, kinds.BINARY) else array
    return Piece(kind, size, items, either(getattr(column, "mask", None), gaps))


def _pandas(column: Any) -> Piece:
    dtype, size = column.dtype, len(column)
    if dtype.kind == "M":
        zone = getattr(column, "tz", None)
        in_utc = piece_of_array(np.asarray(column if zone is None else column.tz_convert(None)))
        return in_utc._replace(kind=kinds.NAIVE if zone is None else kinds.ZONED)
    if dtype.type is str:
        texts = chunk.of_array(column.to_numpy(object, na_value=""))
        return Piece(kinds.TEXT, size, texts, either(column.isna()))
    if extension := period_extension(dtype.type, column):
        return Piece(kinds.INTEGERS, size, column.asi8, either(column.isna()), extension)
    plain_type = getattr(dtype, "numpy_dtype", None)  # or older versions give objects
    has_mask = dtype.kind in "biu" or (dtype.kind == "f" and not isinstance(dtype.na_value, float))
    if not has_mask or (missing := either(column.isna())) is None:
        return piece_of_array(np.asarray(column, plain_type))
    filled = np.asarray(column.fillna(dtype.type(0)), plain_type)  # or it would turn to floats
    return piece_of_array(filled)._replace(missing=missing)


def _categorical(column: Any) -> Piece:
    codes, categories = column.codes, column.categories
    if (missing := either(codes < 0)) is not None:
        if missing.all():
            return Piece(kinds.NULLS, len(codes))
        codes = np.where(missing, codes.max(), codes)
    if len(categories) > len(codes):
        used, codes = np.unique(codes, return_inverse=True)
        categories = categories[used]
    if categories.dtype == object and categories.inferred_type == "string":
        found = [Piece(kinds.TEXT, len(categories), chunk.of_array(categories.to_numpy()))]
    else:
        if isinstance(entries := contents_of(categories), ArrowColumn):
            entries.check("categories")
            entries.read()
        found = pieces_of(entries)
    if len(found) == 1 and isinstance(found[0].items, chunk.Chunk):
        return Piece(found[0].kind, len(codes), chunk.coded(codes, found[0].items), missing)
    if len(found) != 1 or not isinstance(found[0].items, np.ndarray):
        return Piece(kinds.OBJECTS, len(codes), column.tolist())
    return found[0]._replace(size=len(codes), items=found[0].items.take(codes), missing=missing)


def orders_in(column: Any, is_long: Callable[[int], bool]) -> Iterator[Any]:
    """Each list of categories that an ordered column has. Of a long one, only those in use."""
    if getattr(column, "ordered", False):
        codes, categories = column.codes, column.categories
        yield categories[np.unique(codes[codes >= 0])] if is_long(len(categories)) else categories
    elif isinstance(column, ArrowColumn) and column.enum is not None:
        yield column.enum.dtype.categories
    elif isinstance(column, ArrowColumn) and column.type.flags & ORDERED:
        seen = set()
        for array, places, _ in column.chunks:
            if places is None:  # as all are null
                array, places = array.dictionary or array, np.zeros(0, int)
            key = array.offset, array.length, array.buffers[:3].tobytes()
            if is_long(array.length):
                yield OneChunk(column.type, decode(array, np.unique(places)))
            elif key not in seen:
                seen.add(key)
                yield OneChunk(column.type, decode(array))
