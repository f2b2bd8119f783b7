"""Derivation by DuckDB: a GROUP BY for each time condition and period, over a table in memory."""

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

database = duckdb.connect(config={"threads": 1, "preserve_insertion_order": False})
state = {}


def load(steps, indicators):
    database.register("given", pa.table({name: pa.array(each, from_pandas=True) for name, each in steps.items()}))
    database.execute("create table steps as from given")
    state["totals"] = ", ".join(
        f"sum({x}), avg({x}), min({x}), max({x}), stddev_pop({x}), count(nullif({x} > 0, false))" for x in indicators
    )


def derive(group, windows):
    select = f"select borrower, {state['totals']} from steps where {group}"
    state["results"] = [
        database.sql(f"{select} and {condition} and {period} group by borrower").to_arrow_table()
        for condition, period in windows
    ]


def results(borrowers):
    tables = [table.filter(pc.less(table["borrower"], borrowers)) for table in state.pop("results")]
    return [np.column_stack([column.to_numpy() for column in table.columns]).astype(float) for table in tables]
