"""What a model said of rows that it did not learn from, on which its targets become prices."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from labelcost.arrays import Array, Matrix
from labelcost.costs import Cost
from labelcost.decision import Marginals
from labelcost.decision.targets import Trial
from labelcost.learners.losses import sigmoid
from labelcost.methods.base.model import DistributionModel
from labelcost.methods.base.task import Task
from labelcost.parts import Part
from labelcost.progress import track
from labelcost.threads import row_chunks

_STEPS_A_UNIT = 1024  # Of log odds, which are kept in 16 bits.
_MOST_CELLS, _MOST_CELLS_FOR_GOALS = 4_000_000, 16_000_000
_FOLDS = 5


@dataclass(frozen=True, eq=False)
class HeldOutRows(Part, kind="methods.held_out_rows"):
    """Each row's `log_odds` (n, K) in 1,024ths, its `labels` with -1 for unknown, its weight and any unit.

    `shares` are what the model needs beside the probabilities to make label sets, for as many rows as it has.
    """

    log_odds: Array
    labels: Array
    weights: Array
    units: Array | None
    shares: Matrix

    def __post_init__(self) -> None:
        self.require_array("log_odds", np.int16, None, None)
        self.require_array("labels", np.int8, *self.log_odds.shape)
        self.require_array("weights", np.float32, len(self.labels))
        self.require(len(self.labels) and np.abs(self.labels).max() <= 1 and self.weights.min() >= 0, "it has no rows")
        if self.units is not None:
            self.require_array("units", np.int32, len(self.labels), below=len(self.labels))
        self.require(sparse.issparse(self.shares) and self.shares.shape[0] > 0, "it has no shares")

    @classmethod
    def of(cls, task: Task, probabilities: Array, shares: Matrix) -> Self:
        """From the `probabilities` of the task's first rows."""
        most = _MOST_CELLS_FOR_GOALS if task.cost.goals else _MOST_CELLS
        rows = slice(min(len(probabilities), max(1, most // task.n_labels)))
        sure = np.clip(probabilities[rows].astype(np.float64), 1e-12, 1 - 1e-12)
        labels = task.Y[rows] if task.known is None else np.where(task.known[rows], task.Y[rows], -1)
        return cls(
            np.round(np.log(sure / (1 - sure)) * _STEPS_A_UNIT).astype(np.int16),
            labels.astype(np.int8),
            (task.weights[rows] / task.weights.mean()).astype(np.float32),
            None if task.units is None else np.unique(task.units[rows], return_inverse=True)[1].astype(np.int32),
            sparse.csr_matrix(shares[rows], dtype=np.float32),
        )

    def trial(self, model: DistributionModel, cost: Cost) -> Trial:
        probabilities = sigmoid(self.log_odds / _STEPS_A_UNIT)
        needs_sets = not isinstance(model.joined(probabilities[:1], self.shares[:1], cost), Marginals)
        n_rows = min(len(probabilities), self.shares.shape[0]) if needs_sets else len(probabilities)
        chunks = row_chunks(n_rows, model.chunk_rows if needs_sets else n_rows)
        distributions = [model.joined(probabilities[rows], self.shares[rows], cost) for rows in chunks]
        labels, units = self.labels[:n_rows], None if self.units is None else self.units[:n_rows]
        known = None if labels.min() >= 0 else labels >= 0
        return Trial(distributions, np.maximum(labels, 0), known, self.weights[:n_rows].astype(np.float64), units)


def trial_by_folds(task: Task, fit: Callable[[Task], DistributionModel]) -> Trial:
    """For a method that does not validate itself: it is fitted again without each fold."""
    distributions, folds = [], task.folds(_FOLDS)
    for train, held in track(folds, "Pricing the targets", task.verbose):
        model = fit(task.subset(train))
        distributions += [
            model.distribution(task.X[held[c]], task.cost) for c in row_chunks(len(held), model.chunk_rows)
        ]
    rows = task.subset(np.concatenate([held for _, held in folds]))
    return Trial(distributions, rows.Y, rows.known, rows.weights, rows.units)
