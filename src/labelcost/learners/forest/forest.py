"""A forest of extremely randomised trees, whose leaves keep the classes of their training rows.

A class is a distinct row of the targets, such as a label set. A new row gets a weight for each class, so one forest
gives a whole distribution, and the mean of any function of the class.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from labelcost.core.arrays import Array, Matrix, csr
from labelcost.core.compiled import kernel
from labelcost.core.parts import Part
from labelcost.learners.forest.trees import MOST_CANDIDATES, Scratch, grow_tree
from labelcost.learners.points import Points, SparseFactor, csr_arrays
from labelcost.learners.quantisation import truncate_mantissas
from labelcost.learners.simd import LANES
from labelcost.parallel.threads import row_chunks

# Beyond these, deeper trees cost more time and room in the file than they gain.
_MOST_ROWS_A_TREE = 15_000
_ROWS_FOR_FULL_TREES = 8000
SUBSAMPLE = 0.75
# A tree gets at least so many groups if it can, and then only some of their rows.
_FEW_GROUPS = 100
_BITS_OF_A_SPARSE_THRESHOLD = 6
_CELLS_AT_ONCE = 2**18
_TRAVERSALS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Forest(Part, kind="learners.forest"):
    """All trees' nodes in one list. A row goes to `child + 1` if its `feature` is above `threshold`, else to `child`.

    At a leaf, `feature` is -1 and `child` is a row of `leaves`, which holds each class's weight in that leaf. `roots`
    are each tree's first node. The `width` features are numbered as in `Points`, with the dense ones first.
    """

    width: int
    roots: Array
    feature: Array
    threshold: Array
    child: Array
    leaves: Matrix

    def __post_init__(self) -> None:
        self.require(sparse.issparse(self.leaves) and (self.leaves.data > 0).all(), "its leaves hold no shares")
        self.require(self.leaves.getnnz(axis=1).all(), "a leaf is empty")
        self.require_array("feature", np.int32, None)
        n_nodes = len(self.feature)
        self.require_array("roots", np.int32, None, below=n_nodes)
        self.require_array("threshold", np.float32, n_nodes)
        self.require_array("child", np.int32, n_nodes, below=n_nodes)
        self.require(len(self.roots) and max(self.feature.max(), 0) < self.width, "a feature is out of range")
        # Children come after their parent, so every traversal ends.
        is_sound_split = (self.child > np.arange(n_nodes)) & (self.child < n_nodes - 1)
        is_sound_leaf = self.child < self.leaves.shape[0]
        self.require(np.where(self.feature < 0, is_sound_leaf, is_sound_split).all(), "a child is out of range")

    def leaf_weights(self, points: Points, uses_tree: Array | None = None) -> Matrix:
        """Each class's mean weight in the leaves that a row reaches, as (n, classes) CSR.

        `uses_tree` (n, trees) limits each row to some trees, as for out-of-bag predictions.
        """
        n_classes = self.leaves.shape[1]
        chunk_rows = min(_TRAVERSALS_AT_ONCE, _CELLS_AT_ONCE // max(self.width, n_classes))
        cells = [np.zeros(0, np.intp)]
        values = [np.zeros(0, np.float32)]
        for rows in row_chunks(len(points), chunk_rows):
            weights = self._leaves.premultiply(self._visits(points, rows, uses_tree)).ravel()
            nonzero = (weights > 0).nonzero()[0]
            cells.append(nonzero + rows.start * n_classes)
            values.append(weights[nonzero])
        all_cells = np.concatenate(cells)
        starts = all_cells.searchsorted(np.arange(len(points) + 1) * n_classes)
        return csr(np.concatenate(values), all_cells % n_classes, starts, (len(points), n_classes))

    def quantised(self, n_dense: int) -> "Forest":
        """With fewer digits. A sparse threshold was random, and moves towards 0, so what it set apart stays so."""
        truncated = truncate_mantissas(self.threshold, _BITS_OF_A_SPARSE_THRESHOLD)
        return replace(self, threshold=np.where(self.feature < n_dense, self.threshold, truncated))

    def _visits(self, points: Points, rows: slice, uses_tree: Array | None) -> Matrix:
        """A CSR matrix (rows, leaves) with an equal weight for each leaf that a row reaches."""
        leaves = self._apply(points, rows)
        n_rows, n_trees = leaves.shape
        if uses_tree is None:
            starts = np.arange(n_rows + 1) * n_trees
            weights = np.full(leaves.size, 1 / n_trees, np.float32)
        else:
            leaves = leaves[uses_tree[rows]]
            n_used = uses_tree[rows].sum(axis=1)
            starts = np.append(0, n_used.cumsum())
            weights = (1 / n_used.repeat(n_used)).astype(np.float32)
        return csr(weights, leaves.ravel(), starts, (n_rows, self.leaves.shape[0]))

    def _apply(self, points: Points, rows: slice) -> Array:
        """The leaf that each of these rows reaches in each tree, (rows, trees)."""
        dense = points.dense[rows]
        n_rows, n_dense = dense.shape
        starts = points.sparse.indptr[rows.start : rows.stop + 1]
        entries = slice(starts[0], starts[-1])
        entry_rows = np.arange(n_rows).repeat(starts[1:] - starts[:-1])
        X = np.zeros((n_rows, self.width), np.float32)
        X[:, :n_dense] = dense
        X[:, n_dense:][entry_rows, points.sparse.indices[entries]] = points.sparse.data[entries]

        leaves = np.empty((n_rows, len(self.roots)), np.int32)
        traversals = np.empty((_TRAVERSALS_AT_ONCE, 3), np.uint32)
        _find_leaves(X, self.roots, self.feature, self.threshold, self.child, traversals, leaves)
        return leaves

    @cached_property
    def _leaves(self) -> SparseFactor:
        return SparseFactor(self.leaves)


class GrownTree(NamedTuple):
    """One tree, as in `Forest`. `out_of_bag` marks the rows whose group it did not learn from."""

    feature: Array
    threshold: Array
    child: Array
    leaves: Matrix
    out_of_bag: Array


def tree_grower(
    points: Points,
    classes: Array,
    targets: Array,
    weights: Array,
    *,
    subsample: float = SUBSAMPLE,
    candidates_a_row: int = MOST_CANDIDATES,
    min_samples_leaf: int = 1,
    seed: int,
    cv_groups: Array | None,
) -> Callable[[int], GrownTree]:
    """A function from a tree's number to that tree, so that the trees can be grown in any order.

    Each row's targets are `targets[classes]`. Each tree learns from its own `subsample` of the `cv_groups`. A node
    tries no more dense splits than `candidates_a_row` for each of its rows, and twice as many sparse ones.
    """
    n_rows = len(points)
    n_dense, n_sparse = points.widths
    cv_groups = np.arange(n_rows) if cv_groups is None else cv_groups
    n_groups = cv_groups.max() + 1
    row_fraction = min(subsample, _MOST_ROWS_A_TREE / n_rows)
    group_fraction = min(subsample, max(row_fraction, _FEW_GROUPS / n_groups))
    if n_rows > _ROWS_FOR_FULL_TREES:
        min_samples_leaf = max(min_samples_leaf, 3)
    n_candidates = _n_candidates(n_dense, points.sparse.nnz / n_rows)

    # Centred and scaled, the targets' sums keep their precision in float32.
    mean = np.bincount(classes, weights, len(targets)) @ targets / weights.sum()
    centred = (targets - mean).astype(np.float32)
    centred /= max(np.abs(centred).max(), 1e-30)
    weights = (weights / weights.mean()).astype(np.float32)
    classes = classes.astype(np.int32)
    X = (np.ascontiguousarray(points.dense.T), *csr_arrays(points.sparse))

    def grow(number: int) -> GrownTree:
        rng = np.random.default_rng([seed, number])
        in_bag = (rng.random(n_groups) < group_fraction)[cv_groups]
        if not in_bag.any():
            in_bag[:] = True
        rows = np.flatnonzero(in_bag).astype(np.uint32)
        if group_fraction > row_fraction and len(rows) > _MOST_ROWS_A_TREE:
            rows = np.sort(rng.choice(rows, _MOST_ROWS_A_TREE, replace=False))

        vectors = _projected(centred, rng)[classes]
        vectors[:, -1] = 1
        vectors *= weights[:, None]

        feature, child, leaf_ends = np.empty((3, 2 * len(rows)), np.int32)
        threshold = np.zeros(2 * len(rows), np.float32)
        random_state = rng.integers(1, 2**63, 1, dtype=np.uint64)
        settings = (Scratch.of(len(rows), n_sparse), *n_candidates, candidates_a_row, min_samples_leaf, random_state)
        n_nodes = grow_tree(*X, vectors, classes, rows, *settings, feature, threshold, child, leaf_ends)

        n_leaves = (n_nodes + 1) // 2
        leaves = _leaf_matrix(classes[rows], weights[rows], leaf_ends[:n_leaves], len(targets))
        return GrownTree(feature[:n_nodes].copy(), threshold[:n_nodes].copy(), child[:n_nodes].copy(), leaves, ~in_bag)

    return grow


def assemble_forest(trees: Sequence[GrownTree], width: int) -> tuple[Forest, Array]:
    """The trees as one forest, and for which of them each training row is out of bag, (n, trees)."""
    roots = np.cumsum([0, *(len(tree.feature) for tree in trees[:-1])], dtype=np.int32)
    first_leaves = np.cumsum([0, *(tree.leaves.shape[0] for tree in trees[:-1])], dtype=np.int32)
    children = [
        tree.child + np.where(tree.feature < 0, first_leaf, root)
        for tree, root, first_leaf in zip(trees, roots, first_leaves, strict=True)
    ]
    forest = Forest(
        width,
        roots,
        feature=np.concatenate([tree.feature for tree in trees]),
        threshold=np.concatenate([tree.threshold for tree in trees]),
        child=np.concatenate(children),
        leaves=sparse.vstack([tree.leaves for tree in trees], format="csr"),
    )
    return forest, np.column_stack([tree.out_of_bag for tree in trees])


def _n_candidates(n_dense: int, nonzeros_a_row: float) -> tuple[int, int]:
    """How many dense and how many sparse splits to try at a node."""
    usual = min(n_dense, max(4, n_dense // 3))
    in_proportion = MOST_CANDIDATES * n_dense // max(1, int(n_dense + nonzeros_a_row)) + 1
    of_dense = min(usual, in_proportion, MOST_CANDIDATES // 2)
    of_sparse = min(int(np.ceil(4 * nonzeros_a_row)), MOST_CANDIDATES - of_dense)
    return of_dense, of_sparse


def _projected(targets: Array, rng: np.random.Generator) -> Array:
    """The targets as one SIMD vector a row. If they would leave no lane for the weight, it is a random projection."""
    if targets.shape[1] < LANES:
        return targets @ np.eye(targets.shape[1], LANES, dtype=np.float32)
    return targets @ rng.standard_normal((targets.shape[1], LANES), dtype=np.float32)


def _leaf_matrix(classes: Array, weights: Array, leaf_ends: Array, n_classes: int) -> Matrix:
    """Each class's fraction of each leaf's weight, from rows that are sorted by leaf."""
    starts = np.append(0, leaf_ends)
    leaf_totals = np.add.reduceat(weights, starts[:-1])
    fractions = weights / np.repeat(leaf_totals, np.diff(starts))
    leaves = csr(np.maximum(fractions, 1e-30), classes, starts, (len(leaf_ends), n_classes))
    leaves.sum_duplicates()
    return leaves


@kernel
def _find_leaves(
    X: Array, roots: Array, feature: Array, threshold: Array, child: Array, traversals: Array, leaves: Array
) -> None:
    """Many traversals, each a row, a tree and a node, take their steps in turn. Their waits for memory then overlap."""
    next_row = 0
    next_tree = 0
    while next_tree < len(roots):
        n_active = 0
        while n_active < len(traversals) and next_tree < len(roots):
            traversals[n_active, 0] = next_row
            traversals[n_active, 1] = next_tree
            traversals[n_active, 2] = roots[next_tree]
            n_active += 1
            next_row += 1
            if next_row == len(X):
                next_row = 0
                next_tree += 1

        # No step branches, since the processor could not guess which way. So every step writes a leaf, which the last
        # one makes right, and writes its traversal back, where the next overwrites it if it has ended.
        while n_active:
            n_going = 0
            for i in range(n_active):
                row = traversals[i, 0]
                tree = traversals[i, 1]
                node = traversals[i, 2]
                is_split = feature[node] >= 0
                leaves[row, tree] = child[node]
                goes_right = X[row, np.uintp(feature[node] * is_split)] > threshold[node]
                next_node = child[node] + goes_right
                traversals[n_going, 0] = row
                traversals[n_going, 1] = tree
                traversals[n_going, 2] = next_node
                n_going += is_split
            n_active = n_going
