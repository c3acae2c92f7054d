"""The usual criteria of multi-label predictions, over all labels and label by label."""

from dataclasses import dataclass

import numpy as np

from labelcost.arrays import Array, Matrix
from labelcost.costs.labels import known_sets
from labelcost.label_sets import as_sparse, sizes, within

# Reported as the literature does, higher being better. The cost of the same name is one minus the score.
SCORES = frozenset({"f1", "jaccard", "micro_f1", "macro_f1", "micro_precision", "micro_recall"})

TITLES = {
    "f1": "F1, mean over rows",
    "jaccard": "Jaccard, mean over rows",
    "micro_f1": "Micro F1",
    "macro_f1": "Macro F1",
    "micro_precision": "Micro precision",
    "micro_recall": "Micro recall",
    "hamming": "Hamming loss",
    "rank": "Rank loss",
    "zero_one": "0/1 loss",
}


@dataclass(frozen=True)
class Confusion:
    """Hits, false alarms and misses, counted for each row or for each label. Nothing out of nothing scores 1."""

    tp: Array
    fp: Array
    fn: Array

    @classmethod
    def by_row(cls, Y: Matrix, predicted: Matrix) -> "Confusion":
        return cls(*map(sizes, _kinds(Y, predicted)))

    @classmethod
    def by_label(cls, Y: Matrix, predicted: Matrix, weights: Array | None = None) -> "Confusion":
        return cls(*((np.ones(Y.shape[0]) if weights is None else weights) @ cells for cells in _kinds(Y, predicted)))

    def pooled(self) -> "Confusion":
        return Confusion(self.tp.sum(), self.fp.sum(), self.fn.sum())

    @property
    def occurs(self) -> Array:
        """Whether anything was true or given. If not, there is no F1 to put in a mean over labels."""
        return self.tp + self.fp + self.fn > 0

    @property
    def precision(self) -> Array:
        return _ratio(self.tp, self.tp + self.fp)

    @property
    def recall(self) -> Array:
        return _ratio(self.tp, self.tp + self.fn)

    @property
    def f1(self) -> Array:
        return _ratio(2 * self.tp, 2 * self.tp + self.fp + self.fn)

    @property
    def jaccard(self) -> Array:
        return _ratio(self.tp, self.tp + self.fp + self.fn)


def criteria(Y: Matrix, predicted: Matrix, weights: Array | None = None) -> dict[str, float]:
    """Every criterion in TITLES, for (n, K) matrices of 0 and 1. Cells that are NaN in `Y` are not counted."""
    return criteria_where_known(*known_sets(Y), predicted, weights)


def criteria_where_known(Y: Matrix, known: Array | None, predicted: Matrix, weights: Array | None) -> dict[str, float]:
    """`known`, if given, masks the cells that count, and `Y` is 0 in the others."""
    n_labels = Y.shape[1]
    if known is not None:
        n_labels, predicted = np.maximum(known.sum(axis=1), 1), within(predicted, known)
        weights = np.where(known.any(axis=1), 1.0 if weights is None else weights, 0)
    rows, labels = Confusion.by_row(Y, predicted), Confusion.by_label(Y, predicted, weights)
    n_true, pooled = rows.tp + rows.fn, labels.pooled()
    by_row = {
        "f1": rows.f1,
        "jaccard": rows.jaccard,
        "hamming": (rows.fp + rows.fn) / n_labels,
        "rank": (rows.fn * (n_labels - n_true) + rows.fp * n_true) / 2,
        "zero_one": rows.fp + rows.fn > 0,
    }
    figures = {name: np.average(values, weights=weights) for name, values in by_row.items()} | {
        "micro_f1": pooled.f1,
        "macro_f1": labels.f1[labels.occurs].mean() if labels.occurs.any() else 1,
        "micro_precision": pooled.precision,
        "micro_recall": pooled.recall,
    }
    return {name: float(figures[name]) for name in TITLES}


def cost_title(name: str) -> str:
    """A cost called f1 would be taken for the score."""
    return f"1 - {name}" if name in SCORES else name


def _kinds(Y: Matrix, predicted: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    Y, predicted = as_sparse(Y), as_sparse(predicted)
    hits = within(Y, predicted)
    return hits, predicted - hits, Y - hits


def _ratio(part: Array, whole: Array) -> Array:
    return np.divide(part, whole, out=np.ones(np.shape(whole)), where=whole > 0)
