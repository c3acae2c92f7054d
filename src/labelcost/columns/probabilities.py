"""A table of any model's probabilities: a column a label, and perhaps some ids."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from labelcost.arrays import Array
from labelcost.columns.label_cells import read_label_names
from labelcost.columns.notation import Notation
from labelcost.columns.numbers import is_numeral
from labelcost.columns.roles import chosen_roles, is_id_name
from labelcost.errors import InputError, warn
from labelcost.io.cells import MISSING, texts
from labelcost.io.label_spec import check_label_count
from labelcost.io.options import ReadOptions
from labelcost.io.sources import open_table
from labelcost.io.table import Column


@dataclass(frozen=True, eq=False)
class ProbabilityChunk:
    label_names: list[str]
    probabilities: Array
    ids: dict[str, list[str]]
    row_numbers: Array


def read_probabilities(path: Any, options: ReadOptions | None = None) -> Iterator[ProbabilityChunk]:
    """A column is passed through as an id if its name or --role says so, or if it holds text and no numbers."""
    options = options or ReadOptions()
    table = open_table(path, options)
    chosen = chosen_roles(options.roles, table.names, table.name)
    notation = Notation(options, table.separator)
    roles: list[str] = []
    n_rows = 0
    for chunk in table.chunks:
        columns = [table.column(chunk, index) for index in range(len(table.names))]
        if not roles:
            roles = [chosen.get(index) or _role(column, index) for index, column in enumerate(columns)]
            names = _label_names(columns, roles, options, table.name)
        labels = [column for column, role in zip(columns, roles, strict=True) if role not in ("id", "ignore")]
        values = np.column_stack(notation.numbers(labels))
        if (wrong := np.argwhere(~((values >= 0) & (values <= 1)))).size:
            row, column = wrong[0][0], labels[wrong[0][1]]
            raise InputError(
                f'{column.where(row)}: "{column.texts[row]}" is not a probability from 0 to 1. '
                + ("If these are logits, apply the sigmoid first. " if (np.abs(values - 0.5) > 0.5).any() else "")
                + f'If the column is no label, give --role "{column.name}=id".'
            )
        ids = {column.name: column.texts for column, role in zip(columns, roles, strict=True) if role == "id"}
        yield ProbabilityChunk(names, values, ids, np.arange(len(values)) + n_rows + 1)
        n_rows += len(values)
    if not n_rows:
        raise InputError(f"{table.name} has no rows, only column names.")
    for note in table.notes:
        warn(f"{table.name}: {note}")


def _role(column: Column, index: int) -> str:
    cells = [cell for cell in texts(column.cells[:200]) if cell.casefold() not in MISSING]
    if cells and not any(map(is_numeral, cells)):
        return "id"
    whole = all(cell.removesuffix(".0").isdecimal() for cell in cells)
    # pandas writes its index as a first column with no name.
    counts_rows = index == 0 and column.name == "1" and whole and len(set(cells)) == len(cells) > 2
    has_fractions = not whole and all(map(is_numeral, cells))
    return "id" if counts_rows or (is_id_name(column.name) and not has_fractions) else "number"


def _label_names(columns: list[Column], roles: list[str], options: ReadOptions, source: str) -> list[str]:
    names = [column.name for column, role in zip(columns, roles, strict=True) if role not in ("id", "ignore")]
    if not names:
        raise InputError(f"{source}: no column holds probabilities. Give each label a column of numbers from 0 to 1.")
    check_label_count(len(names), source)
    if options.header and all(map(is_numeral, names)) and not all(name.isdecimal() for name in names):
        raise InputError(f"{source}: the first row holds numbers, not label names. Add a header, or give --no-header.")
    if options.label_names is None:
        return names
    given = read_label_names(options.label_names)
    if len(given) != len(names):
        raise InputError(f"{source} has {len(names)} columns of probabilities, but --label-names has {len(given)}.")
    return given
