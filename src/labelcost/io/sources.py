"""Tables in files and frames, as chunks of text cells."""

import os
from collections.abc import Sequence
from typing import Any

from labelcost.errors import InputError
from labelcost.io.delimited import open_delimited
from labelcost.io.formats import file_format
from labelcost.io.frames import open_pandas, open_parquet, open_polars
from labelcost.io.json_lines import open_json_lines
from labelcost.io.options import ReadOptions
from labelcost.io.table import Table, numbered
from labelcost.io.xlsx import open_xlsx


def source_format(source: Any) -> str:
    """A file's format, or "pandas" or "polars"."""
    if isinstance(source, str | os.PathLike):
        return file_format(source)
    for kind in type(source).__mro__:
        library = kind.__module__.partition(".")[0]
        if library in ("pandas", "polars") and kind.__name__ in ("DataFrame", "LazyFrame"):
            return library
    raise InputError(f"expected a file's path or a pandas or polars DataFrame, not a {type(source).__name__}.")


def open_table(source: Any, options: ReadOptions, expected: Sequence[str] = (), *, only_those: bool = False) -> Table:
    """`expected` names columns that should exist, which helps to find the header, the separator and the sheet."""
    kind = source_format(source)
    if kind == "csv":
        return open_delimited(source, options, expected)
    if kind == "xlsx":
        return open_xlsx(source, options, expected)
    if kind == "jsonl":
        return open_json_lines(source, options, expected if only_those else ())
    if kind in ("arff", "libsvm"):
        raise InputError(
            f"{source} is in the {kind.upper()} format, but a table such as CSV or Parquet is needed here."
        )
    table = {"parquet": open_parquet, "pandas": open_pandas, "polars": open_polars}[kind](source)
    if not table.names:
        raise InputError(f"{table.name} has no columns.")
    if not options.header:
        table.names = numbered(len(table.names))
    return table
