"""Completing both branches of a node with the linear layers below it."""

from typing import NamedTuple

import numpy as np

from labelcost.arrays import Array
from labelcost.compiled import kernel
from labelcost.learners.lanes import LANES, add_lanes, first_positive, set_lanes
from labelcost.methods.filter_tree.paths import Prefixes


class Tally(NamedTuple):
    """What roll-outs add up: into `sums` (size, hits, `prices[true bit, label]`; branch; node), and `sets` if any."""

    truth: Array
    prices: Array
    sums: Array
    sets: Array


@kernel
def roll_out(nodes: Prefixes, first: int, end: int, base: Array, links: Array, tally: Tally) -> None:
    """Fill in the `tally` for the nodes `first` to `end`."""
    (ids, rows, path_starts, path_labels, layer), (truth, prices, sums, sets) = nodes, tally
    width, own = links.shape[1], layer - layer % LANES
    margins, keep = np.zeros((2, width), np.float32), sets.shape[1] > 0
    for node in range(np.uintp(first), np.uintp(end)):
        row, path, size, hits, paid = np.uintp(rows[node]), ids[node], 0, 0, 0.0
        for lane in range(own, width, LANES):
            set_lanes(margins, lane, base, rows[node] * width + lane, 1.0)
        for entry in range(np.uintp(path_starts[path]), np.uintp(path_starts[path + 1])):
            j = path_labels[entry]
            if j >= layer:
                break
            size, hits, paid = size + 1, hits + truth[row, j], paid + prices[truth[row, j], j]
            if keep:
                sets[0, np.intp(node) - first, j] = sets[1, np.intp(node) - first, j] = 1
            for lane in range(own, width, LANES):
                add_lanes(margins, lane, links, j * width + lane, 1.0)
        for lane in range(own, width, LANES):
            set_lanes(margins, width + lane, margins, lane, 1.0)

        for branch in range(2):
            k, t, price, start = size, hits, paid, branch * width
            for group in range(own, width, LANES):
                if group == own and branch == 1:
                    found = layer - own
                else:
                    found = first_positive(margins, start + group, max(layer + 1 - group, 0))
                while found < LANES:
                    label = np.uintp(group + found)
                    k, t, price = k + 1, t + truth[row, label], price + prices[truth[row, label], label]
                    if keep:
                        sets[branch, np.intp(node) - first, label] = 1
                    for lane in range(group, width, LANES):
                        add_lanes(margins, start + lane, links, (group + found) * width + lane, 1.0)
                    found = first_positive(margins, start + group, found + 1)
            sums[0, branch, node], sums[1, branch, node], sums[2, branch, node] = k, t, price
