"""Getting a Polars Series to export its rows rightly, and no more than them."""

import re
import sys
from typing import Any

from cybytepool.arrow.capsules import Producer
from cybytepool.arrow.columns import ArrowColumn, ArrowTable

FEW_ROWS = 1 << 14


def is_one(column: Any) -> bool:
    return (polars := sys.modules.get("polars")) is not None and isinstance(column, polars.Series)


def refuse_objects(frame: Any) -> None:
    """It would export their addresses."""
    if (polars := sys.modules.get("polars")) is not None and isinstance(frame, polars.DataFrame):
        for name in (name for name, dtype in frame.schema.items() if dtype == polars.Object):
            raise TypeError(f"the column {name!r} has Python objects: cast it, or leave it out")


def type_of(series: Any) -> Any:
    """Its dtype, but with no categories: an Enum's are gone through each time that is asked for."""
    polars = sys.modules["polars"]
    if not (found := re.search(r"\[(list\[|array\[)?enum\b", repr(series.clear().alias("")))):
        return series.dtype
    enum = polars.Enum([])
    return {"list[": polars.List(enum), "array[": polars.Array(enum, 1)}.get(found[1], enum)


def may_export_too_much(series: Any) -> bool:
    """Any slice of categories takes the whole dictionary along, whose size is not cheap to know."""
    codes = series.to_physical()
    codes = codes.explode() if codes.dtype.is_nested() else codes
    return len(codes) < FEW_ROWS or bool((codes.max() or 0) > len(codes))


def contents_of(series: Any) -> ArrowColumn | list[Any]:
    polars, dtype = sys.modules["polars"], type_of(series)
    coded = polars.Enum | polars.Categorical
    if dtype == polars.Object:  # it would export their addresses
        return list(series)
    if isinstance(dtype, polars.Array):  # some versions export a slice of one wrongly
        series = series.arr.to_list()
    is_old = polars.__version__.startswith("1.")  # many of which cannot export a list of them
    if isinstance(getattr(dtype, "inner", None), coded) and (is_old or may_export_too_much(series)):
        series = series.cast(polars.List(polars.String))
    column = ArrowColumn(Producer(series))
    if isinstance(dtype, coded) and may_export_too_much(series):
        column = ArrowColumn(Producer(series.cast(polars.String)))
    elif isinstance(dtype, coded) or dtype.is_temporal():  # and these only in a frame
        source = Producer(series.to_frame("x"))
        column = ArrowColumn(source, ArrowTable(source, ["x"], "a Series"))
    column.enum = series if isinstance(dtype, polars.Enum) else None
    return column
