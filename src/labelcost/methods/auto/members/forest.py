"""A forest whose leaves hold label sets. A row's held-out output comes from the trees that did not see it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy import sparse

from labelcost.core.arrays import Array, Matrix
from labelcost.core.progress import Advance
from labelcost.learners.forest.blurring import blurred, fewest_rows_a_leaf
from labelcost.learners.forest.classes import Classes, find_classes, with_fewer_rare_classes
from labelcost.learners.forest.forest import SUBSAMPLE, Forest, GrownTree, assemble_forest, tree_grower
from labelcost.learners.points import SparseFactor
from labelcost.methods.auto.members.member import FittedMember, Member, MemberSpec, TrainingSet, Views, Widths
from labelcost.parallel.threads import row_chunks, run_jobs

_WEIGHT_OF_IMPUTED_CELL = 0.1
_ROWS_AT_ONCE = 1024
# These are enough to give label sets.
_FEW_TREES = 20
_FEW_CENTRES = 400
_FEW_ROWS_A_TREE = 4000
_SMALL_SUBSAMPLE = 0.25
_FRACTION_OF_TREES_ON_WORDS = 0.4


@dataclass(frozen=True, eq=False)
class ForestMember(Member, kind="models.forest_member"):
    """The classes in the leaves of `forest` are the label `sets` of training, (classes, K) in CSR.

    `unknown` is 1 at the cells of `sets` that were imputed, which count for little in the member's own outputs.
    If it `holds_rows`, the forest was grown on the training rows as they were, and its leaves enclose them.
    """

    forest: Forest
    sets: Matrix
    unknown: Matrix = None
    holds_rows: bool = True

    def __post_init__(self) -> None:
        has_every_set = sparse.issparse(self.sets) and self.sets.shape[0] == self.forest.leaves.shape[1]
        self.require(has_every_set, "its leaves hold other sets")
        self.require(_holds_ones(self.sets), "its sets are not sets")
        if self.unknown is not None:
            has_their_shape = sparse.issparse(self.unknown) and self.unknown.shape == self.sets.shape
            self.require(has_their_shape and _holds_ones(self.unknown), "stray cells")

    def accepts(self, plain: Widths, viewed: Widths, n_labels: int) -> bool:
        return self.forest.width == sum(plain) and self.sets.shape[1] == n_labels

    def leaf_weights(self, views: Views) -> Matrix:
        """The weight of each of the `sets` in the leaves that a row reaches, (n, classes) in CSR."""
        return self.forest.leaf_weights(views.plain)

    def marginals(self, leaf_weights: Matrix) -> Array:
        """The weighted mean of the sets."""
        positives = self._weighted_sets.premultiply(leaf_weights)
        if self.unknown is None:
            return positives
        total = 1 - (1 - _WEIGHT_OF_IMPUTED_CELL) * self._unknown.premultiply(leaf_weights)
        return positives / np.maximum(total, _WEIGHT_OF_IMPUTED_CELL)

    def outputs(self, views: Views) -> Array:
        return self.marginals(self.leaf_weights(views))

    def log_odds(self, outputs: Array, prior: Array) -> Array:
        """The outputs are often exactly 0 or 1, so they are smoothed. A rare label's are smoothed less at 0."""
        smoothing = 0.02 * np.minimum(1, 4 * np.sqrt(prior))
        return np.log(outputs + smoothing + 1e-3) - np.log(1.02 - np.minimum(outputs, 1))

    @property
    def n_parameters(self) -> int:
        return 3 * len(self.forest.feature)

    def quantised(self, views: Views) -> Self:
        n_dense, _ = views.plain.widths
        return replace(self, forest=self.forest.quantised(n_dense))

    @cached_property
    def _weighted_sets(self) -> SparseFactor:
        sets = sparse.csr_matrix(self.sets, dtype=np.float32)
        if self.unknown is not None:
            sets = sets - (1 - _WEIGHT_OF_IMPUTED_CELL) * sets.multiply(self.unknown)
        return SparseFactor(sets)

    @cached_property
    def _unknown(self) -> SparseFactor:
        return SparseFactor(self.unknown)


@dataclass(frozen=True, kw_only=True)
class ForestSpec(MemberSpec):
    """Unless rows may be kept, up to `n_centres` centres take the place of the rows whose label set is rare.

    On words, trees are deep and slow and add less, so there are fewer than `n_trees`. In a forest that
    `is_small`, each tree learns from fewer of the rows.
    """

    relative_time = 2

    n_trees: int
    n_centres: int = 2000
    is_small: bool = False
    is_prunable: bool = False  # The ensemble needs its label sets.

    @property
    def race_order(self) -> int:
        return 4

    def for_trial(self) -> Self:
        return replace(self, n_trees=min(self.n_trees, _FEW_TREES), n_centres=min(self.n_centres, _FEW_CENTRES))

    def after_losing(self) -> Self:
        return replace(self.for_trial(), is_small=True)

    def jobs(self, training: TrainingSet, advance: Advance) -> list[Callable[[], GrownTree]]:
        task = training.task
        classes = _classes(training)
        points = training.views.plain
        if not task.keep_rows:
            clusters = partial(training.clusters, self.n_centres * training.size_factor)
            points = blurred(points, classes.of_rows, training.views.viewed, clusters)
        rows = (points, classes.of_rows, classes.targets, task.weights)
        subsample = np.clip(_FEW_ROWS_A_TREE / task.n_rows, _SMALL_SUBSAMPLE, SUBSAMPLE) if self.is_small else SUBSAMPLE
        grow = tree_grower(
            *rows,
            subsample=subsample,
            candidates_a_row=1,
            min_samples_leaf=1 if task.keep_rows else fewest_rows_a_leaf(points),
            seed=task.seed,
            cv_groups=task.cv_groups,
        )
        n_trees = self.n_trees
        if training.is_mostly_sparse:
            n_trees = max(min(n_trees, _FEW_TREES), round(_FRACTION_OF_TREES_ON_WORDS * n_trees))

        def grow_and_report(number: int) -> GrownTree:
            tree = grow(number)
            advance(1 / n_trees)
            return tree

        return [partial(grow_and_report, number) for number in range(n_trees)]

    def combine(self, training: TrainingSet, results: list[GrownTree]) -> FittedMember:
        task = training.task
        points = training.views.plain
        classes = _classes(training)
        forest, out_of_bag = assemble_forest(results, sum(points.widths))
        sets = sparse.csr_matrix(classes.sets)
        unknown = sparse.csr_matrix(classes.unknown, dtype=np.int8) if classes.unknown.any() else None
        member = ForestMember("forest", forest, sets, unknown, task.keep_rows)

        def predict_out_of_bag(rows: slice) -> tuple[Array, Matrix]:
            leaf_weights = forest.leaf_weights(points.take(rows), out_of_bag[rows])
            n_threshold_rows = max(0, training.n_threshold_rows - rows.start)
            return member.marginals(leaf_weights), leaf_weights[:n_threshold_rows]

        chunks = row_chunks(training.n_stacking_rows, _ROWS_AT_ONCE)
        marginals, leaf_weights = zip(*run_jobs(predict_out_of_bag, chunks, task.n_jobs), strict=True)
        return FittedMember(member, np.vstack(marginals), sparse.vstack(leaf_weights, format="csr"))


def _classes(training: TrainingSet) -> Classes:
    task = training.task
    classes = find_classes(training.sampled_labels, ~task.labels.known(), training.soft_labels)
    if task.keep_rows or not task.labels.has_unknown:
        return classes
    return with_fewer_rare_classes(classes)


def _holds_ones(cells: Matrix) -> bool:
    return bool((cells.data == 1).all() and cells.has_canonical_format)
