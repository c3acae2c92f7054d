"""What every method promises."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.utils.estimator_checks import check_estimator

import labelcost as lc
from labelcost.methods.table import METHODS
from tests.definitions import is_legal
from tests.synthetic import problem, quick

pytestmark = pytest.mark.filterwarnings("ignore::labelcost.LabelcostWarning")
X, Y = problem(240)
X, Y, X_NEW, Y_NEW = X[:140], Y[:140], X[140:], Y[140:]


@pytest.fixture(params=METHODS, scope="module")
def name(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(name):
    return quick(name).fit(X, Y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
def test_passes_the_checks_of_scikit_learn(name):
    results = check_estimator(quick(name), on_fail=None)
    if sklearn.__version__.startswith("1.6."):  # There, this check gives its two fits different classes.
        results = [r for r in results if not r["check_name"].startswith("check_sample_weight_equivalence")]
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_defaults_beat_the_best_constant_answer_on_raw_data(name):
    model = METHODS[name].build(random_state=0).fit(X, Y)
    constant = lc.get_cost("f1").pairwise(Y_NEW, np.unique(Y, axis=0)).mean(axis=0).min()
    assert -model.score(X_NEW, Y_NEW) == lc.get_cost("f1").mean(Y_NEW, model.predict(X_NEW)) < 0.85 * constant


def test_constant_labels_get_constant_predictions_and_one_warning(name):
    labels = pd.DataFrame({"a": Y[:, 0], "unused": 0, "b": Y[:, 1], "usual": 1})
    with pytest.warns(lc.LabelcostWarning, match='never present: "unused"; always present: "usual"') as caught:
        model = quick(name).fit(X, labels)
    assert len(caught) == 1
    assert (model.predict(X_NEW)[:, [1, 3]] == [0, 1]).all()


@pytest.mark.parametrize(
    "labels",
    [Y[:, :1], Y[:, :2], np.tile([1, 0, 1], (20, 1)), Y[:5], Y[:1]],
    ids=["K=1", "K=2", "1 set", "5 rows", "1 row"],
)
def test_tiny_problems_keep_their_shape(name, labels):
    model = METHODS[name].build(random_state=0).fit(X[: len(labels)][:30], labels[:30])
    assert model.predict(X_NEW).shape == (len(X_NEW), labels.shape[1])


def test_containers_change_nothing_and_are_not_changed(name, fitted):
    frozen = X.copy()
    frozen.setflags(write=False)
    unsorted = sparse.csr_matrix(X[:, ::-1])[:, ::-1]
    for features, labels in [
        (frozen, Y.astype(bool)),
        (np.asfortranarray(X, dtype=np.float32), Y.astype(float)),
        (sparse.coo_array(X), sparse.csc_matrix(Y)),
        (unsorted, pd.DataFrame(Y)),
    ]:
        before = pickle.dumps((features, labels))
        model = quick(name).fit(features, labels)
        assert np.array_equal(model.predict(features), fitted.predict(X))
        assert all(map(_unchanged, pickle.loads(before), (features, labels)))


def _unchanged(before, after):
    if sparse.issparse(before):
        return np.array_equal(before.data, after.data)
    return np.array_equal(before, after)


def test_a_seed_gives_the_same_labels_for_any_threads_row_order_and_batch(name, fitted):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    expected = fitted.predict(X_NEW)
    assert np.array_equal(quick(name, n_jobs=2).fit(X[::-1], Y[::-1]).predict(X_NEW[::-1])[::-1], expected)
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(np.vstack(list(pool.map(fitted.predict, X_NEW[:24, None]))), expected[:24])
    quick(name, random_state=None).fit(X[:20], Y[:20])
    assert np.array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_missing_values_are_predicted(name):
    holes = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    assert quick(name).fit(holes, Y).score(holes, Y) > -0.45


def test_rules_bind_predictions_and_keep_the_training_rows(name, fitted):
    rules = lc.Rules(at_least=1, at_most=3, alone=[0], never_together=[[1, 2]], implies={3: [4]})
    broken = sum(not is_legal(labels, rules) for labels in Y)
    with pytest.warns(lc.LabelcostWarning, match=f"{broken} of 140 training rows break the rules"):
        model = quick(name, rules=rules).fit(X, Y)
    assert all(is_legal(labels, rules) for labels in model.predict(X_NEW))
    assert model.score(X_NEW, Y_NEW) > -0.75

    banned = np.random.default_rng(1).random(Y_NEW.shape) < 0.3
    banned[:, :2] = False
    other = lc.Rules(at_least=2, at_most=2, banned=banned)
    assert all(is_legal(labels, other, row) for row, labels in enumerate(fitted.predict(X_NEW, rules=other)))


def test_another_cost_needs_no_refit_or_is_refused(name, fitted):
    assert hasattr(fitted, "predict_proba") != METHODS[name].refits_for_cost
    assert np.array_equal(fitted.predict(X_NEW, cost="f1"), fitted.predict(X_NEW))
    if METHODS[name].refits_for_cost:
        with pytest.raises(lc.InputError, match="has learnt its cost"):
            fitted.predict(X_NEW, cost="5*fn + fp")
        return
    probabilities = fitted.predict_proba(X_NEW)
    clear = np.abs(probabilities - 1 / 6) > 1e-6
    assert np.array_equal(fitted.predict(X_NEW, cost="5*fn + fp")[clear], (probabilities > 1 / 6)[clear])


@pytest.mark.parametrize("cost", ["macro_f1", "jaccard", lambda y, p: np.sum(y != p, axis=-1) ** 2], ids=range(3))
def test_any_cost_can_be_trained_for(name, cost):
    model = quick(name, cost=cost).fit(X, Y)
    assert -model.score(X_NEW, Y_NEW) < lc.get_cost(cost).mean(Y_NEW, np.ones_like(Y_NEW))


def test_a_saved_model_is_the_same_model(name, tmp_path):
    (tmp_path / "costs.toml").write_text("miss = 3\n[labels.b]\nmiss = 9\n[rules]\nat_most = 2")
    features, labels = pd.DataFrame(X, columns=list("ABCDEFGH")), pd.DataFrame(Y, columns=list("abcde"))
    model = quick(name, cost=tmp_path / "costs.toml").fit(features, labels)
    lc.save(model, tmp_path / "model.lcm")
    (tmp_path / "costs.toml").unlink()
    for copy in lc.load(tmp_path / "model.lcm"), pickle.loads(pickle.dumps(model)):
        assert type(copy) is type(model) and copy.label_names_ == list("abcde")
        assert vars(copy).keys() == vars(model).keys()
        assert np.array_equal(copy.predict(features), model.predict(features))
        assert copy.score(features, labels) == model.score(features, labels)
    assert np.array_equal(
        lc.load(tmp_path / "model.lcm").fit(features, labels).predict(features), copy.predict(features)
    )
