"""A first model, which has learnt from no label: it gives a text the labels whose names it is most like."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from labelcost.core.arrays import Array, Matrix
from labelcost.core.logistic import sigmoid
from labelcost.costs import Cost
from labelcost.decision import Marginals
from labelcost.labels.sets import as_dense
from labelcost.methods.base.model import DistributionModel

# A likeness is measured in standard deviations from the label's mean. These were chosen on five sets of texts.
_SLOPE = 1.5
_EVEN_CHANCE_ABOVE_THE_CUT = 0.3
_HIGHEST_FLOOR = 2.0


@dataclass(frozen=True, eq=False)
class NamesModel(DistributionModel, kind="models.names"):
    """Each text column's likenesses to the names begin at one of the `starts`.

    A label's log odds are the `slope` times the mean of its likenesses, plus the `bias`.
    """

    n_features: int
    n_labels: int
    starts: tuple[int, ...]
    slope: float = 1.0
    bias: float = 0.0

    def __post_init__(self) -> None:
        are_inside = all(0 <= start <= self.n_features - self.n_labels for start in self.starts)
        self.require(self.starts and self.n_labels > 0 and are_inside, "it reads features that there are not")
        self.require(np.isfinite([self.slope, self.bias]).all(), "its scale is out of range")

    @classmethod
    def fit(cls, X: Matrix, likenesses: Sequence[slice]) -> Self:
        """`X` has the features of some unlabelled rows, in which the `likenesses` are centred already."""
        n_labels = likenesses[0].stop - likenesses[0].start
        starts = tuple(block.start for block in likenesses)
        scores = cls(X.shape[1], n_labels, starts).log_odds(X)
        spread = max(float(scores.std()), 1e-6)
        scores = np.sort(scores / spread, axis=None)
        # Where no cells stand out, the cut falls in their midst. The floor keeps a row to a few labels.
        floor = min(np.quantile(scores, 1 - 1 / n_labels) - 0.5, _HIGHEST_FLOOR)
        even_chance = max(_otsu_threshold(scores), floor) + _EVEN_CHANCE_ABOVE_THE_CUT
        return cls(X.shape[1], n_labels, starts, _SLOPE / spread, -_SLOPE * round(float(even_chance), 2))

    @property
    def labels_without_rows(self) -> Array:
        return np.arange(self.n_labels)

    def log_odds(self, X: Matrix) -> Array:
        by_column = [as_dense(X[:, start : start + self.n_labels]) for start in self.starts]
        return self.slope * np.array(by_column, np.float64).mean(axis=0) + self.bias

    def distribution(self, X: Matrix, cost: Cost | None = None) -> Marginals:
        return Marginals(sigmoid(self.log_odds(X)))

    def describe(self) -> dict[str, Any]:
        return {"members": [{"name": "names alone", "weight": 1.0}]}


def _otsu_threshold(rising: Array) -> float:
    """The cut into two classes that have the least variance within them."""
    n_below = np.arange(1, len(rising))
    between = np.square(np.cumsum(rising - rising.mean())[:-1]) / n_below / (len(rising) - n_below)
    last_below = between.argmax()
    return float(rising[last_below : last_below + 2].mean())
