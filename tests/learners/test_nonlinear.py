import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

from labelcost.learners import kernel as kernel_ridge
from labelcost.learners.forest.forest import grow_forest
from labelcost.learners.points import Points

RNG = np.random.default_rng(0)
X = np.hstack([RNG.standard_normal((900, 3)), RNG.standard_normal((900, 20)) * (RNG.random((900, 20)) < 0.2)])
TARGETS = np.column_stack([np.sin(2 * X[:, 0]), X[:, 1] * (X[:, 3] < 0), X[:, 4] > 0]) + RNG.normal(0, 0.2, (900, 3))
POINTS = Points(X[:, :3].astype(np.float32), sparse.csr_matrix(X[:, 3:], dtype=np.float32))


def test_the_forest_is_as_good_as_scikit_learn_s_and_left_out_rows_show_it():
    forest, left_out = grow_forest(POINTS.take(slice(600)), np.arange(600), TARGETS[:600], np.ones(600), n_trees=100)
    reference = ExtraTreesRegressor(100, max_features=1 / 3, random_state=0).fit(X[:600], TARGETS[:600])
    error = np.square(forest.shares(POINTS.take(slice(600, None))) @ TARGETS[:600] - TARGETS[600:]).mean()
    assert error < 1.15 * np.square(reference.predict(X[600:]) - TARGETS[600:]).mean()

    shares = forest.shares(POINTS.take(slice(600)), left_out)
    assert not shares.diagonal().any() and shares.sum(axis=1) == pytest.approx(np.ones((600, 1)), abs=1e-5)
    assert np.square(shares @ TARGETS[:600] - TARGETS[:600]).mean() == pytest.approx(error, rel=0.3)


def test_a_training_row_lands_in_the_leaf_that_holds_it():
    forest, _ = grow_forest(POINTS, np.arange(900), TARGETS, np.ones(900), n_trees=1, share=1)
    assert (forest.shares(POINTS).diagonal() > 0).all()


def test_kernel_ridge_and_its_left_out_predictions_are_scikit_learn_s(monkeypatch):
    monkeypatch.setattr(kernel_ridge, "_PENALTIES", np.array([0.3]))
    weights = RNG.uniform(0.5, 2, 80)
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
