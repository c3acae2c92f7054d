"""Which labels' misses and false alarms make up a mean cost."""

import numpy as np

from labelcost.arrays import Array
from labelcost.costs import Cost
from labelcost.evaluation.metrics import Confusion
from labelcost.threads import row_chunks


def itemise(cost: Cost, Y: Array, predicted: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """Each label's part of the mean cost, as (K,) through its misses and (K,) through its false alarms.

    A row's cost above that of the right answer is shared among its mistakes, in proportion to what each would cost
    alone. That is exact where mistakes have prices, and a fair division where they interact, as in F1.
    """
    if not cost.per_row:
        return _itemise_pooled(cost, Y, predicted, weights)
    n_rows, n_labels = Y.shape
    rows, labels = np.nonzero(predicted != Y)
    floor = cost.paired(Y, Y)
    alone = np.empty(len(rows))
    for chunk in row_chunks(len(rows), 2**22 // n_labels):
        truth = Y[rows[chunk]]
        mistaken = truth.copy()
        mistaken[np.arange(len(truth)), labels[chunk]] ^= 1
        alone[chunk] = np.maximum(cost.paired(truth, mistaken) - floor[rows[chunk]], 0)
    # Mistakes that are free alone may still cost something together.
    alone[np.bincount(rows, alone, n_rows)[rows] == 0] = 1
    share = alone / np.bincount(rows, alone, n_rows)[rows]
    row_share = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
    amounts = share * ((cost.paired(Y, predicted) - floor) * row_share)[rows]
    missed = Y[rows, labels] != 0
    return (
        np.bincount(labels[missed], amounts[missed], n_labels),
        np.bincount(labels[~missed], amounts[~missed], n_labels),
    )


def _itemise_pooled(cost: Cost, Y: Array, predicted: Array, weights: Array | None) -> tuple[Array, Array]:
    # One minus F1 is (fp + fn) / (2 tp + fp + fn), taken over all labels at once or averaged over them.
    counts = Confusion.by_label(Y, predicted, weights)
    sizes = 2 * counts.tp + counts.fp + counts.fn
    divisor = sizes * len(sizes) if str(cost) == "macro_f1" else np.full(len(sizes), sizes.sum())
    divisor[divisor == 0] = 1
    return counts.fn / divisor, counts.fp / divisor
