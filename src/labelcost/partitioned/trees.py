"""Growing label trees on a cluster. A finished tree stays there until it is written to the model file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import getitem
from typing import Any, NamedTuple, NoReturn

import numpy as np
from distributed import Future
from scipy import sparse

from labelcost.core.arrays import Array, Matrix
from labelcost.core.errors import InputError
from labelcost.core.progress import meter
from labelcost.metadata import Block
from labelcost.methods.base.estimator import TreeSettings
from labelcost.methods.label_tree.growing import assemble
from labelcost.methods.label_tree.layout import TreeShape, TreeVariant
from labelcost.methods.label_tree.training import n_passes_for
from labelcost.methods.label_tree.tree import FittedTree
from labelcost.parallel.task_graph import TaskGraph
from labelcost.partitioned.nodes import NodeJob, TreeJobs, TreePlan, Weights, node_sizes
from labelcost.partitioned.shards import Totals, block_values
from labelcost.store.deferred import DeferredMatrix, EncodedArray, encoded_matrix


@dataclass(frozen=True, eq=False)
class RemoteTree(FittedTree):
    """A tree that can only be saved. Its own `weights` are empty, and the true ones are `deferred`."""

    deferred: DeferredMatrix = field(kw_only=True)

    def search(self, X: Matrix, beam: int, n_best: int, required: Array) -> NoReturn:
        raise InputError("this model's trees are still on the cluster. Load its file to predict with it.")

    def stored_fields(self) -> dict[str, Any]:
        stored = super().stored_fields()
        stored["weights"] = stored.pop("deferred")
        return stored


RemoteTree.kind = FittedTree.kind


class _TreeWeights(NamedTuple):
    """The results of a tree's `NodeJob`s so far."""

    without_held_out: list[Future]
    final: list[Future]


@dataclass(frozen=True)
class Forest:
    """Grows trees on the weighted `shards`. `totals` are of those, and `kinds` are their `Weighting`'s."""

    cluster: TaskGraph
    shards: Sequence[Future]
    totals: Totals
    kinds: Array
    blocks: tuple[Block, ...]

    def grow(
        self, label_vectors: Future, settings: TreeSettings, seed: int, search: Callable[[FittedTree], Any]
    ) -> tuple[list[RemoteTree], list[Any]]:
        """The final trees, and what `search` finds in each tree before that has learnt from the held-out rows."""
        cluster = self.cluster
        jobs_by_tree = self._plan(label_vectors, settings, seed)
        stored_search = cluster.store(search)
        found: list[Future] = []
        encoded: list[Future] = []

        def fit_nodes(start: Callable[[int], NodeJob], weights: _TreeWeights, worker: int) -> tuple[Future, float]:
            job = start(worker)
            weights.without_held_out.append(job.without_held_out)
            weights.final.append(job.final)
            return job.final, job.work

        total_work = sum(int(tree.sizes.sum()) for tree in jobs_by_tree)
        with meter("Growing the label trees", True, total_work) as advance:
            for number, tree in enumerate(jobs_by_tree):
                weights = _TreeWeights([], [])
                cluster.run_in_turn((partial(fit_nodes, start, weights) for start in tree.jobs()), advance)
                # A whole tree is large, so it is put together while the workers hold no blocks of rows.
                plan = tree.stored_plan
                found.append(cluster.submit(_search, weights.without_held_out, plan, stored_search, worker=2 * number))
                encoded.append(cluster.submit(_encode, weights.final, plan, worker=2 * number + 1))
                del weights
                cluster.wait([found[-1], encoded[-1]])
        trees = [self._remote_tree(tree.plan.shape, arrays) for tree, arrays in zip(jobs_by_tree, encoded, strict=True)]
        return trees, cluster.results(found)

    def _plan(self, vectors: Future, settings: TreeSettings, seed: int) -> list[TreeJobs]:
        cluster = self.cluster
        has_rows = self.totals.rows_by_label > 0
        variants = [TreeVariant.of_tree(number) for number in range(settings.n_trees)]
        with meter("Clustering the labels", True, len(variants)) as advance:
            clustering = [
                cluster.submit(variant.shape, vectors, has_rows, seed + number, worker=number)
                for number, variant in enumerate(variants)
            ]
            shapes = cluster.results(clustering, advance)
        jobs_by_tree = []
        for variant, shape in zip(variants, shapes, strict=True):
            scales = variant.scales(self.kinds, self.totals.frequencies, self.blocks)
            plan = TreePlan(shape, scales, settings.C, n_passes_for(self.totals.n_values))
            stored = cluster.store(plan)
            sizes = np.array(cluster.results(cluster.map(node_sizes, self.shards, stored)))
            most = block_values(self.totals, len(self.shards))
            jobs_by_tree.append(TreeJobs(cluster, self.shards, plan, stored, sizes, most))
        return jobs_by_tree

    def _remote_tree(self, shape: TreeShape, arrays: Future) -> RemoteTree:
        def fetch(position: int) -> EncodedArray:
            array: EncodedArray = self.cluster.result(self.cluster.submit(getitem, arrays, position))
            return array

        empty = sparse.csr_matrix((len(self.kinds) + 1, shape.n_nodes), dtype=np.int16)
        deferred = DeferredMatrix(empty.shape, *(partial(fetch, position) for position in range(3)))
        return RemoteTree(shape.child_starts, shape.labels, empty, shape.n_unplaced, deferred=deferred)


def _assembled(parts: Sequence[Weights], plan: TreePlan) -> FittedTree:
    return assemble(plan.shape, len(plan.scales), {first: each for part in parts for first, each in part.items()})


def _search(parts: Sequence[Weights], plan: TreePlan, search: Callable[[FittedTree], Any]) -> Any:
    return search(_assembled(parts, plan))


def _encode(parts: Sequence[Weights], plan: TreePlan) -> list[EncodedArray]:
    return encoded_matrix(_assembled(parts, plan).weights)
