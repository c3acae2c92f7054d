"""ARFF attributes as columns of X. Attributes and their values are matched by name, so another file can differ."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from scipy import sparse

from labelcost.arrays import Matrix
from labelcost.errors import InputError
from labelcost.io.bundle import Attribute
from labelcost.io.label_spec import YES
from labelcost.io.names import NameIndex
from labelcost.io.numerals import starts

Levels: TypeAlias = tuple[tuple[str, ...], ...]


def levels_of(attribute: Attribute, keep_sparse: bool) -> tuple[str, ...]:
    """The values that get a column each; none for a number, which is its own column."""
    values = attribute.values
    if len(values) == 2:
        return values[:1] if values[0].casefold() in YES else values[1:]
    # A sparse file omits the first value because nearly every cell has it: a column for it would fill the matrix.
    return values[1:] if keep_sparse and len(values) > 2 else values


class OneHot:
    """Lays out the cells of the `declared` attributes as the features that `names` and `levels` describe."""

    def __init__(self, declared: Sequence[Attribute], source: str, names: Sequence[str], levels: Levels) -> None:
        index = NameIndex([attribute.name for attribute in declared])
        self._nominal = np.array([attribute.kind == "nominal" for attribute in declared])
        self._first_slot = starts([max(1, len(attribute.values)) for attribute in declared])
        self._target = np.full(self._first_slot[-1], -1)
        self._missing_target = np.full(len(declared), -1)
        self.width = 0
        for name, values in zip(names, levels, strict=True):
            column = index.find(name, source, "for a feature that the model was trained on")
            attribute, slot = declared[column], self._first_slot[column]
            if bool(values) != (attribute.kind == "nominal"):
                trained = "nominal" if values else "numeric"
                raise InputError(f'{source}, line {attribute.line}: declare "{name}" {trained}, as in training.')
            targets = {value: self.width + offset for offset, value in enumerate(values)}
            own = [targets.get(value, -1) for value in attribute.values] or [self.width]
            self._target[slot : slot + len(own)] = own
            if len(values) <= 1:
                self._missing_target[column] = self.width
            self.width += max(1, len(values))
        self._shown_when_omitted = np.flatnonzero(self._nominal & (self._target[self._first_slot[:-1]] >= 0))

    def encode(self, cells: Matrix) -> Matrix:
        written = cells.tocoo()
        kept = written.data != 0
        rows, attributes, values = written.row[kept], written.col[kept], written.data[kept]
        missing = np.isnan(values)
        coded = self._nominal[attributes] & ~missing
        slots = self._first_slot[attributes] + np.where(coded, values, 0).astype(np.int64)
        columns = np.where(missing, self._missing_target[attributes], self._target[slots])
        values = np.where(coded, 1.0, values)
        if len(self._shown_when_omitted):
            first_rows, which = np.nonzero(cells[:, self._shown_when_omitted].toarray() == 0)
            rows = np.concatenate([rows, first_rows])
            columns = np.concatenate([columns, self._target[self._first_slot[self._shown_when_omitted[which]]]])
            values = np.concatenate([values, np.ones(len(which))])
        kept = columns >= 0
        return sparse.csr_matrix((values[kept], (rows[kept], columns[kept])), shape=(cells.shape[0], self.width))
