"""Lines of delimited text to rows of cells, by the csv module."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice, tee
from typing import Any

from labelcost import limits
from labelcost.errors import InputError
from labelcost.io.grid import EMPTY_CELL, Row
from labelcost.io.table import check_column_count

# Quotes within a quoted cell are doubled, or follow a backslash.
_QUOTING: tuple[dict[str, Any], ...] = ({}, {"escapechar": "\\"})


def records(lines: Iterator[tuple[int, str]], separator: str, name: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))  # It is process-wide, so never lowered.
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": separator != " "}
    while first := next(lines, None):
        number, line = first
        if len(line) > limits.MAX_COLUMNS:
            check_column_count(re.sub('"[^"]*+"', "", line).count(separator) + 1, f"{name}, line {number}")
        cells = None
        for quoting in _QUOTING[: ('"' in line) + ('\\"' in line)]:
            lines, ahead = tee(lines)
            texts = (text + "\n" for _, text in chain([first], islice(ahead, limits.MAX_CELL_LINES)))
            try:
                cells = next(csv.reader(texts, strict=True, **dialect, **quoting))
            except csv.Error:
                continue
            lines = ahead
            break
        # Many programs write tab-separated text with no quoting at all.
        if cells is None and '"' in line and separator != "\t":
            cells = next(csv.reader([line + "\n"], **dialect))
            if cells[-1].endswith("\n"):
                raise InputError(
                    f'{name}, line {number}: a quote (") is opened and never closed. Close it, or write it twice '
                    'inside a quoted cell: "a ""quoted"" word".'
                )
        yield number, EMPTY_CELL if line == '""' else list(map(str.strip, cells or line.split(separator)))
