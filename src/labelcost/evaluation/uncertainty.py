"""How far a mean cost, and a model's probabilities, can be trusted."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from labelcost.arrays import Array, Matrix
from labelcost.costs import Cost
from labelcost.label_sets import as_dense
from labelcost.threads import row_chunks

# The fewest and most resamples. Between them, as many as draw this many rows, which takes about a second.
_RESAMPLES, _ROWS_TO_DRAW = (200, 1000), 50_000_000


def bootstrap_interval(
    cost: Cost,
    Y: Matrix,
    predicted: Matrix,
    weights: Array | None = None,
    known: Array | None = None,
    saved: Array | None = None,
) -> tuple[float, float]:
    """The 95% percentile interval of the mean cost, less what is `saved` on each row, over resamples of the rows."""
    n_rows, rng = Y.shape[0], np.random.default_rng(0)
    mean, means = cost.mean_by_weights(Y, predicted, known), []
    judged = (1.0 if weights is None else weights) * (1.0 if known is None else cost.judged_rows(known))
    for _ in range(int(np.clip(_ROWS_TO_DRAW // n_rows, *_RESAMPLES))):
        drawn = np.bincount(rng.integers(n_rows, size=n_rows), minlength=n_rows) * judged
        if drawn.any():
            means.append(mean(drawn) - (0 if saved is None else np.average(saved, weights=drawn)))
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


@dataclass(frozen=True)
class Calibration:
    """For each tenth of the scale that was used: its mean probability, the share that came true, and how many."""

    stated: Array
    observed: Array
    counts: Array

    @classmethod
    def measure(
        cls, Y: Matrix, probabilities: Matrix, weights: Array | None = None, known: Array | None = None
    ) -> "Calibration":
        """Of sparse `probabilities`, only those that are there count."""
        sums = np.zeros((3, 10))
        for chunk in row_chunks(Y.shape[0], 4096 if sparse.issparse(probabilities) else 2**20 // Y.shape[1]):
            some = probabilities[chunk]
            if sparse.issparse(some):
                true, (rows, labels) = Y[chunk], some.nonzero()
            else:
                true, (rows, labels) = as_dense(Y[chunk]), np.indices(some.shape).reshape(2, -1)
            stated, true = np.ravel(some[rows, labels]), np.ravel(true[rows, labels])
            tenth = np.minimum((stated * 10).astype(np.intp), 9)
            weight = np.ones(len(rows)) if known is None else known[chunk][rows, labels]
            weight = weight if weights is None else weight * weights[chunk][rows]
            sums += [np.bincount(tenth, weight * values, 10) for values in (stated, true, 1.0)]
        stated, true, counts = sums[:, sums[2] > 0]
        return cls(stated / counts, true / counts, counts)

    @property
    def error(self) -> float:
        """The mean gap between what was stated and what came true."""
        return float(np.average(abs(self.stated - self.observed), weights=self.counts))
