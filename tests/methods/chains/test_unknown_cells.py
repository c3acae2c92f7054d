import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import labelcost as lc
from tests.definitions import every_set
from tests.methods.standardised import X_NEW, X, Y
from tests.synthetic import problem, quick

pytestmark = pytest.mark.filterwarnings("error::labelcost.LabelcostWarning")
KNOWN = np.random.default_rng(0).random(Y.shape) < 0.6
KNOWN[np.arange(len(Y)), np.arange(len(Y)) % 4] = True
GAPPY, ORDER = np.where(KNOWN, Y, np.nan), [2, 0, 3, 1]
LEARNERS = pytest.mark.parametrize(
    ("estimator", "tolerance"), [(LogisticRegression(C=0.1), 1e-6), (None, 0.02)], ids=["foreign", "built in"]
)


def literal_links():
    """Each is fitted on the rows that know its label, and then decides that label for the others."""
    features, links = X, []
    for y, rows in zip(Y.T[ORDER], KNOWN.T[ORDER], strict=True):
        links.append(LogisticRegression(C=0.1).fit(features[rows], y[rows]))
        features = np.column_stack([features, np.where(rows, y, links[-1].predict(features))])
    return links


@LEARNERS
def test_binary_relevance_learns_each_label_from_the_rows_that_know_it(estimator, tolerance):
    fits = [LogisticRegression(C=0.1).fit(X[rows], y[rows]) for y, rows in zip(Y.T, KNOWN.T, strict=True)]
    expected = np.column_stack([fit.predict_proba(X_NEW)[:, 1] for fit in fits])
    model = lc.BinaryRelevance(estimator=estimator, C=0.1).fit(X, GAPPY)
    assert model.predict_proba(X_NEW) == pytest.approx(expected, abs=tolerance)


@LEARNERS
def test_a_chain_rolls_through_an_unknown_cell_with_its_own_decision(estimator, tolerance):
    sets, joint = every_set(4), np.ones((len(X_NEW), 16))
    for layer, link in enumerate(literal_links()):
        for number, labels in enumerate(sets[:, ORDER]):
            features = np.column_stack([X_NEW, np.tile(labels[:layer], (len(X_NEW), 1))])
            joint[:, number] *= link.predict_proba(features)[:, labels[layer]]
    model = lc.ProbabilisticClassifierChain(order=ORDER, estimator=estimator, C=0.1, n_jobs=2).fit(X, GAPPY)
    assert model.predict_proba(X_NEW) == pytest.approx(joint @ sets, abs=tolerance)


@pytest.mark.parametrize("name", ["br", "cc", "cc-p", "ecc", "pcc"])
def test_half_of_the_cells_are_worth_much_more_than_the_few_whole_rows(name):
    features, labels = problem(900, 6)
    gappy = np.where(np.random.default_rng(0).random((400, 6)) < 0.5, labels[:400], np.nan)
    gappy[:, 0] = labels[:400, 0]
    whole = ~np.isnan(gappy).any(axis=1)
    every_cell, whole_rows, all_labels = (
        -quick(name, cost="hamming", C=1).fit(features[:400][rows], y[rows]).score(features[400:], labels[400:])
        for rows, y in [(slice(None), gappy), (whole, gappy), (slice(None), labels[:400])]
    )
    assert every_cell < all_labels + 0.02 < whole_rows - 0.04


def test_rows_that_may_be_empty_leave_the_empty_set_possible():
    features, labels = problem(300, 3)
    gappy = np.where(~labels.any(axis=1, keepdims=True) & [True, False, False], np.nan, labels)
    gappy[np.arange(300) % 4 > 0, 1] = np.nan
    chain = lc.ProbabilisticClassifierChain(cost="zero_one", C=1).fit(features, gappy)
    assert not chain.predict(features).any(axis=1).all()
