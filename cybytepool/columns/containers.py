"""What a container holds, as chunks in plain layouts. None means that it must be iterated."""

import sys
from collections.abc import (
    Collection,
    Iterable,
    Iterator,
    KeysView,
    Mapping,
    MappingView,
    Sequence,
    Set,
)
from typing import Any

import numpy as np

from cybytepool.arrow import decoding
from cybytepool.arrow.capsules import Producer
from cybytepool.arrow.columns import ArrowColumn, ArrowTable, TableColumn, has_capsules, places_of
from cybytepool.columns import arrow_layouts, polars_series
from cybytepool.columns.layouts import Array, Coded, Lists, Piece, Unreadable
from cybytepool.runtime.arguments import shown


def unwrap(item: Any) -> Any:
    """The value in an Arrow scalar, or in a NumPy array of no dimensions."""
    if type(item) is np.ndarray and item.ndim == 0:
        return item[()]
    if not hasattr(type(item), "as_py"):
        return item
    if hasattr(getattr(item, "type", None), "storage_type") and item.is_valid:
        item = item.value  # as in a column, an extension's value is what it stores
    if type(item).__name__ == "Time64Scalar" and item.is_valid:  # or nanoseconds would be lost
        return np.timedelta64(item.value, item.type.unit)
    return item.as_py()


def check_is_column(column: Any, name: str, *, ordered: bool = False) -> None:
    """Refuse what cannot be iterated, or would give its characters or columns and not items."""
    kind = type(column)
    if isinstance(column, ArrowColumn):
        return
    if hasattr(kind, "__dask_graph__"):
        raise TypeError(f"{name} is a Dask collection: pass its partitions, or compute() it")
    if isinstance(column, str) or hasattr(kind, "columns"):
        raise TypeError(f"{name} must be a column or an iterable, not one {kind.__name__}")
    is_unordered = isinstance(column, Mapping | Set) and not isinstance(column, KeysView)
    is_iterable = hasattr(kind, "__iter__") or hasattr(kind, "__getitem__")
    if (ordered and is_unordered) or not (is_iterable or has_layout(column)):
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
            column = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
        if isinstance(column, pandas.arrays.ArrowExtensionArray):
            column = column.__arrow_array__()
    if not has_capsules(column):
        return column
    if polars_series.is_one(column):
        return polars_series.contents_of(column)
    return ArrowColumn(Producer(column))


def arrow_chunks(column: ArrowColumn, name: str) -> list[decoding.Items]:
    column.check(name)
    return column.chunks()


def _mask(mask: Any) -> Array | None:
    return np.asarray(mask) if mask is not None and mask.any() else None


def _plain(column: Any, name: str) -> Piece:
    array = np.asanyarray(column)
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not {array.ndim}")
    return Piece(np.asarray(array), _mask(getattr(array, "mask", None)))


def _pandas_numbers(column: Any, name: str) -> Piece:
    """Those that are present are converted alone, as beside a gap integers would become floats."""
    if getattr(column, "tz", None) is not None:
        column = column.tz_convert(None)  # to UTC
    missing = None if column.dtype.kind in "mM" else _mask(column.isna())
    plain_type = getattr(column.dtype, "numpy_dtype", None)  # or older versions give objects
    present = np.asarray(column if missing is None else column[~missing], plain_type)
    if missing is None:
        return _plain(present, name)
    items = np.zeros(len(missing), present.dtype)
    items[~missing] = present
    return Piece(items, missing)


def number_pieces(column: Any, name: str) -> list[Piece] | None:
    if isinstance(column, ArrowColumn):
        chunks = arrow_chunks(column, name)
        return [Piece(arrow_layouts.numbers(chunk), chunk.missing) for chunk in chunks]
    if hasattr(column, "isna"):
        return [_pandas_numbers(column, name)]
    return [_plain(column, name)] if hasattr(column, "__array__") else None


def string_pieces(column: Any, name: str) -> list[Piece] | None:
    if isinstance(column, ArrowColumn):
        dictionaries: arrow_layouts.Dictionaries = {}
        chunks = arrow_chunks(column, name)
        return [Piece(arrow_layouts.strings(it, dictionaries), it.missing) for it in chunks]
    if hasattr(column, "categories") and hasattr(column, "codes"):
        return [_categorical(column.codes, column.categories, name)]
    if isinstance(column, np.ndarray) or hasattr(column, "isna"):
        return [_plain(column, name)]
    return None


def _categorical(codes: Array, categories: Any, name: str) -> Piece:
    if (missing := _mask(codes < 0)) is not None:
        if missing.all():
            return Piece(np.full(len(codes), None), missing)
        codes = np.where(missing, codes.max(), codes)
    if len(categories) > len(codes) or categories.dtype == object:  # they may be of any type
        used, codes = np.unique(codes, return_inverse=True)
        categories = categories[used]
    pieces = string_pieces(contents_of(categories), name) or []
    entries = pieces[0].items if len(pieces) == 1 else np.asarray(categories, object)
    return Piece(Coded(codes, entries), missing)


def objects_in(pieces: list[Piece]) -> Iterator[Any]:
    """The items of arrays of numbers, one by one."""
    for items, missing in pieces:
        yield from items if missing is None else np.where(missing, None, items.astype(object))


def document_chunks(column: Any) -> Iterator[Any]:
    """Each chunk of documents: Lists of tokens, a layout of texts, or an iterable of either.

    It raises when it comes to a document that is missing, so that those before it are kept.
    """
    if isinstance(column, ArrowColumn):
        dictionaries: arrow_layouts.Dictionaries = {}
        for chunk in arrow_chunks(column, "documents"):
            yield from _arrow_documents(chunk, dictionaries)
    elif hasattr(column, "categories") and hasattr(column, "codes") and not column.isna().any():
        is_text = column.categories.inferred_type == "string"
        yield _categorical(column.codes, column.categories, "documents")[0] if is_text else column
    elif type(column) in (np.ndarray, np.memmap) and column.ndim == 2 and column.shape[1] > 1:
        bounds = np.arange(len(column) + 1, dtype=np.int64) * column.shape[1]
        yield Lists(bounds, column.ravel()) if column.dtype.kind == "S" else column
    elif getattr(column, "ndim", 1) == 2 and column.shape[1] == 1:
        raise ValueError(
            "documents has two dimensions and one column, so each text would be one token: "
            "pass documents[:, 0], or for single tokens a list of lists"
        )
    else:
        yield column


def _arrow_documents(
    chunk: decoding.Items, dictionaries: arrow_layouts.Dictionaries
) -> Iterator[Any]:
    documents, bounds = chunk.before_a_gap(), None
    if documents.size and documents.array.type.is_list:
        bounds, tokens = decoding.lists(documents)
        documents = tokens.before_a_gap()
        bounds = bounds[: bounds.searchsorted(documents.size, "right")]
    strings = arrow_layouts.strings(documents, dictionaries)
    if isinstance(strings, Unreadable):
        raise TypeError(f"documents must be strings or lists of them, not {strings.holds}")
    yield strings if bounds is None else Lists(bounds, strings)
    if (documents.size if bounds is None else len(bounds) - 1) < chunk.size:
        raise TypeError("the document, or one of its tokens, is missing")


def columns_in(table: Any, names: list[str], name: str) -> list[Any] | None:
    """These columns of a dict, a data frame, an Arrow table or a structured array. None if it is
    made of rows.
    """
    if hasattr(type(table), "__dask_graph__"):
        raise TypeError(f"{name} is a Dask collection: pass its partitions, or compute() it")
    if hasattr(type(table), "collect"):
        raise TypeError(f"{name} is a {type(table).__name__}: collect() it first")
    if polars_series.is_one(table) and hasattr(table.dtype, "fields"):
        table = table.struct.unnest()
    if isinstance(table, Mapping):
        found = list(table)
    elif isinstance(table, np.ndarray) and table.dtype.names:
        found = list(table.dtype.names)
    elif hasattr(type(table), "column_names"):  # pyarrow's
        found = list(table.column_names)
    elif any(base.__name__.endswith("DataFrame") for base in type(table).__mro__):
        found = list(table.columns)
    elif type(whole := contents_of(table)) is ArrowColumn:
        rows = ArrowTable(whole.source, names, name)
        return [TableColumn(rows, number) for number in range(len(names))]
    elif isinstance(table, Iterable) and getattr(table, "dtype", object) in (object, np.dtype("O")):
        return None
    else:
        raise TypeError(
            f"{name} must be a list of rows, or a table with the columns {names} such as a dict of "
            f"columns or a data frame, not {type(table).__name__}"
        )
    places_of(names, found, name)
    return [table[each] for each in names]


def fields_in(row: Any, names: list[str], subject: str) -> tuple[Any, ...]:
    """These fields of a tuple, a mapping, a named tuple, a pandas row or a NumPy record."""
    row = unwrap(row)
    row = row._asdict() if hasattr(row, "_asdict") else row
    found = row.keys() if hasattr(row, "keys") else getattr(getattr(row, "dtype", None), "names", 0)
    if isinstance(found, Collection):
        found = set(found) if isinstance(found, tuple) else found
        for name in names:
            if name not in found:
                raise ValueError(f"{subject} has no field {name!r}")
        return tuple(row[name] for name in names)
    if not isinstance(row, tuple):
        raise TypeError(f"{subject} must be a tuple or a dict of {names}, not {shown(row, True)}")
    if len(row) != len(names):
        raise ValueError(f"{subject} has the length {len(row)}, but the fields are {names}")
    return tuple(row)
