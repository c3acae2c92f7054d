"""`evaluate`, `audit` and `compare` under prices from columns, weights and caps, against plain arithmetic."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import labelcost as lc
from labelcost.evaluation.assess import assess
from labelcost.evaluation.capacity_curves import capacity_curves
from labelcost.experiments.job import Job
from labelcost.features.request import Request
from labelcost.io import table
from labelcost.labels.labels import Labels
from tests.pipeline.test_row_prices import CAPS, LABELS, NEW, PRICES, as_matrix, customers, run, savings
from tests.reporting.test_report import Page

pytestmark = pytest.mark.filterwarnings("ignore::labelcost.LabelcostWarning")
BUDGET = 'budget = 20\nper = "day"\n[labels.call]\nspend = "minutes"\n'


def cost_file(text):
    Path("cost.toml").write_text(text)
    return "cost.toml"


def cell_costs(rows, given):
    given = np.broadcast_to(given, (len(rows), 2))
    miss = np.maximum(0.01 * rows.credit_line, 1)
    call = np.where(rows.call == 1, np.where(given[:, 0], 1, miss), given[:, 0] * 0.5 * rows.minutes)
    return np.column_stack([call, np.where(rows.mail == 1, 3 * (1 - given[:, 1]), given[:, 1])])


def bill(rows, given):
    return cell_costs(rows, given).sum(axis=1)


@pytest.fixture(autouse=True)
def in_small_chunks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(table, "_CHUNK_ROWS", 50)


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    (path := tmp_path_factory.mktemp("prices") / "prices.toml").write_text(PRICES)
    return lc.Tagger(path, estimator=lc.BinaryRelevance(C=1)).fit(customers(300, 0).assign(w=1.0), LABELS, weight="w")


def test_the_figures_are_those_of_each_rows_own_prices_and_weight(tagger):
    rows = NEW.assign(w=np.arange(120) % 4)
    given = as_matrix(tagger.predict(rows))
    found = tagger.evaluate(rows, by="day")

    def mean(values, among=True):
        return np.average(values, weights=rows.w * among)

    everything, nothing = mean(bill(rows, 1)), mean(bill(rows, 0))
    assert [found[key] for key in ("cost", "all_cost", "none_cost")] == approx(
        [mean(bill(rows, given)), everything, nothing]
    )
    assert found["savings"] == approx(1 - found["cost"] / min(everything, nothing))
    assert found["constant_cost"] == approx(min(mean(bill(rows, each)) for each in np.ndindex(2, 2)))
    assert found["hit_cost"] == approx(mean(rows.call))
    above_right = cell_costs(rows, given) - cell_costs(rows, rows[LABELS].to_numpy())
    assert [line["miss_cost"] + line["false_alarm_cost"] for line in found["per_label"]] == approx(
        list(map(mean, above_right.T))
    )
    assert [line["cost"] for line in found["by"]] == approx(
        [mean(bill(rows, given), rows.day == day) for day in ("Mon", "Tue", "Wed")]
    )


def test_a_miss_that_is_cheaper_than_a_hit_is_not_put_down_to_another_label():
    cost = lc.get_cost(lc.Prices(miss=[1, 5], hit=[3, 0])).bind("ab")
    misses, _ = cost.itemise(Labels.parse([[1, 1]], "ab"), np.zeros((1, 2), np.int8))
    assert misses == approx([-2, 5])


def test_a_reviewed_row_costs_its_own_price_and_its_hits(tagger):
    cost = cost_file('[review]\nprice = "0.1 * minutes"\nmax_rows = 15\n')
    answers = tagger.decide(NEW, cost)
    costs = np.where(answers["review"], 0.1 * NEW.minutes + NEW.call, bill(NEW, as_matrix(answers["labels"])))
    found = tagger.evaluate(NEW, cost=cost, report="r.html")
    assert (found["cost"], found["review"]["rows"]) == (approx(costs.mean()), 15)
    assert 'at "0.1 * minutes" each' in Page(Path("r.html")).text


@pytest.mark.parametrize("caps", [CAPS, BUDGET])
def test_caps_hold_over_the_whole_table_with_its_unlabelled_rows(tagger, caps):
    rows = NEW.astype(dict.fromkeys(LABELS, object))
    is_labelled = np.arange(120) % 3 > 0
    rows.loc[~is_labelled, LABELS] = "?"
    rows.to_csv("new.csv", index=False)
    given = as_matrix(tagger.predict(NEW, cost_file(caps)))
    found = tagger.evaluate("new.csv", cost="cost.toml", against=tagger, report="r.html", quote_rows=True)
    assert found["cost"] == approx(bill(NEW, given)[is_labelled].mean())
    assert (found["against"]["gain"], found["against"]["changed_rows"]) == (0, [])
    assert found["capacity"]["caps"][0]["used"] <= found["capacity"]["caps"][0]["limit"]

    assert found["all_cost"] is None
    assert found["savings"] == approx(1 - found["cost"] / bill(NEW, 0)[is_labelled].mean())
    assert "Savings against capacity" in Page(Path("r.html")).text
    lc.save(tagger, "m.lcm")
    assert "is reached" in run("evaluate m.lcm new.csv --cost cost.toml").stdout


@pytest.mark.parametrize(
    ("caps", "constant"),
    [
        (CAPS, ["mail"]),
        (BUDGET, ["mail"]),
        (BUDGET.replace("20", "400"), LABELS),
        ('per = "day"\n' + CAPS.replace("10", "60"), LABELS),
        (CAPS.replace("10", "60"), ["mail"]),
    ],
)
def test_a_constant_answer_that_breaks_a_cap_is_no_baseline(tagger, caps, constant):
    found = tagger.evaluate(NEW, cost=cost_file("miss = 10\n" + caps))
    assert found["constant_labels"] == constant and (found["all_cost"] is None) == (constant != LABELS)


def test_an_old_model_takes_the_prices_and_caps_of_a_renamed_label(tagger):
    old = lc.Tagger("hamming", estimator=lc.BinaryRelevance(C=1))
    old.fit(customers(300, 0).rename(columns={"call": "phone"}), ["phone", "mail"])
    new = lc.Tagger.of(replace(tagger.pipeline, renames={"phone": "call"}))
    for caps in CAPS, BUDGET:
        assert new.evaluate(NEW, cost=cost_file(caps), against=old)["against"]["changed_rows"] == []


def test_a_method_with_no_probabilities_is_not_scored_as_if_it_kept_caps():
    tree = lc.Tagger("hamming", estimator=lc.CondensedFilterTree(C=1, n_rounds=1)).fit(customers(60, 0), LABELS)
    assert tree.evaluate(NEW, cost=cost_file(PRICES))["cost"] == approx(bill(NEW, as_matrix(tree.predict(NEW))).mean())
    with pytest.raises(lc.InputError, match="cannot keep within"):
        tree.evaluate(NEW, cost=cost_file(CAPS))


def test_the_curve_of_savings_is_what_evaluation_gives_at_each_cap(tagger):
    def total(max_rows):
        cost = cost_file(f'per = "day"\n[labels.call]\nmax_rows = {max_rows}\n')
        return 120 * tagger.evaluate(NEW, cost=cost)["cost"]

    without = total(0)
    at_five = total(5)
    (curves,) = capacity_curves(assess(tagger.pipeline, Request(NEW), "cost.toml", for_report=True))
    assert (curves.label, curves.limit, curves.used, curves.saved) == ("call", 5, 5, approx(without - at_five))
    by_value = dict(zip(curves.capacities, curves.by_value, strict=True))
    caps = 0, 2, 5, int(curves.capacities[-1])
    assert [by_value[cap] for cap in caps] == approx([without - total(cap) for cap in caps])

    likeliest = NEW.assign(p=tagger.predict_proba(NEW)[:, 0]).groupby("day").p.rank(ascending=False) <= 5
    saved = cell_costs(NEW, 0)[:, 0] - cell_costs(NEW, 1)[:, 0]
    assert curves.by_probability[5] == approx(saved @ likeliest)


def test_the_curve_of_a_budget_takes_the_best_saving_for_each_unit_first(tagger):
    cost = cost_file(BUDGET.replace('per = "day"\n', ""))
    (curves,) = capacity_curves(assess(tagger.pipeline, Request(NEW), cost, for_report=True))
    expected = savings(NEW, tagger.predict_proba(NEW))[:, 0]
    order = np.argsort(-expected / NEW.minutes.to_numpy())
    saved = ((cell_costs(NEW, 0) - cell_costs(NEW, 1))[:, 0] * (expected > 0))[order]
    spent = NEW.minutes.to_numpy()[order].cumsum()
    assert curves.label is None and curves.by_value == approx(
        [saved @ (spent <= each + 1e-6) for each in curves.capacities]
    )


def test_an_audit_prices_a_wrong_label_by_its_row_and_its_weight(monkeypatch):
    rows = customers(100, 0).assign(call=lambda rows: 1 * (rows.x > 0), w=lambda rows: 1 + rows.index % 2)
    wrong = np.argsort(-rows.x.to_numpy())[:2]
    rows.loc[wrong, "call"] = 0
    errors = np.zeros((100, 2))
    errors[wrong, 0] = 0.9
    monkeypatch.setattr("labelcost.evaluation.audit._out_of_fold_probabilities", lambda *_: None)
    monkeypatch.setattr("labelcost.evaluation.audit.error_probabilities", lambda *_: errors)
    found = lc.audit(rows, LABELS, cost_file(PRICES + "max_rows = 0\n"), weight="w")
    expected = (0.9 * (np.maximum(0.01 * rows.credit_line, 1) - 1) * rows.w)[wrong].sort_values(ascending=False)
    assert found["row"].to_list() == list(expected.index + 1)
    assert found["saving"].to_list() == approx(list(expected), rel=1e-3)


def test_a_comparison_scores_test_rows_by_their_prices_and_gives_them_their_share_of_a_cap(monkeypatch):
    rows = NEW.assign(w=1 + np.arange(120) % 3)
    rows.to_csv("t.csv", index=False)
    Path("capped.toml").write_text(PRICES + "max_rows = 20\n")
    answers = []
    predict = Job._predict

    def recording(self, model, source, batch, X, cost):
        answers.append((rows.iloc[batch.row_numbers - 1], predict(self, model, source, batch, X, cost)))
        return answers[-1][1]

    monkeypatch.setattr(Job, "_predict", recording)
    options = {"labels": LABELS, "splits": 1, "n_jobs": 1, "weight": "w"}
    for method in "br(C=1)", "br(C=1, cost=hamming)":
        for cost, is_capped in (cost_file(PRICES), False), ("capped.toml", True):
            (found,) = lc.compare("t.csv", method, cost, **options).runs
            test, given = answers[-1]
            assert found["test_cost"] == approx(np.average(bill(test, given), weights=test.w))
            assert given[:, 1].sum() == 10 if is_capped else given[:, 1].sum() > 10
    with pytest.raises(lc.InputError, match="Dataset has no columns"):
        lc.compare(lc.Dataset(np.eye(20), np.eye(20, 2), LABELS, None), "br", "cost.toml")
