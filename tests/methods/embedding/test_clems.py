from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import labelcost as lc
from labelcost.methods.base import base_learner
from labelcost.methods.embedding import mds
from tests.definitions import every_set
from tests.synthetic import problem

COST = lc.get_cost("5*fn + fp").bind(list("abcde"))
SETS = every_set(5)[np.random.default_rng(0).permutation(32)[:20]].astype(np.int8)
FREQUENCIES = np.random.default_rng(1).dirichlet(np.ones(20))


def test_the_fast_step_is_the_textbook_step_with_a_pseudo_inverse():
    delta, none = np.sqrt(COST.pairwise(SETS, SETS)), np.zeros((20, 20))
    points = np.random.default_rng(2).standard_normal((40, 3))
    block = np.repeat(FREQUENCIES[:, None], 20, axis=1)
    weights, mirrored = (np.block([[none, part], [part.T, none]]) for part in (block, delta))
    distances = cdist(points, points)
    B = -weights * mirrored / (distances + np.eye(40))
    V = np.diag(weights.sum(axis=1)) - weights
    textbook = np.linalg.pinv(V) @ (B - np.diag(B.sum(axis=1))) @ points

    T, P, stress = mds.smacof_step(points[:20], points[20:], delta, FREQUENCIES)
    fast = np.vstack([T, P])
    assert fast - fast.mean(axis=0) == pytest.approx(textbook, abs=1e-9)  # Distances ignore a shift.
    assert stress == pytest.approx((weights * (distances - mirrored) ** 2).sum() / 2)


@pytest.mark.parametrize("cost", ["f1", "rank", "5*fn + fp", "zero_one"])
@pytest.mark.parametrize("dimension", [1, 5, 30])
def test_stress_never_rises(cost, dimension):
    stress = mds.embed(
        lc.get_cost(cost).bind(list("abcde")), SETS, FREQUENCIES, dimension, tolerance=-1, max_iter=80
    ).stress
    assert len(stress) == 80 and (np.diff(stress) < 1e-6).all() and stress[-1] < stress[0]


def test_sets_placed_against_landmarks_fit_nearly_as_well(monkeypatch):
    def stress():
        embedding = mds.embed(COST, SETS, FREQUENCIES, 5)
        delta = np.sqrt(COST.pairwise(SETS, SETS))
        return FREQUENCIES @ np.square(cdist(embedding.truth, embedding.prediction) - delta).sum(axis=1)

    together = stress()
    monkeypatch.setattr(mds, "MAX_LANDMARKS", 12)
    assert together < stress() < 2.5 * together


@pytest.mark.parametrize("cost", ["f1", "5*fn + fp", "rank"])
def test_the_bound_holds_for_every_test_row(monkeypatch, cost):
    X, Y = problem(400, 3)  # So few labels that every test set has a truth point.
    seen, embed = [], mds.embed

    def spy(cost, sets, *args, **kwargs):
        seen.append((sets, embed(cost, sets, *args, **kwargs)))
        return seen[-1][1]

    monkeypatch.setattr("labelcost.methods.embedding.clems.embed", spy)
    model = lc.CLEMS(cost=cost, random_state=0).fit(X[:300], Y[:300])
    (sets, embedding), index = seen[0], {tuple(labels): i for i, labels in enumerate(seen[0][0])}

    def terms(rows):
        predicted, regressed = model.predict(X[rows]), model.predictor_.model.regressor.outputs(X[rows])
        assert np.array_equal(predicted, sets[cdist(regressed, embedding.prediction).argmin(axis=1)])
        true_sets, decoded = ([index[tuple(labels)] for labels in matrix] for matrix in (Y[rows], predicted))
        z, costs = embedding.truth[true_sets], lc.get_cost(cost).paired(Y[rows], predicted)
        to_decoded, to_itself = (np.linalg.norm(z - embedding.prediction[i], axis=1) for i in (decoded, true_sets))
        return costs, (np.abs(to_decoded - np.sqrt(costs)) + to_itself) ** 2, np.square(z - regressed).sum(axis=1)

    costs, embedding_error, regression_error = terms(slice(300, None))
    assert costs.any() and (costs <= 5 * (embedding_error + regression_error)).all()
    reported = model.embedding_error_, model.regression_error_
    assert reported == pytest.approx([term.mean() for term in terms(slice(300))[1:]], rel=1e-3)


def test_extra_candidates_allow_a_set_that_training_never_had():
    X, Y = np.zeros((40, 1)), np.tile(np.eye(2, dtype=int), (20, 1))
    assert lc.CLEMS(cost="5*fn + fp", random_state=0).fit(X, Y).predict(X[:1]).sum() == 1
    for candidates in ("all", [[1, 1]]):
        assert lc.CLEMS(cost="5*fn + fp", candidates=candidates, random_state=0).fit(X, Y).predict(X[:1]).sum() == 2


@pytest.mark.parametrize("learner", ["blend", "linear"])
@pytest.mark.parametrize(("cost", "cheapest"), [("9*fn + fp", 1), ("fn + 9*fp", 0)])
def test_a_doubtful_label_goes_to_its_cheap_side(monkeypatch, learner, cost, cheapest):
    Y, choose_C, trials = every_set(2).repeat(15, axis=0), base_learner.choose_C, []

    def spy(task, fit, *args):
        return choose_C(task, lambda train, C: trials.append(model := fit(train, C)) or model, *args)

    monkeypatch.setattr(base_learner, "choose_C", spy)
    model = lc.CLEMS(cost=cost, learner=learner, random_state=0).fit(np.zeros((60, 1)), Y)
    assert (model.predict([[0]]) == cheapest).all() and bool(trials) == (learner == "linear")
    for trial in trials:  # The models that chose C.
        assert (replace(model.predictor_, model=trial).predict(np.zeros((1, 1))) == cheapest).all()


def test_where_sets_seldom_recur_the_answer_is_nearly_the_cheapest_of_all_sets():
    chances = np.linspace(0.05, 0.6, 30)
    Y, X = (np.random.default_rng(0).random((2200, 30)) < chances).astype(int), np.zeros((200, 1))
    default, seen = (
        lc.CLEMS(candidates=candidates, random_state=0).fit(X, Y[:200]).predict(X[:1]) for candidates in (None, "seen")
    )
    costs = (
        lc.get_cost("f1").pairwise(Y[200:], np.vstack([default, seen, np.triu(np.ones((30, 30), int))])).mean(axis=0)
    )
    assert (seen == Y[:200]).all(axis=1).any() and costs[0] < costs[2:].min() + 0.01 < costs[1] - 0.01


def test_the_cost_of_a_right_answer_is_no_part_of_a_dissimilarity():
    with_fee = lc.get_cost("5*fn + fp + 2*(tp + fn)").bind(list("abcde"))
    assert mds.dissimilarities(with_fee, SETS, SETS[:7]) == pytest.approx(np.sqrt(COST.pairwise(SETS, SETS[:7])))
