"""Training data of any format, read once, from which a schema can be fitted on any of its rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from labelcost.arrays import Array, Matrix
from labelcost.columns.values import take
from labelcost.features.dataset import known_rows
from labelcost.features.schema import Schema
from labelcost.io.names import fold


@dataclass(frozen=True, eq=False)
class Examples:
    """Every row of a source, those with UNKNOWN labels too. `fit` makes a schema from some rows of each of `values`."""

    name: str
    Y: Array
    label_names: list[str]
    values: list[Any]
    fit: Callable[[list[Any]], Schema]
    columns: list[dict[str, Any]]
    notes: list[str]
    weights: Array | None = None
    groups: list[str] | None = None


class Training:
    """The rows whose labels are known. `groups` are whole numbers; a row with an empty group cell is its own group."""

    def __init__(self, examples: Examples) -> None:
        known, note = known_rows(examples.Y, examples.name)
        rows = known if note else None
        self.Y: Array = take(examples.Y, rows)
        self.label_names = examples.label_names
        self.sample_weight: Array | None = None if examples.weights is None else take(examples.weights, rows)
        self.groups = None if examples.groups is None else _group_codes(take(examples.groups, rows))
        self.notes = examples.notes + ([note] if note else [])
        self._values = [take(each, rows) for each in examples.values]
        self._fit = examples.fit

    def fit_schema(self, rows: Any = None) -> tuple[Schema, Matrix]:
        """A schema that has seen only `rows` (positions or a mask; None is all), and their features."""
        values = self._rows(rows)
        schema = self._fit(values)
        return schema, schema.encode(values)

    def transform(self, schema: Schema, rows: Any = None) -> Matrix:
        return schema.encode(self._rows(rows))

    def _rows(self, rows: Any) -> list[Any]:
        positions = None if rows is None else np.arange(len(self.Y))[rows]
        return [take(each, positions) for each in self._values]


def _group_codes(cells: list[str]) -> Array:
    codes: dict[str | int, int] = {}
    return np.array([codes.setdefault(fold(cell) or row, len(codes)) for row, cell in enumerate(cells)])
