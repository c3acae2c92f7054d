import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import labelcost as lc
from tests.definitions import every_set
from tests.methods.standardised import X_NEW, X, Y


def test_label_powerset_is_a_multinomial_regression_on_the_sets():
    reference = LogisticRegression(C=0.5, tol=1e-8, max_iter=1000).fit(X, Y @ [8, 4, 2, 1])
    sets, chances = every_set(4)[reference.classes_], reference.predict_proba(X_NEW)
    assert lc.LabelPowerset(C=0.5).fit(X, Y).predict_proba(X_NEW) == pytest.approx(chances @ sets, abs=0.02)
    plain = lc.LabelPowerset(cost_sensitive=False, estimator=reference).fit(X, Y)
    assert np.array_equal(plain.predict(X_NEW), sets[chances.argmax(axis=1)])
    cheapest = (chances @ lc.get_cost("jaccard").pairwise(sets, every_set(4))).argmin(axis=1)
    assert np.array_equal(
        lc.LabelPowerset(cost="jaccard", estimator=reference).fit(X, Y).predict(X_NEW), every_set(4)[cheapest]
    )
