import numpy as np
import pytest
from scipy import sparse

from labelcost.learners.inputs import Inputs
from labelcost.learners.linear.learner import LinearLearner
from labelcost.learners.scaling import fit_scaling
from tests.learners.problems import DENSE, WEIGHTS, labels_for

RNG = np.random.default_rng(1)


def test_the_units_of_a_measurement_change_nothing():
    Y, moved = labels_for(DENSE, 3), DENSE * np.logspace(-6, 9, 12) + np.logspace(-4, 11, 12)
    plain, rescaled = (LinearLearner(1).binary(Inputs(X, WEIGHTS), Y).outputs(X) for X in (DENSE, moved))
    assert rescaled == pytest.approx(plain, abs=0.02)


def test_frequent_words_are_not_blown_up_among_rare_ones():
    shares = RNG.random((300, 50)) * (RNG.random((300, 50)) < np.where(np.arange(50) < 5, 0.9, 0.05)) / 10
    assert (fit_scaling(sparse.csr_matrix(shares), WEIGHTS).scale == 1).all()
