"""A task as a filter tree sees it: what each branch of each node costs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelcost.arrays import Array
from labelcost.costs import FormulaCost
from labelcost.methods.base.task import Task
from labelcost.methods.filter_tree.descent import Patience
from labelcost.methods.filter_tree.foreign_layers import ForeignLayers
from labelcost.methods.filter_tree.linear_layers import LinearLayers, RollingLayers
from labelcost.methods.filter_tree.paths import Nodes
from labelcost.methods.filter_tree.roll_out import UNKNOWN, Tally
from labelcost.threads import row_chunks, run_jobs

_NODES_A_CHUNK = 8192  # Their counts stay in the cache, and are enough work to hand to a thread.
_CELLS_A_CHUNK = 2**22
# A roll-out takes as long as there are labels. Beyond this many, a layer makes up for that by sampling its nodes.
_LABELS_IN_FULL = 64
_LEAST_ABSENT, _ABSENT_FOR_EACH_PRESENT = 1000, 3  # Rows' worth of nodes without the label that it keeps at least.


@dataclass(frozen=True, eq=False)
class ChainTask:
    """A task with its labels in the chain's order."""

    task: Task
    order: Array

    @cached_property
    def truth(self) -> Array:
        return self.task.Y.take(self.order, axis=1)

    @cached_property
    def known(self) -> Array:
        return np.ones(self.truth.shape, bool) if self.task.known is None else self.task.known.take(self.order, axis=1)

    def cost_of(self, sets: Array, rows: Array | slice = slice(None)) -> Array:
        known = None if self.task.known is None else self.task.known[rows]
        return self.task.cost.of_pairs(self.task.Y[rows], sets.take(np.argsort(self.order), axis=1), known)

    def worth_learning(self, nodes: Nodes) -> Nodes:
        """Among many labels, most nodes only say again that a rare label is absent. A sample stands for those."""
        if (share := self._sampled_shares[nodes.layer]) >= 1:
            return nodes
        return nodes.sample(self.truth[:, nodes.layer] > 0, share)

    def branch_saving(self, layers: RollingLayers | ForeignLayers, nodes: Nodes) -> Array:
        """How much less each node's path costs with the label on than off, as the layers below complete it."""
        cost = self.task.cost

        def saving(which: slice) -> Array:
            chunk = nodes.take(which)
            if isinstance(layers, RollingLayers) and isinstance(cost, FormulaCost):
                off, on = self._cost_of_counts(cost, chunk.rows, *layers.roll_out_counts(chunk, self._tally))
            else:
                off, on = (self.cost_of(sets, chunk.rows) for sets in layers.roll_out(chunk))
            return off - on

        # A user's estimator or function may not be safe on threads.
        is_ours = isinstance(layers, RollingLayers) and isinstance(cost, FormulaCost)
        chunks = row_chunks(len(nodes.ids), _NODES_A_CHUNK if is_ours else _CELLS_A_CHUNK // len(self.order))
        return np.concatenate(list(run_jobs(saving, chunks, self.task.n_jobs if is_ours else None)))

    def refit(self, layers: LinearLayers | ForeignLayers, nodes: Nodes, saving: Array, patience: Patience) -> Array:
        """Fit a layer to take the cheaper branches, and give the one that it then takes at each node.

        The weights sum to those of the rows that know the label, so that C means the same in every layer and round.
        """
        if fixed := self.task.fixed[self.order[nodes.layer]]:
            return layers.fix(nodes, fixed > 0)
        weights = self.task.weights if self.task.known is None else self.task.weights * self.known[:, nodes.layer]
        pull = saving * nodes.weights * weights[nodes.rows]
        return layers.refit(nodes, pull * (weights.sum() / max(np.abs(pull).sum(), 1e-100)), patience)

    def _cost_of_counts(self, cost: FormulaCost, rows: Array, size: Array, hits: Array, paid: Array) -> Array:
        sizes, all_missed, n_known = self._of_rows
        prices = np.maximum(paid + all_missed[rows], 0) if cost.prices else 0.0
        return cost.of_counts(sizes[rows], size, hits, prices, None if n_known is None else n_known[rows])

    @cached_property
    def _sampled_shares(self) -> Array:
        present = self.truth.sum(axis=0)
        absent = np.maximum(self.known.sum(axis=0) - present, 1)
        least = np.maximum(_LEAST_ABSENT, _ABSENT_FOR_EACH_PRESENT * present) / absent
        return np.maximum(least, _LABELS_IN_FULL / len(self.order))

    @cached_property
    def _tally(self) -> Tally:
        """A hit pays back the price of its miss, and an unknown cell pays nothing."""
        assert isinstance(self.task.cost, FormulaCost)
        miss, false_alarm = (side[0, self.order] for side in self.task.cost.price_table)
        cells = np.where(self.known, self.truth, UNKNOWN).astype(np.uint8)
        return Tally(cells, np.array([false_alarm, -miss, np.zeros_like(miss)]))

    @cached_property
    def _of_rows(self) -> tuple[Array, Array, Array | None]:
        """The size of each row's truth, the price of missing all of it, and its number of known cells."""
        assert isinstance(self.task.cost, FormulaCost)
        n_known = None if self.task.known is None else self.known.sum(axis=1)
        return self.truth.sum(axis=1, dtype=np.float64), self.task.Y @ self.task.cost.price_table[0][0], n_known
