"""Small helpers around a DuckDB connection."""

import duckdb

from tokenpace.analysis.failure_rule import failure_value
from tokenpace.analysis.rows import Row
from tokenpace.metrics import COLUMNS

Database = duckdb.DuckDBPyConnection


def rows(database: Database, query: str, **parameters: object) -> list[Row]:
    result = database.execute(query, parameters)
    names = [column[0] for column in result.description]
    return [dict(zip(names, values, strict=True)) for values in result.fetchall()]


def with_failures_sql(column: str) -> str:
    """The values of a figure's column, in which the provider's failures count as the slowest."""
    worst = failure_value(COLUMNS[column][1].name)
    return f"CASE WHEN fault = 'provider' THEN '{worst}'::DOUBLE ELSE {column} END"


def sql_text(text: str) -> str:
    """A string literal, for the few places where DuckDB takes no parameter."""
    return "'" + text.replace("'", "''") + "'"
