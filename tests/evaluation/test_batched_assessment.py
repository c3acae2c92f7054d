"""An assessment that is gathered from several batches says of each row what the model says of it alone."""

import numpy as np
import pytest
from pytest import approx

import labelcost as lc
from labelcost.evaluation import assess as assessing
from labelcost.evaluation.assessment import costliest_rows
from labelcost.features.new_rows import read_batches
from labelcost.features.request import Request

pytestmark = pytest.mark.filterwarnings("ignore::labelcost.LabelcostWarning")
NAMES = ["a", "b", "c"]


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 2))
    Y = (X @ [[2, 0, -1], [0, 1, 1]] + rng.normal(size=(n_rows, 3)) > [0, 0.5, -0.5]).astype(int)
    rows = [
        {"x": x, "z": z, "ward": f"w{number % 9}", **dict(zip(NAMES, y, strict=True))}
        for number, ((x, z), y) in enumerate(zip(X.tolist(), Y.tolist(), strict=True))
    ]
    return rows, Y


@pytest.fixture(scope="module")
def tagger():
    return lc.Tagger("3*fn + fp", estimator=lc.BinaryRelevance(C=1)).fit(table(90, 0)[0], NAMES, group="ward")


@pytest.fixture
def small_batches(monkeypatch):
    def in_parts(*arguments, **options):
        for batch in read_batches(*arguments, **options):
            yield from map(batch.take, np.split(np.arange(len(batch)), [7, 9, 25]))

    monkeypatch.setattr("labelcost.evaluation.answering.read_batches", in_parts)


def test_outputs_groups_and_reasons_stay_with_their_rows(tagger, small_batches):
    rows, Y = table(40, 1)
    for row in 3, 7, 8:  # The second batch is left with no row.
        rows[row] |= dict.fromkeys(NAMES, "?")
    kept = np.delete(np.arange(40), [3, 7, 8])
    probabilities = tagger.predict_proba(rows)[kept]
    given = probabilities > 0.25

    found = assessing.assess(tagger.pipeline, Request(rows), for_report=True, with_previews=True, n_jobs=1)
    assert found.truth.dense().tolist() == Y[kept].tolist()
    assert found.predicted.toarray().tolist() == given.tolist()
    assert found.outputs.probabilities == approx(probabilities, abs=1e-5)
    assert found.outputs.likeliest.tolist() == np.argsort(-probabilities).tolist()
    expected_cost = tagger.decide(rows)["expected_cost"].to_numpy()[kept]
    assert found.outputs.expected_cost == approx(expected_cost, abs=1e-4)
    groups = found.rows.groups
    assert ((groups[:, None] == groups) == (kept[:, None] % 9 == kept % 9)).all()

    reasons = found.explanations.reasons
    assert set(reasons) == set(costliest_rows(found.cost, found.truth, found.predicted).tolist())
    assert max(reasons) > 22
    for row, of_row in reasons.items():
        for reason in of_row:
            column = NAMES.index(reason["label"])
            assert reason["probability"] == approx(probabilities[row, column], abs=1e-5)
            assert reason["given"] == given[row, column]


def test_another_cost_decides_and_scores_and_chooses_the_constant(tagger):
    rows, Y = table(40, 2)
    given = tagger.predict_proba(rows) > 0.8
    found = assessing.assess(tagger.pipeline, Request(rows), "fn + 4*fp")
    assert found.mean_cost == approx(((given < Y) + 4 * (given > Y)).sum(axis=1).mean())
    assert found.constant.tolist() == (Y.mean(axis=0) > 0.8).tolist()


def test_prices_by_row_skip_the_unlabelled_rows_too(tagger):
    rows, Y = table(20, 3)
    rows[2] |= dict.fromkeys(NAMES, "?")
    miss = np.random.default_rng(0).uniform(0.1, 9, Y.shape)
    given = tagger.predict_proba(rows) > 2 / (miss + 2)
    costs = (miss * (given < Y) + 2 * (given > Y)).sum(axis=1)
    found = assessing.assess(tagger.pipeline, Request(rows), lc.Prices(miss, 2))
    assert found.row_costs == approx(np.delete(costs, 2))
    with pytest.raises(lc.InputError, match="for 20 rows, but there are 19"):
        assessing.assess(tagger.pipeline, Request(rows[:19]), lc.Prices(miss, 2))


def test_an_unknown_cell_takes_no_place_in_the_ranking(tagger):
    rows, _ = table(6, 4)
    order = np.argsort(-tagger.predict_proba(rows))
    rows[4][NAMES[order[4, 0]]] = "?"
    order[4] = [*order[4, 1:], -1]
    found = assessing.assess(tagger.pipeline, Request(rows), with_previews=True)
    assert found.outputs.likeliest.tolist() == order.tolist()
    assert found.rows.groups is None  # No two of these rows share a ward.
