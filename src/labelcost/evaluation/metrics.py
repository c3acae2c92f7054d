"""The usual metrics of multi-label predictions: of the sets, of each label, and of each row's likeliest labels."""

import re
from dataclasses import dataclass

import numpy as np

from labelcost.core.arrays import Array, Matrix
from labelcost.labels.labels import Labels
from labelcost.labels.sets import as_sparse, multiply, row_sums, take_along_rows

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

DEPTHS = (1, 3, 5)  # The values of k in precision at k and nDCG at k.
RANKING_TITLES = {
    f"{name}_at_{k}": f"{title} at {k}"
    for name, title in (("precision", "Precision"), ("ndcg", "nDCG"))
    for k in DEPTHS
}


@dataclass(frozen=True)
class Confusion:
    """Hits, false alarms and misses, counted for each row or for each label. A ratio of 0 to 0 scores 1."""

    tp: Array
    fp: Array
    fn: Array

    @classmethod
    def by_row(cls, Y: Matrix, predicted: Matrix) -> "Confusion":
        return cls(*map(row_sums, _outcomes(Y, predicted)))

    @classmethod
    def by_label(cls, Y: Matrix, predicted: Matrix, weights: Array | None = None) -> "Confusion":
        if weights is None:
            weights = np.ones(Y.shape[0])
        return cls(*(weights @ cells for cells in _outcomes(Y, predicted)))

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


def set_metrics(truth: Labels, predicted: Matrix, weights: Array | None = None) -> dict[str, float]:
    """Every metric in TITLES, over the known cells."""
    n_labels = np.maximum(truth.n_known_by_row, 1)
    if truth.has_unknown:
        predicted = truth.where_known(predicted)
        weights = np.where(truth.labelled, 1.0 if weights is None else weights, 0)

    rows = Confusion.by_row(truth.true, predicted)
    n_true = rows.tp + rows.fn
    by_row = {
        "f1": rows.f1,
        "jaccard": rows.jaccard,
        "hamming": (rows.fp + rows.fn) / n_labels,
        # Each pair of a true and a false label counts 1 if they are in the wrong order, and a half if they are tied.
        "rank": (rows.fn * (n_labels - n_true) + rows.fp * n_true) / 2,
        "zero_one": rows.fp + rows.fn > 0,
    }
    figures = {name: np.average(values, weights=weights) for name, values in by_row.items()}

    labels = Confusion.by_label(truth.true, predicted, weights)
    pooled = labels.pooled()
    figures["micro_f1"] = pooled.f1
    figures["micro_precision"] = pooled.precision
    figures["micro_recall"] = pooled.recall
    figures["macro_f1"] = labels.f1[labels.occurs].mean() if labels.occurs.any() else 1
    return {name: float(figures[name]) for name in TITLES}


def ranking_metrics(Y: Matrix, likeliest: Array, weights: Array | None) -> dict[str, float]:
    """Every metric in RANKING_TITLES. A row with no true label scores 0, as it does in scikit-learn.

    `likeliest` (n, 5 or fewer) holds labels from the most probable down, and -1 where a row has no more known labels.
    """
    is_ranked = likeliest >= 0
    hits = take_along_rows(Y, np.maximum(likeliest, 0)) * is_ranked
    discounts = 1 / np.log2(np.arange(likeliest.shape[1]) + 2)
    n_true = row_sums(Y)
    by_row = {}
    for k in DEPTHS:
        n_ranked = is_ranked[:, :k].sum(axis=1)
        by_row[f"precision_at_{k}"] = hits[:, :k].sum(axis=1) / np.maximum(n_ranked, 1)
        # The ideal ranking puts true labels in as many of the first k places as it can.
        n_ideal_hits = np.clip(n_true, 1, min(k, len(discounts)))
        ideal_dcg = np.cumsum(discounts)[n_ideal_hits - 1]
        by_row[f"ndcg_at_{k}"] = hits[:, :k] @ discounts[:k] / ideal_dcg
    return {name: float(np.average(by_row[name], weights=weights)) for name in RANKING_TITLES}


def where_defined(values: Array, defined: Array) -> list[float | None]:
    return [float(value) if is_defined else None for value, is_defined in zip(values, defined, strict=True)]


def meaningful_titles(n_labels: int) -> dict[str, str]:
    """The titles of those metrics that can tell one model of this many labels from another, and differ themselves."""
    if n_labels == 1:
        return {"micro_f1": "F1", "micro_precision": "Precision", "micro_recall": "Recall", "zero_one": "Error rate"}
    # A list that holds every label has the same precision in any order. nDCG at 1 is precision at 1.
    too_deep = {f"precision_at_{k}" for k in DEPTHS if k >= n_labels} | {f"ndcg_at_{k}" for k in DEPTHS if k > n_labels}
    return TITLES | {name: title for name, title in RANKING_TITLES.items() if name not in {*too_deep, "ndcg_at_1"}}


def is_like_money(cost_name: str) -> bool:
    """Whether a cost is the user's own, so that its total and its savings mean something. A usual metric is not."""
    return cost_name.lower() not in TITLES and not cost_name.lower().startswith("fbeta")


def is_named_like_a_score(cost_name: str) -> bool:
    """Whether a cost is one minus the score of the same name. As in every formula, letter case does not matter."""
    return re.fullmatch(rf"{'|'.join(SCORES)}|fbeta\([^()]*\)", cost_name, re.IGNORECASE) is not None


def cost_title(name: str) -> str:
    """The title of a cost. One that is called f1 would otherwise be taken for the score."""
    return f"1 - {name}" if is_named_like_a_score(name) else name


def _outcomes(Y: Matrix, predicted: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    """The cells of the hits, of the false alarms and of the misses."""
    Y = as_sparse(Y)
    predicted = as_sparse(predicted)
    hits = multiply(Y, predicted)
    return hits, predicted - hits, Y - hits


def _ratio(part: Array, whole: Array) -> Array:
    return np.divide(part, whole, out=np.ones(np.shape(whole)), where=whole > 0)
