import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import labelcost as lc
from tests.definitions import every_set
from tests.methods.standardised import X_NEW, X, Y
from tests.synthetic import problem


@pytest.mark.parametrize("cost_sensitive", [False, True])
def test_rakel_with_one_subset_of_all_labels_is_label_powerset(cost_sensitive):
    features, labels = problem(900, 3)
    assert len(np.unique(labels, axis=0)) == 8
    params = {"cost": lc.Prices([5, 1, 2], [1, 3, 1]), "cost_sensitive": cost_sensitive, "C": 1}
    rakel, powerset = lc.RAkEL(subset_size=3, n_subsets=1, **params), lc.LabelPowerset(**params)
    assert np.array_equal(*(model.fit(features, labels).predict(features) for model in (rakel, powerset)))


def test_rakel_is_the_majority_of_its_subsets_powersets():
    learner, votes = LogisticRegression(), np.zeros((len(X_NEW), 4))
    model = lc.RAkEL(subset_size=2, n_subsets=6, estimator=learner, random_state=0).fit(X, Y)
    for subset in [[i, j] for i in range(4) for j in range(i)]:
        votes[:, subset] += every_set(2)[learner.fit(X, Y[:, subset] @ [2, 1]).predict(X_NEW)]
    assert np.array_equal(model.predict(X_NEW), votes >= 2)
