"""A linear chain while it is fitted layer by layer.

X is never stacked: a node's margin is its row's, which is kept for every layer, plus the links of its prefix. A layer
is solved by dual coordinate descent on the squared hinge loss. Each path keeps its dual value, so the next round starts
where this one ended, whatever became of the targets and the weights.

Where C is large the descent wanders on its way, so a layer's weights are the mean of those it passed through.
"""

from typing import NamedTuple

import numpy as np

from labelcost.arrays import Array
from labelcost.learners.inputs import Inputs
from labelcost.learners.lanes import padded
from labelcost.learners.linear.chain import LinearChain, follow_margins
from labelcost.learners.linear.map import CERTAIN, LinearMap
from labelcost.learners.points import csr_arrays
from labelcost.methods.filter_tree.descent import Features, descend, list_prefixes
from labelcost.methods.filter_tree.paths import Nodes
from labelcost.methods.filter_tree.roll_out import Tally, roll_out
from labelcost.threads import row_chunks, run_jobs, stop_if_cancelled

_ROWS_A_RUN = 16  # Rows are visited in shuffled runs: memory is read in order, and the descent is nearly as quick.


class Patience(NamedTuple):
    """A layer is done after `most_passes`, or after a pass that gains less than this share of the objective."""

    most_passes: int
    least_gain: float


class LinearLayers:
    def __init__(
        self, inputs: Inputs, n_labels: int, most_paths: int, C: float, link_scale: float, n_jobs: int | None
    ) -> None:
        points = inputs.points
        self._inputs, self._C, self._link_scale, self._n_jobs = inputs, C, link_scale, n_jobs
        self._X = Features(points.dense, *csr_arrays(points.sparse), points.widths[1], points.squared_norms)
        # On the dense features, the sparse ones, the prefix, and 1: the layers' own, and where each descent stands.
        self._weights, self._latest = np.zeros((2, n_labels, sum(points.widths) + n_labels + 1), np.float32)
        self._links = np.zeros((n_labels, padded(n_labels)), np.float32)
        self._margins = np.zeros((len(points), padded(n_labels)), np.float32)
        self._duals = np.zeros((n_labels, most_paths), np.float32)
        run = 1 if len(points) < 4000 else _ROWS_A_RUN
        rng = np.random.default_rng(0)
        orders = [(rng.permutation(-(-len(points) // run))[:, None] * run + np.arange(run)).ravel() for _ in range(7)]
        self._orders, self._passes = [order[order < len(points)] for order in orders], 0

    def fix(self, layer: int, on: bool) -> None:
        self._margins[:, layer] = self._weights[layer, -1] = CERTAIN if on else -CERTAIN

    def refit(self, nodes: Nodes, pull: Array, patience: Patience) -> None:
        """Fit a layer to the sign of `pull` at each node, weighted by its size."""
        layer, points, (n_dense, n_sparse) = nodes.layer, self._inputs.points, self._inputs.points.widths
        problem = *list_prefixes(nodes.listed(), len(points)), pull * (2 * self._C), self._link_scale**2
        duals, weights = self._duals[layer].take(nodes.ids), self._weights[layer]
        for number in range(patience.most_passes):
            stop_if_cancelled()
            self._passes += 1
            order = self._orders[self._passes % len(self._orders)]
            fresh = max(2 / (2 + number), 0.2)
            gain = descend(order, self._X, problem, (duals, self._latest[layer], weights), fresh)
            if gain <= patience.least_gain:
                break
        self._duals[layer].put(nodes.ids, duals)
        self._links[:, layer] = weights[n_dense + n_sparse : -1]
        margins = points.dense @ weights[:n_dense] + weights[-1]
        self._margins[:, layer] = (
            margins + points.sparse @ weights[n_dense : n_dense + n_sparse] if n_sparse else margins
        )

    def decide(self, nodes: Nodes) -> Array:
        """The branch that each node takes."""
        return self._margins[nodes.rows, nodes.layer] + nodes.prefixes() @ self._links[: nodes.layer, nodes.layer] > 0

    def predicted_paths(self) -> Array:
        margins = self._margins.copy()
        follow_margins(margins, self._links)
        return (margins[:, : len(self._links)] > 0).astype(np.int8)

    def roll_out(self, nodes: Nodes, which: slice) -> Array:
        """The label sets that both branches of `which` nodes end in, (2, nodes, K)."""
        n_labels = len(self._links)
        sets, sums = np.zeros((2, len(nodes.ids[which]), n_labels), np.int8), np.empty((3, 2, len(nodes.ids)))
        tally = Tally(np.zeros((len(self._margins), n_labels), np.int8), np.zeros((2, n_labels)), sums, sets)
        self._roll_out(nodes, which, tally)
        return sets

    def roll_out_counts(self, nodes: Nodes, truth: Array, prices: Array) -> Array:
        """For each branch of each node: the size, the hits and the sum of `prices[true bit, label]` (3, 2, nodes)."""
        tally = Tally(truth, prices, np.empty((3, 2, len(nodes.ids))), np.zeros((2, 0, 0), np.int8))
        chunks = row_chunks(len(nodes.ids), max(2**24 // len(self._links) ** 2, 256))
        list(run_jobs(lambda which: self._roll_out(nodes, which, tally), chunks, self._n_jobs))
        return tally.sums

    def fitted(self) -> LinearChain:
        scaling, weights = self._inputs.scaling, self._weights.T
        scorer = LinearMap.from_scaled(scaling, weights[: scaling.n_features], weights[-1])
        return LinearChain(scorer, self._links[:, : len(self._links)].copy())

    def _roll_out(self, nodes: Nodes, which: slice, tally: Tally) -> None:
        roll_out(nodes.listed(), which.start, which.stop, self._margins, self._links, tally)
