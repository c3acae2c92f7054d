"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

_FORMULA = re.compile(r"\s*[-+=@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")


def csv_bytes(rows: Iterable[Iterable[Any]], separator: str = ",") -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode(errors="replace")


def _inert(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(cell, str):
        return cell
    # Before Python 3.13 the csv module leaves a lone carriage return unquoted, and it would start a new row.
    cell = re.sub(r"\r(?!\n)", "\n", cell) if "\r" in cell else cell
    return "'" + cell if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
