"""Kernel ridge regression on the view, held out in closed form."""

from dataclasses import dataclass

import numpy as np

from labelcost.arrays import Array
from labelcost.learners.kernel import KernelRidge, fit_kernel_ridge
from labelcost.methods.auto.members.member import Fitted, Lesson, Member, Recipe, Views, Widths


@dataclass(frozen=True, eq=False)
class KernelMember(Member, kind="models.kernel_member"):
    """`ridge` estimates each label's probability from the viewed points."""

    ridge: KernelRidge

    def fits(self, plain: Widths, viewed: Widths, n_labels: int) -> bool:
        return self.ridge.landmarks.widths == viewed and self.ridge.coefficients.shape[1] == n_labels

    def outputs(self, rows: Views) -> Array:
        landmarks = self.ridge.landmarks  # Kernels of several sharpnesses have the same ones.
        if landmarks.checksum not in rows.found:
            rows.found[landmarks.checksum] = rows.viewed.squared_distances(landmarks)
        return self.ridge.at_distances(rows.found[landmarks.checksum])

    def log_odds(self, outputs: Array, prior: Array) -> Array:
        """A regression can leave [0, 1], so both ends are softened, by about its noise for a label this rare."""
        softness = np.sqrt(prior * (1 - prior)) / 8 + 0.005
        shares = np.array([outputs, 1 - outputs])
        bend = softness * np.log1p(np.exp(-np.minimum(np.abs(shares) / softness, 30)))
        softened = np.log(np.maximum(shares, 0) + bend + 1e-4)
        return softened[0] - softened[1]


@dataclass(frozen=True, kw_only=True)
class Kernel(Recipe):
    work = 2
    sharpness: float
    n_landmarks: int = 2000

    def fit(self, lesson: Lesson) -> Fitted:
        task, rows = lesson.task, slice(lesson.n_judged)
        given = lesson.rows.viewed.take(rows), lesson.targets[rows], task.weights[rows]
        n_landmarks, units = self.n_landmarks * lesson.capacity, None if task.units is None else task.units[rows]
        with lesson.steps(1, usual_number=2 + lesson.n_judged // 1000) as step:
            ridge, left_out = fit_kernel_ridge(
                *given,
                sharpness=self.sharpness,
                n_landmarks=n_landmarks,
                seed=task.seed,
                units=units,
                banded=True,
                after_chunk=step,
            )
        return Fitted(KernelMember(f"kernel {self.sharpness:g}", ridge), left_out)
