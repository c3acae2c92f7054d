import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from labelcost.learners.foreign.learner import ForeignLearner
from labelcost.learners.inputs import Inputs
from tests.learners.problems import DENSE, WEIGHTS


@pytest.mark.parametrize("estimator", [LogisticRegression(), make_pipeline(LogisticRegression())])
def test_the_estimator_is_given_the_rows_weights(estimator):
    Y = (DENSE[:, :1] * DENSE[:, 1:2] > 0).astype(int)
    expected = LogisticRegression().fit(DENSE, Y[:, 0], WEIGHTS).decision_function(DENSE)
    fitted = ForeignLearner(estimator, 0).binary(Inputs(DENSE, WEIGHTS), Y)
    assert fitted.outputs(DENSE)[:, 0] == pytest.approx(expected)
