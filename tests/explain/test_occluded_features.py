"""The features of a changed row are those that the row would get if it were written that way."""

import numpy as np
import pytest
from pytest import approx
from scipy import sparse

import labelcost as lc
from labelcost.explain import causes, reasons
from labelcost.explain.occlusion import Occluder, Occlusion
from labelcost.explain.thresholds import LabelDecision
from labelcost.features.new_rows import read_batches
from labelcost.features.request import Request
from labelcost.labels.sets import as_dense

pytestmark = pytest.mark.filterwarnings("ignore::labelcost.LabelcostWarning")
WORDS = ["red", "green", "blue", "box", "boxes", "lid"]
ROWS = [
    {"size": 1.5, "title": "Red box red boxes", "kind": "p", "body": "green box lid"},
    {"size": -0.7, "title": "blue lid", "kind": "q", "body": "red lid"},
    {"size": 0.2, "title": "green", "kind": "r", "body": "blue boxes box"},
]


@pytest.fixture(scope="module")
def tagger():
    rng = np.random.default_rng(0)
    rows = []
    for size in rng.normal(size=60).tolist():
        title, body = (" ".join(rng.choice(WORDS, 3)) for _ in range(2))
        tags = ["large" if size > 0 else "small"] + ["red"] * ("red" in title)
        rows.append({"size": size, "title": title, "kind": str(rng.choice(list("pqr"))), "body": body, "tags": tags})
    return lc.Tagger(estimator=lc.BinaryRelevance(C=3)).fit(rows, "tags", roles={"title": "text", "body": "text"})


def batch(tagger, rows):
    (found,) = read_batches(tagger.pipeline.schema, Request(rows))
    return found


def test_a_word_is_struck_from_its_own_column_and_row_in_any_case(tagger):
    removals = [
        [Occlusion("kind", None)],
        [Occlusion("title", "red"), Occlusion("body", "lid")],
        [],
        [Occlusion("title", "box")],
    ]
    occluder = Occluder.of(batch(tagger, ROWS)).take(np.array([2, 0, 1]))
    written = [
        ROWS[1] | {"kind": "another"},
        ROWS[0] | {"title": "box boxes", "body": "green box"},
        ROWS[2],
        ROWS[0] | {"title": "Red red boxes"},
    ]
    found = occluder.without(np.array([2, 1, 0, 1]), removals)
    assert as_dense(found) == approx(as_dense(batch(tagger, written).X), abs=1e-6)
    assert [word for column, word in occluder.occlusions(1) if column == "title"] == ["red", "box", "boxes"]


@pytest.mark.parametrize("name", ROWS[0])
def test_a_shuffled_column_moves_alone(tagger, name):
    occluder = Occluder.of(batch(tagger, ROWS))
    donors = [1, 2, 0]
    written = [row | {name: ROWS[donor][name]} for row, donor in zip(ROWS, donors, strict=True)]
    found = occluder.with_column_from(np.array(donors), occluder.column_names.index(name))
    assert as_dense(found) == approx(as_dense(batch(tagger, written).X), abs=1e-6)


def test_importances_are_shares_of_how_far_the_probabilities_move(tagger):
    first, second = ROWS[:2]  # Two rows can only swap their values.
    unshuffled = tagger.predict_proba([first, second])
    moved = {
        name: abs(tagger.predict_proba([first | {name: second[name]}, second | {name: first[name]}]) - unshuffled).sum()
        for name in first
    }
    found = reasons.permutation_importance(tagger.pipeline.predictor, batch(tagger, [first, second]), 1)
    assert [each["name"] for each in found] == sorted(moved, key=moved.get, reverse=True)
    shares = {name: each / sum(moved.values()) for name, each in moved.items()}
    assert {each["name"]: each["share"] for each in found} == approx(shares, abs=1e-5)


def test_rows_of_a_later_chunk_are_explained_by_their_own_prices(tagger, monkeypatch):
    monkeypatch.setattr(reasons, "_ROWS_AT_ONCE", 2)
    prices = lc.Prices(np.repeat([[1.0], [3], [9]], 3, axis=1), 1)
    found = reasons.explain(tagger.pipeline.predictor, batch(tagger, ROWS), prices, None, 1)
    for of_row, threshold in zip(found, [0.5, 0.25, 0.1], strict=True):
        assert [each["changes_at"] for each in of_row] == approx([threshold] * len(of_row), rel=0.01)


def test_a_label_off_the_shortlist_gets_that_rows_least_probability():
    shortlists = sparse.csr_matrix([[0.9, 0, 0.2, 0], [0, 0.6, 0, 0.05]])
    assert causes._probabilities_of(np.array([0, 1]), shortlists) == approx(np.array([[0.9, 0.2], [0.05, 0.6]]))


@pytest.mark.parametrize(
    ("given", "changes_at", "added", "expected"),
    [
        (True, 0.1, [0.5, -3, 2, 0.3], [2, 0]),  # What speaks against it, or is under a fifth of the strongest.
        (True, 0.1, [1, 2, 3, 4], [3, 2, 1]),
        (True, 0.1, [0.09, 0.11], [1]),
        (False, 0.6, [0.5, -3, 2, 0.3], [1, 2]),
        (False, 0.99, [1.4, -1.6], [1]),  # A third of the way to the threshold is 1.53 in log odds.
    ],
)
def test_only_strong_causes_are_named(given, changes_at, added, expected):
    results = causes._TrialResults(np.array([0.5]), 1 / (1 + np.exp(added))[:, None])
    found = results.strongest(LabelDecision(0, given, 0.5, changes_at, None))
    assert list(found) == expected
    assert list(found.values()) == approx([added[trial] for trial in expected])
