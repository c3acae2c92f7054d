"""What training learnt about its input, so that prediction reads new rows the same way and guesses nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from labelcost.arrays import Array, Matrix
from labelcost.columns.label_cells import Labels
from labelcost.io.arff.file import UNKNOWN
from labelcost.io.label_spec import LabelSpec
from labelcost.io.options import ReadOptions
from labelcost.parts import Part


@dataclass(frozen=True, eq=False)
class Batch:
    """Consecutive rows. `row_numbers` count the rows of data from 1. `Y` and `known` are None without labels."""

    X: Matrix
    ids: dict[str, list[str]]
    row_numbers: Array
    preview: list[str]
    Y: Array | None = None
    known: Array | None = None
    unseen: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def of(
        cls, X: Matrix, ids: dict[str, list[str]], before: int, preview: list[str], labels: Labels | None
    ) -> "Batch":
        numbers = np.arange(X.shape[0]) + before + 1
        if labels is None:
            return cls(X, ids, numbers, preview)
        known = (labels.Y != UNKNOWN).all(axis=1)
        return cls(X, ids, numbers, preview, np.maximum(labels.Y, 0), known, labels.unseen)


class Schema(Part):
    """There is one kind for tables, one for ARFF and one for LIBSVM and XMC."""

    @property
    def label_names(self) -> tuple[str, ...]:
        raise NotImplementedError

    @property
    def n_features(self) -> int:
        raise NotImplementedError

    @property
    def id_columns(self) -> tuple[str, ...]:
        return ()

    def describe(self) -> list[dict[str, Any]]:
        """Each column's "name", its "role", and how many "features" it gives."""
        raise NotImplementedError

    def encode(self, values: Sequence[Any]) -> Matrix:
        """float32 features from the values of the columns that the schema was fitted on."""
        raise NotImplementedError

    def batches(
        self, source: Any, options: ReadOptions | None = None, *, labels: LabelSpec = None, with_labels: bool = False
    ) -> Iterator[Batch]:
        """Every row of `source`, in order. `labels` says where the true labels are, if not where they were."""
        raise NotImplementedError


def described(name: str, role: str, features: int = 0) -> dict[str, Any]:
    return {"name": name, "role": role, "features": features}
