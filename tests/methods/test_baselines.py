import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import StandardScaler

import labelcost as lc
from labelcost.costs import Rules
from labelcost.methods.embedding.binary_codes import BCHCode, HammingOnRepetition, RepetitionCode
from tests.definitions import every_set
from tests.synthetic import problem

X, Y = problem(260, 4, n_features=11)
X = StandardScaler().fit(X[:160, :8]).transform(X[:, :8])
X, Y, X_NEW = X[:160], Y[:160], X[160:]
CLASSES = Y @ [8, 4, 2, 1]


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


def test_label_powerset_is_a_multinomial_regression_on_the_sets():
    reference = LogisticRegression(C=0.5, tol=1e-8, max_iter=1000).fit(X, CLASSES)
    sets, chances = every_set(4)[reference.classes_], reference.predict_proba(X_NEW)
    assert lc.LabelPowerset(C=0.5).fit(X, Y).predict_proba(X_NEW) == pytest.approx(chances @ sets, abs=0.02)
    plain = lc.LabelPowerset(cost_sensitive=False, estimator=reference).fit(X, Y)
    assert np.array_equal(plain.predict(X_NEW), sets[chances.argmax(axis=1)])
    cheapest = (chances @ lc.get_cost("jaccard").pairwise(sets, every_set(4))).argmin(axis=1)
    assert np.array_equal(
        lc.LabelPowerset(cost="jaccard", estimator=reference).fit(X, Y).predict(X_NEW), every_set(4)[cheapest]
    )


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


def test_plst_at_full_dimension_is_regression_on_each_label():
    expected = LinearRegression().fit(X, Y).predict(X_NEW) > 0.5
    assert np.array_equal(lc.PLST(estimator=LinearRegression()).fit(X, Y).predict(X_NEW), expected)
    assert (lc.PLST(C=1e4).fit(X, Y).predict(X_NEW) == expected).mean() > 0.99


def test_plst_keeps_the_leading_components():
    basis = np.linalg.svd(Y - Y.mean(axis=0))[2][:2]
    expected = LinearRegression().fit(X, (Y - Y.mean(axis=0)) @ basis.T).predict(X_NEW) @ basis + Y.mean(axis=0) > 0.5
    assert np.array_equal(lc.PLST(n_components=2, estimator=LinearRegression()).fit(X, Y).predict(X_NEW), expected)


def test_faie_is_the_paper_s_eigenproblem():
    features = np.column_stack([X, np.ones(len(X))])
    codes = np.linalg.eigh(Y @ Y.T + 30 * features @ np.linalg.pinv(features))[1][:, -2:]
    expected = LinearRegression().fit(X, codes).predict(X_NEW) @ codes.T @ Y > 0.5
    model = lc.FaIE(n_components=2, alpha=30, estimator=LinearRegression(), random_state=0).fit(X, Y)
    assert np.array_equal(model.predict(X_NEW), expected)


@pytest.mark.parametrize(
    ("code", "promise"),
    [
        (RepetitionCode(4, 28), 3),
        (HammingOnRepetition(4, 7), 1),
        (HammingOnRepetition(6, 63), 5),
        (HammingOnRepetition(1, 21), 3),
        # The textbook codes (15, 7), (15, 5), (31, 6), (63, 16) and (127, 15).
        (BCHCode(7, 15), 2),
        (BCHCode(5, 15), 3),
        (BCHCode(6, 31), 7),
        (BCHCode(14, 63), 11),
        (BCHCode(14, 127), 27),
    ],
)
def test_a_code_corrects_as_many_flipped_bits_as_it_promises(code, promise):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, (2000, code.n_labels))
    legal = Rules().bind([str(j) for j in range(code.n_labels)])

    def survives(n_flips):
        flips = rng.random((len(labels), code.dimension)).argsort(axis=1) < n_flips
        decoded = code.decode(code.encode(labels) * np.where(flips, -1, 1), legal, legal.barred(slice(0, len(labels))))
        return np.array_equal(decoded > 0, labels)

    assert code.corrects == promise and all(survives(n) for n in {0, 1, promise - 1, promise})
    assert not survives(code.dimension // 2)
