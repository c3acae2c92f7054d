import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

from labelcost.learners.inputs import Inputs
from labelcost.learners.linear.learner import LinearLearner
from tests.learners.problems import DENSE, LOSSES, MATRICES, WEIGHTS, labels_for

RNG = np.random.default_rng(1)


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


def test_regression_is_ridge():
    targets = DENSE[:, :3] * 5 + RNG.standard_normal((300, 3)) + 40
    fitted = LinearLearner(0.01).regress(Inputs(DENSE, WEIGHTS), targets)
    assert fitted.outputs(DENSE) == pytest.approx(Ridge(alpha=50).fit(DENSE, targets, WEIGHTS).predict(DENSE), abs=0.02)
