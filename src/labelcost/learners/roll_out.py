"""Completing both branches of a node with the linear layers below it."""

import numpy as np

from labelcost.arrays import Array
from labelcost.compiled import LANES, add_lanes, kernel


@kernel
def roll_out(
    first: int,
    end: int,
    ids: Array,
    rows: Array,
    path_starts: Array,
    path_labels: Array,
    layer: int,
    base: Array,
    links: Array,
    truth: Array,
    prices: Array,
    sums: Array,
    sets: Array,
) -> None:
    """Fill `sums` (size, hits, prices; branch; node), and `sets` unless it is empty, for the nodes `first` to `end`."""
    n_labels, width = links.shape
    margins, later, keep = np.zeros((2, width), np.float32), layer - layer % LANES, sets.shape[1] > 0
    for node in range(first, end):
        row, size, hits, paid = rows[node], 0, 0, 0.0
        for lane in range(later, width, LANES):
            add_lanes(margins, lane, margins, lane, -1.0)
            add_lanes(margins, width + lane, margins, width + lane, -1.0)
            add_lanes(margins, lane, base, row * width + lane, 1.0)
        for entry in range(path_starts[ids[node]], path_starts[ids[node] + 1]):
            j = path_labels[entry]
            if j >= layer:
                break
            size, hits, paid = size + 1, hits + truth[row, j], paid + prices[truth[row, j], j]
            if keep:
                sets[0, node - first, j] = sets[1, node - first, j] = 1
            for lane in range(later, width, LANES):
                add_lanes(margins, lane, links, j * width + lane, 1.0)
        for lane in range(later, width, LANES):
            add_lanes(margins, width + lane, margins, lane, 1.0)
        margins[0, layer], margins[1, layer] = -1.0, 1.0
        for branch in range(2):
            k, t, price = size, hits, paid
            for label in range(np.uintp(layer), np.uintp(n_labels)):
                if margins[branch, label] > 0:
                    k, t, price = k + 1, t + truth[row, label], price + prices[truth[row, label], label]
                    if keep:
                        sets[branch, node - first, label] = 1
                    for lane in range(np.intp(label) // LANES * LANES, width, LANES):
                        add_lanes(margins, branch * width + lane, links, np.intp(label) * width + lane, 1.0)
            sums[0, branch, node], sums[1, branch, node], sums[2, branch, node] = k, t, price
