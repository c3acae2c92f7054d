"""Cells to values, by role: floats for numbers and dates, a matrix for an embedding, text for the rest."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from labelcost.arrays import Array
from labelcost.columns.notation import Notation
from labelcost.errors import InputError
from labelcost.io.cells import MISSING, texts
from labelcost.io.numerals import LARGEST
from labelcost.io.table import Column

_PREVIEW_LENGTH = 200


def read_values(
    columns: Sequence[Column], roles: Sequence[str], notation: Notation, sizes: Sequence[int | None] | None = None
) -> list[Any]:
    """`sizes` are the lengths that embeddings had in training."""
    having = {role: [c for c, own in zip(columns, roles, strict=True) if own == role] for role in ("number", "date")}
    parsed = {"number": iter(notation.numbers(having["number"])), "date": iter(notation.dates(having["date"]))}

    def values(column: Column, role: str, size: int | None) -> Any:
        if role in parsed:
            return next(parsed[role])
        return (
            _vectors(column, size) if role == "embedding" else column.cells if role == "bundle" else texts(column.cells)
        )

    return list(map(values, columns, roles, sizes or [None] * len(columns)))


def take(values: Any, rows: Array | None) -> Any:
    if rows is None:
        return values
    return [values[row] for row in rows.tolist()] if isinstance(values, list) else values[rows]


def previews(columns: Sequence[Column], roles: Sequence[str], places: Sequence[str]) -> list[str]:
    """A line by which a person knows each row: its text, or else its first few cells, or else its place."""
    prose = [texts(column.cells) for column, role in zip(columns, roles, strict=True) if role == "text"]
    plain = [column for column, role in zip(columns, roles, strict=True) if role not in ("embedding", "bundle")][:4]
    shown = prose or [[f"{column.name}: {cell}" for cell in texts(column.cells)] for column in plain]
    lines = [" · ".join(filter(None, cells)) for cells in zip(*shown, strict=True)] if shown else places
    return [line if len(line) <= _PREVIEW_LENGTH else line[: _PREVIEW_LENGTH - 1] + "…" for line in lines]


def number_list(cell: str) -> list[float] | None:
    """The numbers of `[0.1, 0.2]`, or of numpy's `[0.1 0.2]`."""
    if cell[:1] + cell[-1:] not in ("[]", "{}", "()"):
        return None
    try:
        return [float(word) for word in cell[1:-1].replace(",", " ").replace("null", "nan").split()]
    except ValueError:
        return None


def _vectors(column: Column, size: int | None) -> Array:
    vectors = column.cells
    if not (isinstance(vectors, np.ndarray) and vectors.ndim == 2 and size in (None, vectors.shape[1])):
        cells = texts(column.cells)
        present = {row: cell for row, cell in enumerate(cells) if cell.casefold() not in MISSING and cell != "[]"}
        size = size or len(number_list(next(iter(present.values()), "")) or [0])
        vectors = np.full((len(cells), size), np.nan)
        for row, cell in present.items():
            numbers = number_list(cell)
            if numbers is None or len(numbers) != size:
                wanted = "numbers, such as [0.1, 0.2]" if numbers is None else f"{size} numbers, as the others are"
                raise column.fault(cell, f"is not a list of {wanted}.")
            vectors[row] = numbers
    if (too_large := (np.abs(vectors) > LARGEST).any(axis=1)).any():
        raise InputError(f"{column.where(int(too_large.argmax()))}: the list holds a number that is not finite.")
    return vectors.astype(np.float32)
