"""Grouping by the columns named "key...", in engines that are given the whole table at once.

Each loads the table untimed, and offers one or more ways to group it. The fastest counts.
"""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from cybytepool import get_num_threads


class Way(NamedTuple):
    run: Callable[[], Any]
    to_arrow: Callable[[Any], Any] = lambda result: result  # not timed


def query_for(table: Any, aggregate: str) -> str:
    names = [f'"{name}"' for name in table.column_names]
    keys = [name for name in names if name.startswith('"key')]
    lists = [f"{aggregate}({name}) as {name}" for name in names if name not in keys]
    return f"select {', '.join(keys + lists)} from rows group by {', '.join(keys)}"


def with_polars(table: Any) -> list[Way]:
    import polars as pl

    query = pl.from_arrow(table).lazy().group_by(pl.col("^key.*$")).agg(pl.all())
    return [
        Way(partial(query.collect, engine=engine), pl.DataFrame.to_arrow)
        for engine in ("in-memory", "streaming")
    ]


def with_duckdb(table: Any) -> list[Way]:
    import duckdb

    database = duckdb.connect(config={"threads": get_num_threads()})
    database.execute("SET enable_progress_bar = false")
    database.from_arrow(table).create("rows")
    return [Way(lambda: database.sql(query_for(table, "list")).to_arrow_table())]


def with_clickhouse(table: Any) -> list[Way]:
    """The timed query discards its result, so it is run again to be checked.

    Its partitioning aggregator needs two threads, and is often the faster even if they must share
    a core. So it is limited in cores, and may have a second thread.
    """
    cores = get_num_threads()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])  # before it starts threads
    from chdb.session import Session

    database = Session()
    columns = ", ".join(f'assumeNotNull("{name}") as "{name}"' for name in table.column_names)
    database.query(f"create table rows engine = Memory as select {columns} from Python(table)")

    def on_threads(count: int) -> Way:
        query = f"{query_for(table, 'groupArray')} settings max_threads = {count}"
        return Way(
            lambda: database.query(query, "Null"), lambda _: database.query(query, "ArrowTable")
        )

    return [on_threads(count) for count in {cores, max(cores, 2)}]


def with_datafusion(table: Any) -> list[Way]:
    import pyarrow as pa
    from datafusion import SessionConfig, SessionContext

    def in_batches_of(size: int) -> Way:
        count, batches = get_num_threads(), table.to_batches(size)
        parts = [batches[part::count] for part in range(min(count, len(batches)))]
        context = SessionContext(
            SessionConfig().with_target_partitions(count).with_batch_size(size)
        )
        context.register_record_batches("rows", parts)
        query = query_for(table, "array_agg")
        return Way(lambda: context.sql(query).collect(), pa.Table.from_batches)

    return [in_batches_of(8192), in_batches_of(65_536)]


# For each: what it needs installed, and how to get its ways.
ENGINES: dict[str, tuple[str, Callable[[Any], list[Way]]]] = {
    "Polars": ("polars", with_polars),
    "DuckDB": ("duckdb", with_duckdb),
    "ClickHouse": ("chdb", with_clickhouse),
    "DataFusion": ("datafusion", with_datafusion),
}
