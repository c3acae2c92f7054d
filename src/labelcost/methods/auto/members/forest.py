"""A forest whose leaves hold label sets, held out by the trees that did not see a row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from labelcost.arrays import Array, Matrix
from labelcost.learners.forest.forest import Forest, grow_forest
from labelcost.methods.auto.members.member import Fitted, Lesson, Member, Recipe, Views, Widths
from labelcost.threads import row_chunks, run_jobs


@dataclass(frozen=True, eq=False)
class ForestMember(Member, kind="models.forest_member"):
    """The groups in the leaves of `forest` are the label `sets` (groups, K) of training, in CSR."""

    forest: Forest
    sets: Matrix

    def __post_init__(self) -> None:
        fits = sparse.issparse(self.sets) and self.sets.shape[0] == self.forest.leaves.shape[1]
        self.require(fits, "its leaves hold other sets")
        self.require((self.sets.data == 1).all() and self.sets.has_canonical_format, "its sets are not sets")

    def shares(self, rows: Views) -> Matrix:
        if self not in rows.found:
            rows.found[self] = self.forest.shares(rows.plain)
        return rows.found[self]

    def fits(self, plain: Widths, viewed: Widths, n_labels: int) -> bool:
        return self.forest.width == sum(plain) and self.sets.shape[1] == n_labels

    def outputs(self, rows: Views) -> Array:
        return self.marginals(self.shares(rows))

    def marginals(self, shares: Matrix) -> Array:
        return (shares @ self._sets).toarray()

    def log_odds(self, outputs: Array, prior: Array) -> Array:
        return np.log(outputs + 0.02 * np.minimum(1, 4 * np.sqrt(prior)) + 1e-3) - np.log(1.02 - np.minimum(outputs, 1))

    @cached_property
    def _sets(self) -> Matrix:
        return sparse.csr_matrix(self.sets, dtype=np.float32)


@dataclass(frozen=True, kw_only=True)
class Trees(Recipe):
    n_trees: int

    def jobs(self, lesson: Lesson) -> tuple[()]:
        """None, since a forest has threads of its own."""
        return ()

    def joined(self, lesson: Lesson, results: list[None]) -> Fitted:
        task, points, (sets, which) = lesson.task, lesson.rows.plain, lesson.task.label_sets
        forest, left_out = grow_forest(
            points, which, sets, task.weights, n_trees=self.n_trees, seed=task.seed, n_jobs=task.n_jobs
        )
        member = ForestMember("forest", forest, sparse.csr_matrix(sets))

        def chunk(rows: slice) -> tuple[Array, Matrix]:
            shares = forest.shares(points.take(rows), left_out[rows])
            return member.marginals(shares), shares[: max(0, lesson.n_priced - rows.start)]

        marginals, shares = zip(*run_jobs(chunk, row_chunks(lesson.n_judged, 1024), task.n_jobs), strict=True)
        return Fitted(member, np.vstack(marginals), sparse.vstack(shares, format="csr"))
