"""Finding named fields: the columns of a table, or the items of a row."""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from cybytepool.arrow import polars_series
from cybytepool.arrow.arrays import STRUCT, ArrowType
from cybytepool.arrow.capsules import Producer
from cybytepool.arrow.columns import ArrowColumn, ArrowTable, has_capsules, places_of
from cybytepool.columns.containers import contents_of
from cybytepool.columns.objects import unwrap
from cybytepool.runtime.arguments import shown

HINT = "as pyarrow.table(), pyarrow.dataset.dataset() and duckdb.sql() make"
SLOWLY = {"batch_readahead": 1, "fragment_readahead": 1, "use_threads": False}


def _readable(table: Any, name: str, names: list[str] | None = None) -> Any:
    """pyarrow's files and datasets have no capsules. A pandas index that has a name is a column."""
    kind = type(table)
    if hasattr(kind, "__dask_graph__"):
        raise TypeError(f"{name} is a Dask collection: pass its partitions, or compute() it")
    if hasattr(kind, "collect") and not has_capsules(table):
        raise TypeError(f"{name} is a {kind.__name__}: collect() it first")
    if hasattr(kind, "itertuples"):
        named = [each for each in table.index.names if each is not None and each not in table]
        return table.reset_index(named) if named else table
    is_file = kind.__name__ == "ParquetFile" and hasattr(table, "schema_arrow")
    if not (is_file or hasattr(kind, "get_fragments")):
        return table.to_reader() if hasattr(kind, "projected_schema") else table
    pa, whole = sys.modules["pyarrow"], table.schema_arrow if is_file else table.schema
    names = list(dict.fromkeys(names or whole.names))
    schema = pa.schema([whole[place] for place in places_of(names, whole.names, name)])
    batches = table.iter_batches(columns=names) if is_file else _batches_of(table, names)
    return pa.RecordBatchReader.from_batches(schema, batches)


def _batches_of(dataset: Any, names: list[str]) -> Iterator[Any]:
    """A row group at a time, as a scanner would read far ahead of us."""
    try:
        files = dataset.get_fragments()
    except ValueError:  # it has a filter, which only a scanner can apply
        yield from dataset.to_batches(names, **SLOWLY)
        return
    for file in files:
        for part in file.split_by_row_group() if hasattr(file, "row_groups") else [file]:
            yield from part.to_batches(dataset.schema, names)


def stream_by(table: Any, by: Any) -> tuple[Any, Any, ArrowTable]:
    """The types of the key and of the value, and the table with the key's columns first."""
    table = _readable(table, "table")
    if hasattr(type(table), "itertuples"):  # whose own stream has any index as a column
        import pyarrow

        table = pyarrow.Table.from_pandas(table, preserve_index=False)
    polars_series.refuse_objects(table)
    if not has_capsules(table) or (source := Producer(table)).type.format != STRUCT:
        raise TypeError(f"table must be a table with an Arrow stream, {HINT}: {shown(table, True)}")
    names = [by] if isinstance(by, str) else by
    if not isinstance(names, list | tuple) or not all(isinstance(each, str) for each in names):
        raise TypeError(f"by must be a name or a list of names, not {shown(by, True)}")
    fields = source.type.children
    key = [fields[place] for place in places_of(list(names), [it.name for it in fields], "table")]
    others = [each for each in fields if each.name not in names]
    rows = ArrowTable(source, [each.name for each in key + others], "table")
    source.is_used_up_by_reading = True  # so that it is taken a batch at a time
    return key[0] if isinstance(by, str) else ArrowType(STRUCT, tuple(key)), source.type, rows


def columns_in(table: Any, names: list[str], name: str) -> list[Any] | None:
    """These columns of a dict, a data frame, an Arrow table or a structured array. None if it is
    made of rows.
    """
    if isinstance(table, ArrowTable):
        return [ArrowColumn(table.source, table, number) for number in range(len(names))]
    table = _readable(table, name, names)
    kind = type(table)
    if kind.__name__ == "MultiIndex" and table.nlevels == len(names):
        return [table.get_level_values(level) for level in range(len(names))]
    if polars_series.is_one(table) and hasattr(table.dtype, "fields"):
        return columns_in(table.struct.unnest(), names, name)
    if isinstance(table, Mapping):
        found = list(table)
    elif isinstance(table, np.ndarray) and table.dtype.names:
        found = list(table.dtype.names)
    elif hasattr(kind, "dtypes") and any(it.__name__.endswith("DataFrame") for it in kind.__mro__):
        found = list(table.columns)  # so that its other columns need not be made Arrow's
    elif type(whole := contents_of(table)) is ArrowColumn:
        return columns_in(ArrowTable(whole.source, names, name), names, name)
    elif isinstance(table, Iterable) and getattr(table, "dtype", object) in (object, np.dtype("O")):
        return None
    else:
        raise TypeError(
            f"{name} must be a list of rows, or a table with the columns {names} such as a dict of "
            f"columns or a data frame, not {kind.__name__}"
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
