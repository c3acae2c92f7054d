"""Dual coordinate descent on the weighted squared hinge loss, over nodes that share their row's features."""

from typing import NamedTuple

import numpy as np

from labelcost.arrays import Array
from labelcost.compiled import kernel
from labelcost.methods.filter_tree.paths import Prefixes

_SNAPSHOTS = 8  # Of the weights, in each pass, for their mean.


class Features(NamedTuple):
    """The rows: their dense columns, the others in CSR form, and their squared lengths."""

    dense: Array
    starts: Array
    columns: Array
    values: Array
    n_sparse: int
    norms: Array


@kernel
def list_prefixes(nodes: Prefixes, n_rows: int) -> tuple[Array, Array, Array]:
    """Each row's first node, and each node's labels as a run of one array: its start, and that array."""
    firsts, starts = np.zeros(n_rows + 1, np.intp), np.zeros(len(nodes.ids) + 1, np.intp)
    labels, end = np.empty(len(nodes.labels) + 1, np.uint32), 0
    for node, path in enumerate(nodes.ids):
        for entry in range(np.uintp(nodes.starts[path]), np.uintp(nodes.starts[path + 1])):
            labels[end] = nodes.labels[entry]
            end += nodes.labels[entry] < nodes.layer
        starts[node + 1], firsts[nodes.rows[node] + 1] = end, node + 1
    return firsts, starts, labels


@kernel
def descend(
    order: Array, X: Features, problem: tuple[Array, Array, Array, Array, float], state: tuple[Array, ...], fresh: float
) -> float:
    """One pass, which moves the mean by the share `fresh` towards its own mean weights. Gives the relative gain."""
    dense, row_starts, columns, values, n_sparse, norms = X
    (firsts, starts, labels, pulls, link_square), (duals, weights, mean) = problem, state
    of_sparse, of_prefix = weights[dense.shape[1] :], weights[dense.shape[1] + n_sparse :]
    gain, total, intercept = 0.0, 1e-30, weights[-1]
    for part in range(_SNAPSHOTS):
        for place in range(part * len(order) // _SNAPSHOTS, (part + 1) * len(order) // _SNAPSHOTS):
            row = np.uintp(order[place])
            entries = range(np.uintp(row_starts[row]), np.uintp(row_starts[row + np.uintp(1)]))
            product = np.float32(0)
            for j in range(dense.shape[1]):
                product += dense[row, j] * weights[j]
            for entry in entries:
                product += values[entry] * of_sparse[columns[entry]]
            moved = 0.0
            for node in range(firsts[row], firsts[row + np.uintp(1)]):
                prefix = range(np.uintp(starts[node]), np.uintp(starts[node + 1]))
                sign, weight = np.copysign(1.0, pulls[node]), abs(pulls[node])
                square = norms[row] + link_square * (1 + starts[node + 1] - starts[node])
                rate, margin = weight / (1 + weight * square), product + moved * norms[row] + intercept
                for entry in prefix:
                    margin += of_prefix[labels[entry]]
                dual = max(1 - sign * (margin - duals[node] * square), 0.0) * rate
                change = sign * dual - duals[node]
                total += dual
                gain += min(change * change / (rate + 1e-300), 2 * (dual + abs(change)))
                duals[node] = sign * dual
                moved += change
                intercept += change * link_square
                for entry in prefix:
                    of_prefix[labels[entry]] += change * link_square
            if moved != 0:
                step = np.float32(moved)
                for j in range(dense.shape[1]):
                    weights[j] += step * dense[row, j]
                for entry in entries:
                    of_sparse[columns[entry]] += step * values[entry]
        weights[-1] = intercept
        kept, added = np.float32(1 - fresh if part == 0 else 1), np.float32(fresh / _SNAPSHOTS)
        for j in range(len(weights)):
            mean[j] = kept * mean[j] + added * weights[j]
    return gain / total
