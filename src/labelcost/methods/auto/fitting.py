"""Fitting each member, with its outputs on rows that it did not learn from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from labelcost.arrays import Array, Matrix
from labelcost.learners.forest.forest import grow_forest
from labelcost.learners.kernel import fit_kernel_ridge
from labelcost.learners.linear.rough_logistic import fit_logistic
from labelcost.learners.losses import Logistic
from labelcost.learners.network import fit_network
from labelcost.methods.auto.members import (
    ForestMember,
    KernelMember,
    LinearMember,
    Member,
    NetworkMember,
    Views,
    narrowed,
)
from labelcost.methods.base.task import Task
from labelcost.threads import row_chunks, run_jobs

_MOST_NETWORK_COLUMNS = 24_000
_ROWS_TO_CHOOSE_C = 300


class Fitted(NamedTuple):
    member: Member
    held_out: Array


@dataclass(frozen=True, eq=False)
class Members:
    """Held-out outputs are for the first `n_judged` rows, which are a random sample."""

    task: Task
    rows: Views
    folds: list[tuple[Array, Array]]
    n_judged: int

    def linear(self, on_view: bool, focused: bool) -> Fitted:
        """Logistic regression, with the C that the first folds like best."""
        task, points = self.task, self.rows.viewed if on_view else self.rows.plain
        unit = (2.5 if focused else 5.0) / max(float(points.squared_norms.mean()), 1e-12)

        def fit(rows: Array | slice, step: int) -> Array:
            return fit_logistic(points.take(rows), task.Y[rows], task.weights[rows], unit * 3.0**step, focused)

        found: dict[tuple[int, int], Array] = {}

        def outputs(fold: int, step: int) -> Array:
            train, held = self.folds[fold]
            if (fold, step) not in found:
                found[fold, step] = np.clip(points.take(held).times(fit(train, step)), -9, 9).astype(np.float32)
            return found[fold, step]

        def loss(step: int) -> float:
            total, n_rows = 0.0, 0
            for fold, (_, held) in enumerate(self.folds):
                if n_rows < _ROWS_TO_CHOOSE_C:
                    of_fold = Logistic(task.Y[held, None].astype(np.float32), task.weights[held])
                    total, n_rows = total + of_fold.value(outputs(fold, step)[:, None]).sum(), n_rows + len(held)
            return total

        step, direction = (1, 1) if loss(1) < loss(0) else (0, -1)
        while abs(step) < 4 and loss(step + direction) < loss(step):
            step += direction
        name = "focused linear" if focused else "linear" if on_view else "plain linear"
        member = LinearMember(name, on_view, np.ascontiguousarray(fit(slice(None), step)))
        return Fitted(member, self._gathered([outputs(fold, step) for fold in range(len(self.folds))]))

    def kernel(self, sharpness: float, n_landmarks: int) -> Fitted:
        task, rows = self.task, slice(0, self.n_judged)
        given = self.rows.viewed.take(rows), task.Y[rows], task.weights[rows]
        ridge, left_out = fit_kernel_ridge(
            *given, sharpness=sharpness, n_landmarks=n_landmarks * self._capacity, seed=task.seed
        )
        return Fitted(KernelMember(f"kernel {sharpness:g}", ridge), left_out)

    def network(self, fold: int, repeat: int) -> Fitted:
        """One fold's network, with outputs for that fold's rows only."""
        task, (train, held) = self.task, self.folds[fold]
        counts = np.bincount(self.rows.viewed.sparse.indices, minlength=self.rows.viewed.widths[1])
        columns = np.sort(np.argsort(-counts, kind="stable")[:_MOST_NETWORK_COLUMNS]).astype(np.int64)
        points = narrowed(self.rows.viewed, columns)
        width = 256 * self._capacity if sum(points.widths) <= 8000 else 128
        network = fit_network(points, task.Y, task.weights, train, held, width, task.seed + 100 * repeat + fold)
        outputs = [network.log_odds(points.take(held[rows])).astype(np.float32) for rows in row_chunks(len(held), 4096)]
        return Fitted(NetworkMember("network", columns, (network,)), np.vstack(outputs))

    def networks(self, fitted: list[Fitted]) -> Fitted:
        """The networks of all folds and repeats, repeat by repeat, as one member."""
        members = [one.member for one in fitted if isinstance(one.member, NetworkMember)]
        member = NetworkMember("network", members[0].columns, tuple(one.networks[0] for one in members))
        n_folds = len(self.folds)
        by_fold = [np.mean([one.held_out for one in fitted[fold::n_folds]], axis=0) for fold in range(n_folds)]
        return Fitted(member, self._gathered(by_fold))

    def forest(self, n_trees: int, n_shares: int) -> tuple[Fitted, Matrix]:
        """The forest, and its held-out shares of the training sets for the first `n_shares` rows."""
        task, points, (sets, which) = self.task, self.rows.plain, self.task.label_sets
        forest, left_out = grow_forest(
            points, which, sets, task.weights, n_trees=n_trees, seed=task.seed, n_jobs=task.n_jobs
        )
        member = ForestMember("forest", forest, sparse.csr_matrix(sets))

        def chunk(rows: slice) -> tuple[Array, Matrix]:
            shares = forest.shares(points.take(rows), left_out[rows])
            return member.marginals(shares), shares[: max(0, n_shares - rows.start)]

        marginals, shares = zip(*run_jobs(chunk, row_chunks(self.n_judged, 1024), task.n_jobs), strict=True)
        return Fitted(member, np.vstack(marginals)), sparse.vstack(shares, format="csr")

    @property
    def _capacity(self) -> int:
        """Many labels have more to learn, and share the price of a larger kernel and network."""
        return 2 if self.task.n_labels >= 100 else 1

    def _gathered(self, by_fold: list[Array]) -> Array:
        outputs = np.zeros((self.n_judged, self.task.n_labels), dtype=np.float32)
        for (_, held), of_fold in zip(self.folds, by_fold, strict=True):
            outputs[held[held < self.n_judged]] = of_fold[held < self.n_judged]
        return outputs
