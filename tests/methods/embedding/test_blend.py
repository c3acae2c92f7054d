import numpy as np
import pytest

import labelcost as lc
from labelcost.labels.labels import Labels
from labelcost.methods.base.task import Task
from labelcost.methods.embedding.blend import fit_nonlinear

RNG = np.random.default_rng(0)
X, WORDS = RNG.standard_normal((300, 12)), (RNG.random((300, 400)) < 0.1).astype(float)
PLANE = X @ RNG.standard_normal((12, 2))


def blend(X, targets, cv_groups=None, keep_rows=False):
    labels = Labels.parse(np.zeros((len(X), 1)))
    task = Task(X, labels, np.ones(len(X)), lc.get_cost("f1"), None, 0, cv_groups=cv_groups, keep_rows=keep_rows)
    return fit_nonlinear("blend", task, targets)


def errors(regressors, X, targets):
    return [np.square(regressor.outputs(X) - targets).mean() for regressor in regressors]


@pytest.mark.parametrize(("targets", "worst"), [(np.sign(X[:, :1]), 1), (PLANE, 0)], ids=["step", "plane"])
def test_the_regressor_that_does_worst_on_new_rows_has_a_small_weight(targets, worst):
    fitted = blend(X[:200], targets[:200], keep_rows=True)  # Only small leaves follow a step better than a kernel.
    assert np.argmax(errors(fitted.regressors, X[200:], targets[200:])) == worst
    assert fitted.weights[worst] < 0.2 * fitted.weights.sum()


def test_the_blend_is_stretched_about_the_targets_mean():
    outputs = blend(X[:200], PLANE[:200] + 50).outputs(X[:200])
    assert outputs.mean(axis=0) == pytest.approx(PLANE[:200].mean(axis=0) + 50, abs=0.1)


@pytest.mark.parametrize("features", [WORDS, np.hstack([X, RNG.standard_normal((300, 60))])], ids=["words", "table"])
def test_the_weighted_kernel_finds_the_few_features_that_decide(features):
    _, *kernels = blend(features[:200], features[:200, :3]).regressors
    plain, weighted = errors(kernels, features[200:], features[200:, :3])
    assert weighted < plain / 2


def test_copies_in_one_cv_group_do_not_earn_their_regressor_a_weight():
    cv_groups, targets = np.arange(80).repeat(4), np.sign(X[:80, :1]) + RNG.normal(0, 0.5, (80, 1))
    copies = X[cv_groups] + RNG.normal(0, 0.01, (320, 12))
    clean, together, apart = (
        blend(X[:80], targets),
        blend(copies, targets[cv_groups], cv_groups),
        blend(copies, targets[cv_groups]),
    )
    assert np.abs(together.weights - clean.weights).max() < np.abs(apart.weights - clean.weights).max() / 2
