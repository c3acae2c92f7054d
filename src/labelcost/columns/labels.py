"""The labels of some rows, as one value."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from labelcost.arrays import Array

UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class Labels:
    """`cells` is (n, K) of 0, 1 and UNKNOWN. `unseen` marks the rows of each tag that is none of the K `names`."""

    names: tuple[str, ...]
    cells: Array
    unseen: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def true(self) -> Array:
        """(n, K) of 0 and 1, with 0 where the label is unknown."""
        return np.maximum(self.cells, 0)

    @property
    def known(self) -> Array:
        return self.cells != UNKNOWN

    @property
    def complete(self) -> Array:
        """Whether all of a row's labels are known, (n,)."""
        return self.cells.min(axis=1, initial=0) != UNKNOWN

    def take(self, rows: Array) -> Self:
        return replace(self, cells=self.cells[rows], unseen={tag: each[rows] for tag, each in self.unseen.items()})
