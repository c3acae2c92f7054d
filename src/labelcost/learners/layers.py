"""A linear chain while it is fitted layer by layer.

X is never stacked: a node's margin is its row's, which is kept for every layer, plus the links of its prefix. A layer
is solved by dual coordinate descent on the squared hinge loss. Each path keeps its dual value, so the next round starts
where this one ended, whatever became of the targets and the weights.

The descent is slow where C is large. There each pass has a smaller C and pulls towards the pass before instead of
towards zero (the proximal point method), which leads to the same solution through good ones.
"""

import numpy as np

from labelcost.arrays import Array
from labelcost.compiled import LANES, add_lanes, kernel, padded
from labelcost.learners.chain import LinearChain, follow_margins
from labelcost.learners.inputs import Inputs
from labelcost.learners.linear_map import CERTAIN, LinearMap
from labelcost.learners.paths import Nodes
from labelcost.learners.points import csr_arrays
from labelcost.threads import row_blocks, run_jobs, stop_if_cancelled

_MOST_PASSES = 30
_EASY = 0.5  # Up to this C times a row's squared norm, a few passes are enough.
_ROWS_A_RUN = 16  # Rows are visited in shuffled runs: memory is read in order, and the descent is nearly as quick.


class LinearLayers:
    def __init__(
        self, inputs: Inputs, n_labels: int, most_paths: int, C: float, link_scale: float, n_jobs: int | None
    ) -> None:
        points = inputs.points
        self._inputs, self._link_scale, self._n_jobs = inputs, link_scale, n_jobs
        self._C = min(C, _EASY / inputs.mean_squared_norm)
        self._momentum = np.float32(1 - self._C / C)
        self._centres = np.zeros((n_labels, sum(points.widths) + n_labels + 1), np.float32)
        self._X = (points.dense, *csr_arrays(points.sparse))
        self._norms = points.squared_norms
        self._weights = np.zeros_like(self._centres)  # On the dense and sparse features, the prefix, and 1.
        self._links = np.zeros((n_labels, padded(n_labels)), np.float32)
        self._margins = np.zeros((len(points), padded(n_labels)), np.float32)
        self._duals = np.zeros((n_labels, most_paths), np.float32)
        run = 1 if len(points) < 4000 else _ROWS_A_RUN
        rng = np.random.default_rng(0)
        orders = [(rng.permutation(-(-len(points) // run))[:, None] * run + np.arange(run)).ravel() for _ in range(7)]
        self._orders, self._passes = [order[order < len(points)] for order in orders], 0

    def fix(self, layer: int, on: bool) -> None:
        self._margins[:, layer] = self._weights[layer, -1] = CERTAIN if on else -CERTAIN

    def refit(self, nodes: Nodes, pull: Array, tolerance: float) -> None:
        """Fit a layer to the sign of `pull` at each node, weighted by its size."""
        layer, paths = nodes.layer, nodes.paths
        firsts = np.concatenate([[0], np.cumsum(np.bincount(nodes.rows))])
        duals, weights, centre = self._duals[layer, nodes.ids], self._weights[layer], self._centres[layer]
        starts, labels = np.empty(len(duals) + 1, np.intp), np.empty(len(paths.labels), np.uint32)
        _list_prefixes(nodes.ids, paths.starts, paths.labels, layer, starts, labels)
        points = self._inputs.points
        first_sparse, first_link = points.widths[0], sum(points.widths)
        of_dense, of_sparse, of_prefix = weights[:first_sparse], weights[first_sparse:first_link], weights[first_link:]
        problem = firsts, starts, labels, (2 * self._C * pull).astype(np.float32), self._norms, self._link_scale**2
        for _ in range(_MOST_PASSES):
            stop_if_cancelled()
            self._passes += 1
            order = self._orders[self._passes % len(self._orders)]
            if self._momentum:
                weights[:], centre[:] = weights + self._momentum * (weights - centre), weights
            if _descend(order, *self._X, *problem, duals, of_dense, of_sparse, of_prefix) <= tolerance:
                break
        self._duals[layer, nodes.ids] = duals
        self._links[:, layer] = of_prefix[:-1]
        self._margins[:, layer] = points.dense @ of_dense + points.sparse @ of_sparse + weights[-1]

    def decide(self, nodes: Nodes) -> Array:
        """The branch that each node takes."""
        return self._margins[nodes.rows, nodes.layer] + nodes.prefixes() @ self._links[: nodes.layer, nodes.layer] > 0

    def predicted_paths(self) -> Array:
        margins = self._margins.copy()
        follow_margins(margins, self._links)
        return (margins[:, : len(self._links)] > 0).astype(np.int8)

    def roll_out(self, nodes: Nodes, which: slice) -> Array:
        """The label sets that both branches of `which` nodes end in, (2, nodes, K)."""
        ids, n_labels = nodes.ids[which], len(self._links)
        sets, sums = np.zeros((2, len(ids), n_labels), np.int8), np.empty((3, 2, len(nodes.ids)))
        self._roll_out(
            nodes, which, np.zeros((len(self._margins), n_labels), np.int8), np.zeros((2, n_labels)), sums, sets
        )
        return sets

    def roll_out_counts(self, nodes: Nodes, truth: Array, prices: Array) -> Array:
        """For both branches of each node: the size, the hits, and the sum of `prices[true bit, label]` (3, 2, nodes)."""
        sums, no_sets = np.empty((3, 2, len(nodes.ids))), np.zeros((2, 0, 0), np.int8)
        blocks = row_blocks(len(nodes.ids), max(2**24 // len(self._links) ** 2, 256))
        list(run_jobs(lambda which: self._roll_out(nodes, which, truth, prices, sums, no_sets), blocks, self._n_jobs))
        return sums

    def fitted(self) -> LinearChain:
        scaling, weights = self._inputs.scaling, self._weights.T
        scorer = LinearMap.from_scaled(scaling, weights[: scaling.n_features], weights[-1])
        return LinearChain(scorer, self._links[:, : len(self._links)].copy())

    def _roll_out(self, nodes: Nodes, which: slice, truth: Array, prices: Array, sums: Array, sets: Array) -> None:
        paths = nodes.ids, nodes.rows, nodes.paths.starts, nodes.paths.labels, nodes.layer
        _roll_out(which.start, which.stop, *paths, self._margins, self._links, truth, prices, sums, sets)


@kernel
def _list_prefixes(
    ids: Array, path_starts: Array, path_labels: Array, layer: int, starts: Array, labels: Array
) -> None:
    end = starts[0] = 0
    for node in range(len(ids)):
        for entry in range(path_starts[ids[node]], path_starts[ids[node] + 1]):
            labels[end] = path_labels[entry]
            end += path_labels[entry] < layer
        starts[node + 1] = end


@kernel
def _descend(
    order: Array,
    dense: Array,
    row_starts: Array,
    columns: Array,
    values: Array,
    firsts: Array,
    starts: Array,
    labels: Array,
    pulls: Array,
    norms: Array,
    link_square: float,
    duals: Array,
    dense_weights: Array,
    sparse_weights: Array,
    prefix_weights: Array,
) -> float:
    """One pass, in which a row's features are read once for all its nodes. Gives the objective's relative gain."""
    gain, total, intercept = 0.0, 1e-30, prefix_weights[-1]
    for row in order:
        entries = range(np.uintp(row_starts[row]), np.uintp(row_starts[row + 1]))
        product = np.float32(0)
        for j in range(dense.shape[1]):
            product += dense[row, j] * dense_weights[j]
        for entry in entries:
            product += values[entry] * sparse_weights[columns[entry]]
        moved = 0.0
        for node in range(firsts[row], firsts[row + 1]):
            prefix = range(np.uintp(starts[node]), np.uintp(starts[node + 1]))
            margin = product + moved * norms[row] + intercept
            for entry in prefix:
                margin += prefix_weights[labels[entry]]
            sign, weight = (1.0 if pulls[node] > 0 else -1.0), abs(pulls[node])
            square = norms[row] + link_square * (1 + starts[node + 1] - starts[node])
            slack = 1 - sign * (margin - duals[node] * square)
            dual = sign * max(slack, 0.0) * weight / (1 + weight * square)
            change = dual - duals[node]
            total += abs(dual)
            if change != 0:
                gain += change * change * (square + 1 / weight) if weight > 0 else abs(change)
                duals[node] = dual
                moved += change
                intercept += change * link_square
                for entry in prefix:
                    prefix_weights[labels[entry]] += change * link_square
        if moved != 0:
            step = np.float32(moved)
            for j in range(dense.shape[1]):
                dense_weights[j] += step * dense[row, j]
            for entry in entries:
                sparse_weights[columns[entry]] += step * values[entry]
    prefix_weights[-1] = intercept
    return gain / total


@kernel
def _roll_out(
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
