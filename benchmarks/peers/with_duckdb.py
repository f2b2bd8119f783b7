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


def derive(group, windows, checked):
    select = f"select borrower, {state['totals']} from steps where {group}"
    queries = (f"{select} and {condition} and {period} group by borrower" for condition, period in windows)
    tables = (database.sql(query).to_arrow_table() for query in queries)
    state["results"] = [table.filter(pc.less(table["borrower"], checked)) for table in tables]


def results():
    return [np.column_stack([each.to_numpy() for each in table.columns]).astype(float) for table in state["results"]]
