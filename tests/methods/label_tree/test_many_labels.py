"""More labels than a row could hold, from a table or a matrix to answers and figures."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import f1_score, ndcg_score

import labelcost as lc
from labelcost.features.request import Request
from labelcost.methods.table import METHODS
from tests.catalogue import titles, word

pytestmark = pytest.mark.filterwarnings("ignore::labelcost.LabelcostWarning")
ROWS, NEW = titles(2400, 600), titles(150, 600, seed=1)


@pytest.fixture(scope="module")
def tagger():
    return lc.Tagger(random_state=0).fit(ROWS, "tags")


def matrix(tags, names):
    return np.array([np.isin(names, own) for own in tags], dtype=int)


def test_the_default_turns_to_trees_and_its_figures_are_those_of_scikit_learn(tagger):
    assert tagger.pipeline.describe()["label_trees"] == 3
    rows = [NEW[0] | {"tags": ["never seen", *NEW[0]["tags"]]}, *NEW[1:]]
    names, summary = [*tagger.label_names_, "never seen"], tagger.evaluate(rows)
    Y, given = matrix([row["tags"] for row in rows], names), matrix(tagger.predict(rows), names)
    probabilities = np.pad(tagger.predict_proba(rows), ((0, 0), (0, 1)))
    assert 0.85 < summary["f1"] == pytest.approx(f1_score(Y, given, average="samples"))
    assert summary["micro_f1"] == pytest.approx(f1_score(Y, given, average="micro"))
    assert summary["ndcg_at_3"] == pytest.approx(ndcg_score(Y, probabilities, k=3))
    assert summary["precision_at_5"] == pytest.approx(
        np.take_along_axis(Y, np.argsort(-probabilities)[:, :5], 1).mean()
    )
    assert sum(each["miss_cost"] + each["false_alarm_cost"] for each in summary["per_label"]) == pytest.approx(
        summary["cost"]
    )
    assert abs(tagger.estimator_.held_out_cost_ - summary["cost"]) < 0.15


def test_top_gives_the_likeliest_labels(tagger):
    probabilities, names = tagger.predict_proba(NEW[:9]), np.array(tagger.label_names_)
    for top, own in zip(tagger.decide(NEW[:9], top=3)["top"].to_list(), probabilities, strict=True):
        assert [each["label"] for each in top] == names[np.argsort(-own)[:3]].tolist()
        assert [each["probability"] for each in top] == pytest.approx(np.sort(own)[:-4:-1], abs=1e-6)


def test_a_high_cost_label_is_on_every_list(tagger):
    assert all("s599" in labels for labels in tagger.predict(NEW[:20], lc.Prices({"s599": 1e12})))


def test_a_label_that_only_a_new_cost_lists_has_its_causes(tagger):
    pipeline = tagger.pipeline
    (batch,) = pipeline.batches(Request(NEW[:40]))
    off_list = pipeline.predictor.predict_proba(batch.X)[:, tagger.label_names_.index("s30")].toarray().ravel() == 0
    explained = tagger.decide(NEW[:40], cost=lc.Prices({"s30": 1e12}), explain=True)["explanation"].filter(off_list)
    assert any(reason["because"] for own in explained.to_list() for reason in own if reason["label"] == "s30")


def test_targets_review_reasons_and_the_report_work_on_shortlists(tagger, tmp_path):
    pytest.importorskip("jinja2")
    (cost := tmp_path / "costs.toml").write_text(
        "cost = 'f1'\nmin_precision = 0.95\n[review]\nprice = 0.01\nmax_share = 0.2"
    )
    summary = tagger.evaluate(NEW, cost=cost, report=tmp_path / "report.html")
    assert summary["targets"][0]["met"] and 0 < summary["review"]["share"] < 0.3
    assert "other labels" in (page := (tmp_path / "report.html").read_text()) and len(page) < 500_000
    reason = tagger.decide(NEW[:1], explain=True)["explanation"][0][0]
    assert reason["label"] in NEW[0]["tags"] and reason["because"][0]["word"] in {word(4903 * j) for j in range(3)}
    assert tagger.evaluate(NEW, cost="macro_f1")["macro_f1"] > 0.75


def test_names_find_labels_that_have_one_row(tmp_path):
    rng = np.random.default_rng(0)
    rows = [{"text": f"about {word(977 * k)} and {word(rng.integers(9))}", "tags": [f"s{k}"]} for k in range(500)]
    new = [{"text": f"on {word(977 * k)}s", "tags": [f"s{k}"]} for k in range(500)]
    for row in rows[::2]:
        row["text"] = "nothing to the point"
    (names := tmp_path / "names.csv").write_text(
        "label,name\n" + "".join(f"s{k},{word(977 * k)}\n" for k in range(500))
    )
    taggers = (
        lc.Tagger(estimator=lc.LabelTree(random_state=0)).fit(rows, "tags", label_names=n) for n in (None, names)
    )
    without, named = (each.evaluate(new[::2], allow_change=["text"])["precision_at_1"] for each in taggers)
    assert without < 0.05 and named > 0.4


def wide(n_rows, n_labels):
    labels = np.arange(n_rows) % 500 * (n_labels // 500)
    X = sparse.csr_matrix((np.ones(n_rows), (np.arange(n_rows), np.arange(n_rows) % 500)))
    return X, sparse.csr_matrix((np.ones(n_rows), (np.arange(n_rows), labels)), (n_rows, n_labels))


def test_past_the_dense_limits_nothing_of_rows_by_labels_is_made(tmp_path):
    X, Y = wide(6000, 30_000)
    lc.LabelTree().fit(X[:50], Y[:50, :9]).predict(X[:1])  # Compiling takes memory too.
    tracemalloc.start()
    model = lc.LabelTree(random_state=0).fit(X, Y)
    predicted, score = model.predict(X), model.score(X, Y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < Y.shape[0] * Y.shape[1] / 2
    assert sparse.issparse(predicted) and (predicted != Y).nnz == score == 0
    lc.save(model, tmp_path / "model.lcm")
    assert (lc.load(tmp_path / "model.lcm").predict_proba(X[:9]) != model.predict_proba(X[:9])).nnz == 0


def test_within_the_dense_limits_results_are_dense_whatever_was_given():
    X, Y = wide(1000, 1000)
    model = lc.AutoClassifier(effort="fast", random_state=0).fit(X, Y)
    results = model.predict(X[:3]), model.predict_proba(X[:3]), model.decide(X[:3], runner_up=True).runner_up
    assert [(type(each), each.shape) for each in results] == [(np.ndarray, (3, 1000))] * 3


@pytest.mark.parametrize("name", sorted(METHODS.keys() - {"auto", "plt"}))
def test_a_method_that_cannot_scale_names_one_that_can(name):
    with pytest.raises(lc.InputError, match=r"20,001 labels.*`LabelTree`"):
        METHODS[name].build().fit(*wide(10, 20_001))
