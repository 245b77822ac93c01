"""What a container holds, as chunks in plain layouts. None means that it must be iterated."""

import sys
from collections.abc import Collection, Iterator, KeysView, Mapping, MappingView, Sequence, Set
from typing import Any

import numpy as np

from cybytepool.columns import arrow
from cybytepool.columns.layouts import Array, Coded, Lists, MissingError, Strings

FEW_ROWS = 1024


def is_missing(item: object) -> bool:
    """Whether this is how Python, NumPy or pandas leaves a value out."""
    return item is None or type(item).__name__ in ("MaskedConstant", "NAType")


def unwrap(item: Any) -> Any:
    """The value in an Arrow scalar, or in a NumPy array of no dimensions."""
    if type(item) is np.ndarray and item.ndim == 0:
        return item[()]
    return item.as_py() if hasattr(type(item), "as_py") else item


def check_is_column(column: Any, name: str, *, ordered: bool = False) -> None:
    """Refuse what cannot be iterated, or would give its characters or columns and not items."""
    kind = type(column)
    if hasattr(kind, "__dask_graph__"):
        raise TypeError(f"{name} is a Dask collection: pass its partitions, or compute() it")
    if isinstance(column, str) or hasattr(kind, "columns"):
        raise TypeError(f"{name} must be a column or an iterable, not one {kind.__name__}")
    is_unordered = isinstance(column, Mapping | Set) and not isinstance(column, KeysView)
    is_iterable = hasattr(kind, "__iter__") or hasattr(kind, "__getitem__")
    if (ordered and is_unordered) or not (is_iterable or has_layout(column)):
        raise TypeError(f"{name} must be in a list or array, not {column!r:.40}")


def has_layout(column: Any) -> bool:
    return hasattr(column, "__array__") or arrow.has_capsules(column)


def is_repeatable(items: Any) -> bool:
    """Whether reading it is sure not to use it up. Wrappers such as tqdm look like collections."""
    return isinstance(items, Sequence | Set | MappingView) or has_layout(items)


def _from_pandas(column: Any) -> Any:
    """The array inside a pandas container: Arrow's, NumPy's or one of pandas' own."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(column, pandas.Series | pandas.Index):
        column = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
    if pandas and isinstance(column, pandas.arrays.ArrowExtensionArray):
        return column.__arrow_array__()
    return column


def _arrow_chunks(column: Any) -> list[Any] | None:
    if not arrow.has_capsules(column):
        return None
    if (polars := sys.modules.get("polars")) and isinstance(column, polars.Series):
        if column.dtype == polars.Object:  # it would export their addresses
            return None
        is_list = column.dtype == polars.List
        item_type = column.dtype.inner if is_list else column.dtype
        if len(column) < FEW_ROWS and item_type in (polars.Enum, polars.Categorical):
            # It would export the whole dictionary.
            column = column.cast(polars.List(polars.String) if is_list else polars.String)
    chunks = arrow.chunks_of(column)
    if chunks is None and not hasattr(column, "__iter__"):
        raise ImportError(f"reading a {type(column).__name__} needs {arrow.REQUIREMENT}")
    return chunks


def _check_present(chunks: list[Any]) -> None:
    start = 0
    for chunk in chunks:
        _check_mask(arrow.missing(chunk), start)
        start += len(chunk)


def _check_mask(mask: Any, start: int = 0) -> None:
    if mask is not None and mask.any():
        raise MissingError(start + int(mask.argmax()))


def _plain(column: Any, name: str) -> Array:
    array = np.asanyarray(column)
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not {array.ndim}")
    _check_mask(getattr(array, "mask", None))
    return np.asarray(array)


def number_chunks(column: Any, name: str) -> list[Array] | None:
    column = _from_pandas(column)
    if (chunks := _arrow_chunks(column)) is not None:
        _check_present(chunks)
        try:
            return [arrow.numbers(chunk) for chunk in chunks]
        except arrow.WrongTypeError as error:
            raise TypeError(f"{name} must be numbers, not {error}") from None
    if arrow.has_capsules(column) or not hasattr(column, "__array__"):
        return None  # without pyarrow, __array__ would turn a null into NaN
    if hasattr(column, "tz") and column.tz is not None:  # pandas' times in a zone, as UTC
        column = column.tz_convert(None)
    elif hasattr(column, "isna") and column.dtype.kind not in "mM":
        _check_mask(np.asarray(column.isna()))
    array = _plain(column, name)
    return None if array.dtype.kind == "O" else [array]


def string_chunks(column: Any, name: str, *, check_text: bool = False) -> list[Strings] | None:
    column = _from_pandas(column)
    if (chunks := _arrow_chunks(column)) is not None:
        _check_present(chunks)
        dictionaries: dict[object, Strings] = {}
        try:
            if check_text:  # it will be given back as text, and others trust that to be UTF-8
                arrow.pyarrow().chunked_array(chunks or [[]]).validate(full=True)
            return [arrow.strings(chunk, dictionaries) for chunk in chunks]
        except arrow.WrongTypeError as error:
            raise TypeError(f"{name} must be strings or binary, not {error}") from None
        except arrow.pyarrow().ArrowInvalid as error:
            raise ValueError(f"{name} is not valid: {error}") from None
    if hasattr(column, "categories") and hasattr(column, "codes"):
        return [_categorical(column.codes, column.categories, name)]
    if isinstance(column, np.ndarray) or hasattr(column, "isna"):
        return [_plain(column, name)]
    return None


def _categorical(codes: Array, categories: Any, name: str) -> Coded:
    _check_mask(codes < 0)
    if len(categories) > len(codes) or categories.dtype == object:  # they may be of any type
        used, codes = np.unique(codes, return_inverse=True)
        categories = categories[used]
    entries = string_chunks(categories, name)
    is_simple = entries and len(entries) == 1 and not isinstance(entries[0], Coded)
    return Coded(codes, entries[0] if entries and is_simple else np.asarray(categories, object))


def document_chunks(column: Any) -> Iterator[Any]:
    """Each chunk of documents: Lists of tokens, a layout of texts, or an iterable of either.

    It raises when it comes to a document that is missing, so that those before it are kept.
    """
    column = _from_pandas(column)
    if (chunks := _arrow_chunks(column)) is not None:
        dictionaries: dict[object, Strings] = {}
        for chunk in chunks:
            yield from _arrow_documents(chunk, dictionaries)
    elif hasattr(column, "categories") and hasattr(column, "codes") and not column.isna().any():
        is_text = column.categories.inferred_type == "string"
        yield _categorical(column.codes, column.categories, "documents") if is_text else column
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


def _arrow_documents(chunk: Any, dictionaries: dict[object, Strings]) -> Iterator[Any]:
    if (coded := arrow.encoding(chunk)) and arrow.is_list(coded[1]):
        yield iter(chunk)
        return
    nulls = arrow.missing(chunk)
    count = len(chunk) if nulls is None else int(nulls.argmax())
    try:
        if arrow.is_list(chunk):
            documents: Lists | Strings = (lists := arrow.lists(chunk, dictionaries))
            count = len(lists.bounds) - 1
        else:
            documents = arrow.strings(chunk[:count], dictionaries)
    except arrow.WrongTypeError:
        kind = f"Arrow's {chunk.type}"
        raise TypeError(f"documents must be strings or lists of them, not {kind}") from None
    yield documents
    if count < len(chunk):
        raise TypeError("the document, or one of its tokens, is missing")


def items_in(column: Any) -> list[Any]:
    """A column's items as objects, whatever they are."""
    if not hasattr(column, "__iter__") and (chunks := _arrow_chunks(column)) is not None:
        column = [item for chunk in chunks for item in chunk]
    return [item for item in column]  # unlike list(), this lets other threads and Ctrl-C in


def columns_in(table: Any, names: list[str]) -> list[Any]:
    """These columns of a dict, a data frame, an Arrow table or a structured array."""
    if hasattr(type(table), "__dask_graph__"):
        raise TypeError("values is a Dask collection: pass its partitions, or compute() it")
    if hasattr(type(table), "collect"):
        raise TypeError(f"values is a {type(table).__name__}: collect() it first")
    if isinstance(table, Mapping):
        found = list(table)
    elif isinstance(table, np.ndarray) and table.dtype.names:
        found = list(table.dtype.names)
    elif hasattr(type(table), "column_names"):  # pyarrow's
        found = list(table.column_names)
    elif type(table).__name__.endswith("DataFrame"):
        found = list(table.columns)
    elif (chunks := _arrow_chunks(_from_pandas(table))) == []:
        return [[] for _ in names]
    elif chunks and arrow.pyarrow().types.is_struct(chunks[0].type):
        found = [field.name for field in chunks[0].type]
        table = dict(zip(found, arrow.pyarrow().chunked_array(chunks).flatten(), strict=True))
    else:
        raise TypeError(
            f"values must be a table with the columns {names}, such as a dict of columns or a "
            f"data frame, not {type(table).__name__}"
        )
    for name in names:
        if found.count(name) != 1:
            raise ValueError(f"values must have one column named {name!r}, and has {found!r:.200}")
    return [table[name] for name in names]


def fields_in(row: Any, names: list[str]) -> list[Any]:
    """These fields of a mapping, a named tuple, a pandas row or a NumPy record."""
    row = unwrap(row)
    row = row._asdict() if hasattr(row, "_asdict") else row
    found = row.keys() if hasattr(row, "keys") else getattr(getattr(row, "dtype", None), "names", 0)
    if not isinstance(found, Collection):
        raise TypeError(f"value must be a dict with the fields {names}, not {row!r:.40}")
    for name in names:
        if name not in found:
            raise ValueError(f"value has no field {name!r}")
    return [row[name] for name in names]
