import numpy as np
import pytest
from scipy.special import expit

import labelcost as lc
from labelcost.learners.view import fit_view
from labelcost.methods.auto.members import EFFORTS
from labelcost.methods.auto.training import _fit_members, _lesson
from labelcost.methods.base.task import Task

pytestmark = pytest.mark.parametrize("recipe", EFFORTS["normal"].few_rows.recipes[1:], ids=repr)


def fit(recipe, X, Y, weights, **more):
    """A member's probabilities for the rows that it learnt from, and its held-out ones."""
    task = Task(X, Y.astype(np.int8), weights / weights.mean(), lc.get_cost("f1"), None, 0, **more)
    lesson = _lesson(task, fit_view(task.inputs), 3)
    (member, held_out, _), prior = _fit_members(lesson, [recipe])[0], np.full(Y.shape[1], 0.5)
    return [expit(member.log_odds(outputs, prior)) for outputs in (member.outputs(lesson.rows), held_out)]


def test_a_row_counts_by_its_weight(recipe):
    rng = np.random.default_rng(0)
    X, Y = np.eye(2)[rng.integers(0, 2, 600)], rng.random((600, 1)) < 0.5
    for probabilities in fit(recipe, X, Y, np.where(Y[:, 0] == X[:, 0], 4.0, 1.0)):
        assert probabilities[:, 0] @ X / X.sum(axis=0) == pytest.approx([0.8, 0.2], abs=0.06)


def test_held_out_outputs_know_the_signal_and_not_the_noise(recipe):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((300, 40))
    Y = np.column_stack([X[:, 0] > 0, rng.random(300) < 0.5])
    signal, noise = (np.corrcoef(p, y)[0, 1] for p, y in zip(fit(recipe, X, Y, np.ones(300))[1].T, Y.T, strict=True))
    assert signal > 0.6 and noise < 0.15
