"""Fitting a tree's nodes on a cluster.

A subtree whose rows fit in one block is fitted where they are gathered, exactly as on one machine. A larger node has
its rows in several blocks, and its weights travel from block to block.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import getitem
from typing import NamedTuple, TypeAlias

import numpy as np
from distributed import Future

from labelcost.core.arrays import Array
from labelcost.learners.simd import LANES
from labelcost.methods.label_tree.growing import TreeLayout
from labelcost.methods.label_tree.layout import ChildBatch, TreeShape
from labelcost.methods.label_tree.nodes import (
    CHILDREN_AT_ONCE,
    Descent,
    NodeInputs,
    NodeWeights,
    SparseWeights,
    child_targets,
    row_C,
)
from labelcost.parallel.task_graph import TaskGraph
from labelcost.partitioned.shards import Rows

# The weights of some batches of children, by the first child of each.
Weights: TypeAlias = dict[int, SparseWeights]

_LEAST_WEIGHTS_AT_ONCE = 2**24


class TreePlan(NamedTuple):
    """What a worker needs beside the rows."""

    shape: TreeShape
    scales: Array
    C: float
    n_passes: int

    def inputs(self, rows: Rows) -> NodeInputs:
        return NodeInputs(rows.X, row_C(self.C, rows.weights), rows.is_held, self.scales, self.n_passes)


class NodeJob(NamedTuple):
    """Some nodes' `Weights` before they learnt from the held-out rows, and at the end. `work` counts values."""

    without_held_out: Future
    final: Future
    work: int


class _Turn(NamedTuple):
    """Some passes over a block's rows that are held out, or that are not, or with None over all."""

    batch: ChildBatch
    is_held: bool | None
    n_passes: int
    seed: int


@dataclass(frozen=True)
class TreeJobs:
    """Submits the jobs of one tree. `sizes` (shards, inner nodes) count the values of the rows that reach each node.

    A block of rows has about `block_values` at most. `stored_plan` is the `plan` on the cluster.
    """

    cluster: TaskGraph
    shards: Sequence[Future]
    plan: TreePlan
    stored_plan: Future
    sizes: Array
    block_values: int

    def jobs(self, parents: Sequence[int] = (0,)) -> Iterator[Callable[[int], NodeJob]]:
        """Those of these siblings and of all nodes below them. Each is started with the number of a worker."""
        shape = self.plan.shape
        sizes = self.sizes[:, parents].sum(axis=0)
        small = [parent for parent, size in zip(parents, sizes, strict=True) if size <= self.block_values]
        for run in runs_of_at_most(self.sizes[:, small].sum(axis=0), self.block_values):
            yield partial(self._subtrees, small[run])
        for parent in parents:
            if parent not in small:
                yield from self._large_node(parent)
                yield from self.jobs(_inner_children(shape, parent))

    def _subtrees(self, parents: list[int], worker: int) -> NodeJob:
        block = self._gather(slice(None), parents, worker)
        both = self.cluster.submit(_fit_subtrees, block, self.stored_plan, parents, worker=worker)
        work = self.sizes[:, _inner_nodes_from(self.plan.shape, parents)].sum()
        return NodeJob(self.cluster.submit(getitem, both, 0), self.cluster.submit(getitem, both, 1), int(work))

    def _large_node(self, parent: int) -> Iterator[Callable[[int], NodeJob]]:
        n_weights = max(_LEAST_WEIGHTS_AT_ONCE, 2 * self.block_values)  # They take as much memory as a block.
        n_vectors = max(1, n_weights // max(1, int(np.count_nonzero(self.plan.scales))) // LANES)
        batches = self.plan.shape.child_batches(parent, min(n_vectors * LANES, CHILDREN_AT_ONCE))
        for batch in batches:
            yield partial(self._descend_through_blocks, batch, int(self.sizes[:, parent].sum()) // len(batches))

    def _descend_through_blocks(self, batch: ChildBatch, work: int, worker: int) -> NodeJob:
        """The passes of `fit_node`, a block at a time. Each block keeps the dual variables of its rows."""
        if batch.parent:
            runs = runs_of_at_most(self.sizes[:, batch.parent], self.block_values)
            blocks = [self._gather(run, [batch.parent], worker + each) for each, run in enumerate(runs)]
        else:  # Every row reaches the root, and the shards lie on the workers in turn.
            blocks = list(self.shards)
            worker = 0
        submit = self.cluster.submit
        rng = np.random.default_rng([self.plan.shape.seed, batch.first])
        node = None
        duals: list[Future | None] = [None] * len(blocks)

        def go_round(is_held: bool | None, n_passes: int = 1) -> None:
            nonlocal node
            for each in rng.permutation(len(blocks)).tolist():
                turn = _Turn(batch, is_held, n_passes, int(rng.integers(2**63)))
                both = submit(_descend, blocks[each], self.stored_plan, turn, node, duals[each], worker=worker + each)
                node = submit(getitem, both, 0, worker=worker + each)
                duals[each] = submit(getitem, both, 1, worker=worker + each)

        for _ in range(self.plan.n_passes):
            go_round(is_held=False)
        without_held_out = submit(_pruned, node, batch)
        go_round(is_held=True, n_passes=self.plan.n_passes - 1)
        go_round(is_held=None)
        return NodeJob(without_held_out, submit(_pruned, node, batch), work)

    def _gather(self, run: slice, parents: list[int], worker: int) -> Future:
        """The rows that reach any of the `parents`, from a run of the shards."""
        shards = list(enumerate(self.shards))[run]
        if parents == [0]:
            return self.cluster.submit(Rows.gather, [shard for _, shard in shards], worker=worker)
        labels = np.concatenate([self.plan.shape.labels_under(parent) for parent in parents])
        pieces = [self.cluster.submit(Rows.with_any_of, shard, labels, worker=number) for number, shard in shards]
        return self.cluster.submit(Rows.gather, pieces, worker=worker)


def node_sizes(shard: Rows, plan: TreePlan) -> Array:
    """A row of `TreeJobs.sizes`. A row's labels count as values too, so that no row is free."""
    n_values = np.diff(shard.X.indptr).astype(np.int64) + np.diff(shard.Y.indptr)
    return np.asarray(plan.shape.reach(shard.Y)[: plan.shape.n_inner] @ n_values)


def runs_of_at_most(sizes: Sequence[int] | Array, most: float) -> list[slice]:
    """Runs of neighbours whose sizes add up to `most` at most. One that is larger is a run of its own."""
    runs = []
    start = 0
    total = 0
    for end, size in enumerate(sizes):
        if end > start and total + size > most:
            runs.append(slice(start, end))
            start = end
            total = 0
        total += size
    return [*runs, slice(start, len(sizes))] if len(sizes) else []


def _inner_children(shape: TreeShape, parent: int) -> list[int]:
    return list(range(shape.child_starts[parent], min(shape.child_starts[parent + 1], shape.n_inner)))


def _inner_nodes_from(shape: TreeShape, parents: list[int]) -> list[int]:
    nodes = list(parents)
    for node in nodes:  # The list grows on the way.
        nodes += _inner_children(shape, node)
    return nodes


def _fit_subtrees(rows: Rows, plan: TreePlan, parents: list[int]) -> tuple[Weights, Weights]:
    shape = plan.shape
    layout = TreeLayout(plan.inputs(rows), shape, shape.reach(rows.Y))
    without_held_out = {}
    final = {}
    for parent in _inner_nodes_from(shape, parents):
        for batch in shape.child_batches(parent):
            without_held_out[batch.first], final[batch.first] = layout.fit(batch)
    return without_held_out, final


def _descend(
    block: Rows, plan: TreePlan, turn: _Turn, node: NodeWeights | None, duals: Array | None
) -> tuple[NodeWeights, Array | None]:
    """The arguments are not changed, since Dask may need them again if a worker dies."""
    batch, is_held, n_passes, seed = turn
    if node is None:
        node = NodeWeights.zeros(plan.scales > 0, plan.scales, batch.end - batch.first)
    rows = np.arange(block.n_rows)
    positions = rows if is_held is None else rows[block.is_held == is_held]
    if not len(positions):
        return node, duals
    node = node.copy()
    targets = child_targets(rows, plan.shape.reach(block.Y)[batch.first : batch.end])
    descent = Descent(node, plan.inputs(block), rows, targets, None if duals is None else duals.copy())
    descent.learn_from(positions, n_passes, np.random.default_rng(seed))
    return node, descent.duals


def _pruned(node: NodeWeights, batch: ChildBatch) -> Weights:
    return {batch.first: node.pruned()}
