"""Lines of delimited text to rows of cells, by the csv module."""

import re
from collections.abc import Iterator
from importlib.util import find_spec, module_from_spec
from itertools import chain, islice, tee
from typing import Any

from labelcost import limits
from labelcost.errors import InputError
from labelcost.io.grid import EMPTY_CELL, Row
from labelcost.io.table import check_column_count

_STRAY = "A quote that would swallow whole rows is read as plain text."


def _own_csv() -> Any:
    """A second instance of the module behind `csv`, so that the caller's limit on a cell's size stays as it is."""
    spec: Any = find_spec("_csv")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(limits.MAX_LINE_BYTES)
    return module


csv = _own_csv()


def records(lines: Iterator[tuple[int, str]], separator: str, name: str, notes: list[str]) -> Iterator[Row]:
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": separator != " "}
    width = 0
    while first := next(lines, None):
        number, line = first
        if len(line) > limits.MAX_COLUMNS:
            check_column_count(re.sub('"[^"]*+"', "", line).count(separator) + 1, f"{name}, line {number}")
        cells, taken = None, [first]
        for quoting in _quotings(line):
            lines, ahead = tee(lines)
            texts = (text + "\n" for _, text in chain([first], islice(ahead, limits.MAX_CELL_LINES)))
            reader = csv.reader(texts, strict=True, **dialect, **quoting)
            try:
                cells = next(reader)
            except csv.Error:
                continue
            taken += islice(lines, reader.line_num - 1)
            break
        if len(taken) > 1 and len(cells or ()) <= width and _are_rows([text for _, text in taken], separator, width):
            if not any(note.startswith(_STRAY) for note in notes):
                notes.append(f"{_STRAY} The first is in line {number}.")
            yield from ((place, list(map(str.strip, text.split(separator)))) for place, text in taken)
            continue
        # Many programs write tab-separated text with no quoting at all.
        if cells is None and '"' in line and separator != "\t":
            cells = next(csv.reader([line + "\n"], **dialect))
            if cells[-1].endswith("\n"):
                raise InputError(
                    f'{name}, line {number}: a quote (") is opened and never closed. Close it, or write it twice '
                    'inside a quoted cell: "a ""quoted"" word".'
                )
        cells = cells or line.split(separator)
        width = len(cells) if line else width
        yield number, EMPTY_CELL if line == '""' else list(map(str.strip, cells))


def _quotings(line: str) -> list[dict[str, Any]]:
    """The settings worth trying. Quotes within a quoted cell are doubled, or follow a backslash."""
    if '"' not in line:
        return []
    return [{}, {"escapechar": "\\"}] if '\\"' in line else [{}]


def _are_rows(lines: list[str], separator: str, width: int) -> bool:
    """Whether the lines between two lone quotes are each a whole row. A comma before a space is only punctuation."""
    is_prose = separator != "\t" and (width < 3 or any(separator + " " in line for line in lines))
    are_whole = all(line.count(separator) == width - 1 for line in lines if line)
    return width > 1 and are_whole and not is_prose and sum(line.count('"') for line in lines) == 2
