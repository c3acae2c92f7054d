import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import labelcost as lc
from tests.definitions import every_set
from tests.methods.standardised import X_NEW, X, Y


@pytest.mark.parametrize(("estimator", "agreement"), [(LogisticRegression(), 1), (None, 0.99)])
def test_the_repetition_code_is_the_majority_of_powersets_of_shuffled_bits(estimator, agreement):
    model = lc.ErrorCorrectingCode(code="repetition", n_bits=20, estimator=estimator, C=1, random_state=0).fit(X, Y)
    order, votes = model.predictor_.model.regressor.order, np.zeros((len(X_NEW), 20))
    for bits in np.split(order, range(3, 20, 3)):
        classes = Y[:, bits % 4] @ 2 ** np.arange(len(bits))[::-1]
        votes[:, bits] = every_set(len(bits))[LogisticRegression().fit(X, classes).predict(X_NEW)]
    copies = votes.reshape(-1, 5, 4)
    assert copies.std(axis=1).any() and (order != np.arange(20)).any()
    assert (model.predict(X_NEW) == (copies.sum(axis=1) >= 3)).mean() >= agreement


@pytest.mark.parametrize(
    ("params", "threshold"),
    [({"estimator": LogisticRegression(), "subset_size": 1}, 0), ({"estimator": LinearRegression()}, 0.5)],
)
def test_repeated_bits_that_are_learnt_alone_are_binary_relevance(params, threshold):
    expected = np.column_stack([params["estimator"].fit(X, y).predict(X_NEW) > threshold for y in Y.T])
    assert np.array_equal(lc.ErrorCorrectingCode(code="repetition", **params).fit(X, Y).predict(X_NEW), expected)


@pytest.mark.parametrize(
    ("params", "message"),
    [({"subset_size": 2, "learner": "forest"}, "a regressor learns one bit"), ({"subset_size": 9}, "at most 8")],
)
def test_subsets_that_cannot_be_learnt_are_refused(params, message):
    with pytest.raises(lc.InputError, match=message):
        lc.ErrorCorrectingCode(**params).fit(X, Y)
