import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

from labelcost.learners import kernel as kernel_ridge
from tests.learners.synthetic import POINTS, TARGETS, X


def test_kernel_ridge_and_its_left_out_predictions_are_scikit_learn_s(monkeypatch):
    monkeypatch.setattr(kernel_ridge, "_PENALTIES", np.array([0.3]))
    weights = np.random.default_rng(1).uniform(0.5, 2, 80)
    weights /= weights.mean()
    ridge, left_out = kernel_ridge.fit_kernel_ridge(POINTS.take(slice(80)), TARGETS[:80], weights)
    gram = rbf_kernel(X[:100], gamma=ridge.gamma) + 1

    def reference(train, rows):
        model = KernelRidge(alpha=0.3, kernel="precomputed").fit(
            gram[np.ix_(train, train)], TARGETS[train], weights[train]
        )
        return model.predict(gram[np.ix_(rows, train)])

    assert ridge.outputs(POINTS.take(slice(80, 100))) == pytest.approx(reference(range(80), range(80, 100)), abs=1e-3)
    for row in (0, 41):
        assert left_out[row] == pytest.approx(reference(np.delete(np.arange(80), row), [row])[0], abs=1e-3)


def test_nystrom_with_nearly_every_row_is_the_exact_kernel():
    exact, nystrom = (
        kernel_ridge.fit_kernel_ridge(POINTS.take(slice(300)), TARGETS[:300], np.ones(300), n_landmarks=n)
        for n in (300, 299)
    )
    assert np.abs(exact[0].outputs(POINTS) - nystrom[0].outputs(POINTS)).mean() < 0.01
    assert np.abs(exact[1] - nystrom[1]).mean() < 0.01


def test_the_penalty_is_light_for_a_clean_target_and_heavy_for_noise():
    clean, noise = np.sin(X[:300, :1]), np.random.default_rng(2).standard_normal((300, 1))
    errors = [
        np.square(kernel_ridge.fit_kernel_ridge(POINTS.take(slice(300)), y, np.ones(300))[1] - y).mean() / y.var()
        for y in (clean, noise)
    ]
    assert errors[0] < 0.1 and 0.97 < errors[1] < 1.03
