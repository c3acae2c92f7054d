"""Which labels' misses and false alarms make up the mean of a cost of rows."""

from typing import Protocol, Self

import numpy as np

from labelcost.arrays import Array
from labelcost.label_sets import as_sparse, sets_at
from labelcost.threads import row_chunks

_CHUNK_CELLS = 2**22


class RowCost(Protocol):
    """What is needed of a `Cost`, which imports this module."""

    @property
    def n_rows(self) -> int | None: ...

    def for_rows(self, rows: slice | Array) -> Self: ...

    def of_pairs(self, truth: Array, predicted: Array, known: Array | None = None) -> Array: ...


def share_among_mistakes(
    cost: RowCost, Y: Array, predicted: Array, weights: Array | None, known: Array | None
) -> tuple[Array, Array]:
    """Share each row's cost above that of the right answer among its mistakes, by what each would cost alone.

    That is exact where mistakes have prices, and a fair division where they interact, as in F1.
    """
    (n_rows, n_labels), Y, predicted = Y.shape, as_sparse(Y), as_sparse(predicted)
    mistakes = (Y - predicted).tocoo()
    rows, labels, missed = mistakes.row, mistakes.col, mistakes.data > 0
    floor = cost.of_pairs(Y, Y, known)
    alone = np.empty(len(rows))
    cells_a_row = 1 + Y.nnz // n_rows if known is None and cost.n_rows is None else n_labels
    for chunk in row_chunks(len(rows), _CHUNK_CELLS // cells_a_row):
        truth = Y[rows[chunk]]
        mistaken = as_sparse(truth - sets_at(np.arange(truth.shape[0]), labels[chunk], truth.shape))
        mask = None if known is None else known[rows[chunk]]
        alone[chunk] = np.maximum(cost.for_rows(rows[chunk]).of_pairs(truth, mistaken, mask) - floor[rows[chunk]], 0)
    # Mistakes that are free alone may still cost something together.
    alone[np.bincount(rows, alone, n_rows)[rows] == 0] = 1
    share = alone / np.bincount(rows, alone, n_rows)[rows]
    row_share = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
    amounts = share * ((cost.of_pairs(Y, predicted, known) - floor) * row_share)[rows]
    return (
        np.bincount(labels[missed], amounts[missed], n_labels),
        np.bincount(labels[~missed], amounts[~missed], n_labels),
    )
