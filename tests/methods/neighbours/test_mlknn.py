import numpy as np
import pytest
from scipy.spatial.distance import cdist

import labelcost as lc
from tests.methods.standardised import X_NEW, X, Y


def test_mlknn_is_the_paper_s_algorithm():
    k, posterior = 7, np.zeros((len(X_NEW), 4))
    own = Y[np.argsort(cdist(X, X), axis=1)[:, 1 : k + 1]].sum(axis=1)
    new = Y[np.argsort(cdist(X_NEW, X), axis=1)[:, :k]].sum(axis=1)
    for row, label in np.ndindex(posterior.shape):
        joint = []
        for bit in (0, 1):
            counts = own[Y[:, label] == bit, label]
            prior = (1 + len(counts)) / (2 + len(Y))
            joint.append(prior * (1 + np.sum(counts == new[row, label])) / (k + 1 + len(counts)))
        posterior[row, label] = joint[1] / sum(joint)
    model = lc.MLkNN(n_neighbors=k, cost="hamming").fit(X, Y)
    assert model.predict_proba(X_NEW) == pytest.approx(posterior)
    assert np.array_equal(model.predict(X_NEW), posterior > 0.5)
