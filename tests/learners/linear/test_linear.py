import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

from labelcost.learners.inputs import Inputs
from labelcost.learners.linear.learner import LinearLearner
from labelcost.learners.linear.rough_logistic import fit_logistic
from labelcost.learners.scaling import fit_scaling
from labelcost.methods.filter_tree.linear_layers import LinearLayers, Patience
from labelcost.methods.filter_tree.paths import Paths

RNG = np.random.default_rng(0)
WEIGHTS = RNG.uniform(0.2, 3, 300)
DENSE = RNG.standard_normal((300, 12))
DENSE = (DENSE - np.average(DENSE, 0, WEIGHTS)) / np.sqrt(np.cov(DENSE.T, aweights=WEIGHTS, ddof=0).diagonal())
FLAGS = (RNG.random((300, 60)) < 0.1).astype(float)
MATRICES = {"dense": DENSE, "sparse": sparse.csr_matrix(FLAGS), "mixed": np.hstack([FLAGS, DENSE])}
LOSSES = {"logistic": lambda m: np.logaddexp(0, -m), "squared_hinge": lambda m: np.maximum(0, 1 - m) ** 2}


def labels_for(X, n_labels):
    margins = X @ RNG.standard_normal((X.shape[1], n_labels)) + RNG.logistic(size=(300, n_labels))
    return (margins > np.quantile(margins, 0.75, axis=0)).astype(np.int8)


@pytest.mark.parametrize("kind", MATRICES)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("C", [0.01, 3])
def test_newton_reaches_liblinear_s_objective(kind, loss, C):
    X, Y = MATRICES[kind], labels_for(MATRICES[kind], 11)
    fitted = LinearLearner(C, loss).binary(Inputs(X, WEIGHTS), Y)
    settings = {"C": C, "tol": 1e-9, "intercept_scaling": 100, "max_iter": 10_000, "dual": False}
    liblinear = LogisticRegression(solver="liblinear", **settings) if loss == "logistic" else LinearSVC(**settings)
    for y, ours, margins in zip(Y.T, fitted.weights.T, fitted.outputs(X).T, strict=True):

        def objective(w, margins, y=y):
            return w @ w / 2 + C * WEIGHTS @ LOSSES[loss]((2 * y - 1) * margins)

        liblinear.fit(X, y, sample_weight=WEIGHTS)
        assert objective(ours, margins) == pytest.approx(
            objective(liblinear.coef_[0], liblinear.decision_function(X)), rel=3e-3
        )


@pytest.mark.parametrize("kind", MATRICES)
def test_a_layer_reaches_liblinear_s_objective_on_stacked_paths_from_a_warm_start(kind):
    X, paths = MATRICES[kind], Paths(RNG.integers(0, 2, (300, 4)))
    layers = LinearLayers(Inputs(X, WEIGHTS), 4, 900, C=0.2, link_scale=1.0, n_jobs=None)
    for _ in range(3):
        nodes = next(paths.last_layer_first())
        pull = RNG.standard_normal(len(nodes.ids)) + nodes.prefixes()[:, 0]
        layers.refit(nodes, pull, Patience(300, 1e-12))
        stacked = sparse.hstack([sparse.csr_matrix(X)[nodes.rows], nodes.prefixes()], format="csr")
        liblinear = LinearSVC(C=0.2, tol=1e-9, dual=False).fit(stacked, pull > 0, sample_weight=np.abs(pull))
        margins = layers.fitted().stepper(X)(nodes.rows, nodes.prefixes())
        assert margins == pytest.approx(liblinear.decision_function(stacked), abs=5e-3)
        paths.add(RNG.integers(0, 2, (300, 4)))


def test_regression_is_ridge():
    targets = DENSE[:, :3] * 5 + RNG.standard_normal((300, 3)) + 40
    fitted = LinearLearner(0.01).regress(Inputs(DENSE, WEIGHTS), targets)
    assert fitted.outputs(DENSE) == pytest.approx(Ridge(alpha=50).fit(DENSE, targets, WEIGHTS).predict(DENSE), abs=0.02)


def test_the_units_of_a_measurement_change_nothing():
    Y, moved = labels_for(DENSE, 3), DENSE * np.logspace(-6, 9, 12) + np.logspace(-4, 11, 12)
    plain, rescaled = (LinearLearner(1).binary(Inputs(X, WEIGHTS), Y).outputs(X) for X in (DENSE, moved))
    assert rescaled == pytest.approx(plain, abs=0.02)


def test_frequent_words_are_not_blown_up_among_rare_ones():
    shares = RNG.random((300, 50)) * (RNG.random((300, 50)) < np.where(np.arange(50) < 5, 0.9, 0.05)) / 10
    assert (fit_scaling(sparse.csr_matrix(shares), WEIGHTS).scale == 1).all()


@pytest.mark.parametrize("kind", MATRICES)
def test_the_rough_solver_ends_near_newton_s_solution(kind):
    inputs, Y = Inputs(MATRICES[kind], WEIGHTS), labels_for(MATRICES[kind], 40)
    rough = inputs.points.times(fit_logistic(inputs.points, Y, WEIGHTS, 0.3, focused=False))
    exact = LinearLearner(0.3).binary(inputs, Y).outputs(inputs.X)
    assert np.abs(rough - exact).mean() < 0.05 * np.abs(exact).mean()


def test_focus_helps_where_one_feature_in_many_decides_a_label():
    points = Inputs(FLAGS, WEIGHTS).points
    plain, focused = (
        points.times(fit_logistic(points.take(slice(150)), FLAGS[:150, :5], np.ones(150), 0.3, focus))[150:]
        for focus in (False, True)
    )
    signs = 2 * FLAGS[150:, :5] - 1
    assert LOSSES["logistic"](signs * focused).mean() < LOSSES["logistic"](signs * plain).mean() / 2
