import numpy as np
import pytest

from labelcost.learners.inputs import Inputs
from labelcost.methods.embedding.blend import fit_nonlinear

RNG = np.random.default_rng(0)
X = RNG.standard_normal((300, 12))


@pytest.mark.parametrize(
    ("targets", "better"), [(np.sign(X[:, :1]), 0), (X @ RNG.standard_normal((12, 2)), 1)], ids=["step", "plane"]
)
def test_the_member_that_does_better_on_new_rows_has_the_larger_share(targets, better):
    blend = fit_nonlinear("blend", Inputs(X[:200], np.ones(200)), targets[:200], 0, None, False)
    errors = [np.square(member.outputs(X[200:]) - targets[200:]).mean() for member in blend.members]
    assert np.argmin(errors) == better and blend.shares[better] > 0.6 and blend.shares.sum() == pytest.approx(1)
