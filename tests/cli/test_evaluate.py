import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import labelcost as lc
from tests.experiments.synthetic import dataset, write_arff


def sets(run, model, flags=""):
    truth = [set(tags.split("|")) for tags in pd.read_csv("new.csv").tags]
    return truth, [set(row["labels"]) for row in run(f"predict {model} new.csv --json {flags}").json]


def bill(truth, predicted):
    misses = {"fraud": 60, "cancellation": 15}
    costs = [sum(misses.get(tag, 3) for tag in y - p) + 2 * len(p - y) for y, p in zip(truth, predicted, strict=True)]
    return sum(costs) / len(costs)


def test_figures_are_those_of_what_predict_prints(run):
    figures, (truth, predicted) = run("evaluate model.lcm new.csv --json").json, sets(run, "model.lcm")
    assert figures["cost"] == approx(bill(truth, predicted))
    assert figures["constant_cost"] == approx(bill(truth, [set(figures["constant_labels"])] * 60))
    Y, P = map(MultiLabelBinarizer().fit(truth).transform, (truth, predicted))
    for name, average in {"f1": "samples", "micro_f1": "micro", "macro_f1": "macro"}.items():
        assert figures[name] == approx(f1_score(Y, P, average=average))
    assert f"{figures['cost']:.4f}" in run("evaluate model.lcm new.csv").stdout


def test_another_cost_is_decided_for_as_in_predict(run):
    truth, predicted = sets(run, "model.lcm", "--cost fn+9*fp")
    expected = sum(len(y - p) + 9 * len(p - y) for y, p in zip(truth, predicted, strict=True)) / 60
    assert run("evaluate model.lcm new.csv --cost fn+9*fp --json").json["cost"] == approx(expected)


def test_reduction_is_scored_under_another_cost_with_a_warning(run):
    result = run("evaluate tree.lcm new.csv --cost costs.toml --json")
    assert result.json["cost"] == approx(bill(*sets(run, "tree.lcm")))
    assert "trained for" in result.stderr


def test_unseen_tag_is_named_and_counted_as_missed(run):
    before = run("evaluate model.lcm new.csv --json").json["cost"]
    table = pd.read_csv("new.csv")
    table.loc[:1, "tags"] += "|warranty"
    table.to_csv("new.csv", index=False)
    result = run("evaluate model.lcm new.csv --json --report report.html --quote-rows")
    assert "warranty" in result.stderr and result.json["cost"] == approx(before + 2 * 3 / 60)
    assert result.json["per_label"][-1]["misses"] == 2
    page = Path("report.html").read_text(encoding="utf-8")
    assert "warranty" in page and "T-2000" in page and f"{result.json['cost']:.4f}" in page


def test_rows_with_unknown_labels_are_left_out_and_counted(run):
    table = pd.read_csv("new.csv")
    table[3:].to_csv("rest.csv", index=False)
    table.loc[:2, "tags"] = "?"
    table.to_csv("new.csv", index=False)
    result = run("evaluate model.lcm new.csv --json")
    assert "3 of 60" in result.stderr and result.json == run("evaluate model.lcm rest.csv --json").json


def test_inspect_counts_data_and_describes_a_model(run):
    tags = pd.read_csv("new.csv").tags.str.split("|").explode()
    facts = run("inspect new.csv --labels tags --json").json
    assert (facts["rows"], set(facts["labels"]), facts["positives"]) == (60, set(tags), len(tags))
    assert "--labels tags" in run("inspect new.csv").stdout
    assert set(run("inspect model.lcm --json").json["labels"]) == set(tags)
    shown = run("inspect model.lcm").stdout
    assert all(word in shown for word in ("BinaryRelevance", "fraud", "60", "at_most", "order_value"))


def test_compare_prints_stores_and_shows_again(run):
    write_arff(Path("set.arff"), dataset())
    command = "compare set.arff --methods br,cc --costs f1,5*fn+fp --param C=1 --splits 2 --jobs 1 -o out"
    first = run(command)
    assert "8 runs: 0 finished before" in first.stderr and "mean rank" in first.stdout
    again = run(f"{command} --json")
    assert "8 finished before" in again.stderr and len(again.json["means"]) == 4
    assert run("inspect out").stdout == first.stdout


def test_a_metric_is_shown_alike_in_any_letter_case(run):
    command = "evaluate model.lcm new.csv --cost "
    assert run(command + "F1").stdout.lower() == run(command + "f1").stdout.lower()
    assert "1 - fbeta(2)" in run(command + "fbeta(2)").stdout


def test_compare_does_not_pass_on_joblibs_warning_of_a_replaced_process(run, monkeypatch):
    def compare(*_, **__):
        warnings.warn("A worker stopped while some jobs were given to the executor. This can be", stacklevel=1)
        warnings.warn("Another matter", stacklevel=1)
        raise lc.InputError("done")

    monkeypatch.setattr("labelcost.experiments.runner.compare", compare)
    assert run("compare tickets.csv --methods br", 2).stderr == "Warning: Another matter\nError: done\n"


def test_compare_exits_1_when_a_run_fails(run):
    write_arff(Path("set.arff"), dataset())
    result = run("compare set.arff --methods br --sweep C=1,-1 --splits 1 --jobs 1 --json", 1)
    assert [(cell["setting"], cell["splits"]) for cell in result.json["means"]] == [(1, 1), (-1, 0)]
    assert "C" in result.json["failures"][0]["error"]


@pytest.mark.filterwarnings("error")
def test_demo_lowers_the_bill_and_respects_an_edited_cost_file(run):
    shown = run("demo --json").json
    blind, aware = shown["models"]
    assert shown["capped"]["bill"] < 0.95 * shown["capped"]["bill_by_fixed_prices"]
    assert "cap of 40 rows for fraud" in shown["capped"]["notes"][0]
    assert aware["bill"] < 0.7 * blind["bill"]
    folder = Path("labelcost-demo")
    assert run(f"evaluate {folder}/demo.lcm {folder}/last-month.csv --json").json["cost"] == approx(
        aware["bill"] / 1000
    )
    (folder / "costs.toml").write_text("miss = 1\n")
    result = run("demo")
    assert (folder / "costs.toml").read_text() == "miss = 1\n"
    assert "tag 0 of 1,000" in result.stdout and "compiles" in result.stderr


def test_unknown_cells_cost_nothing_and_the_rest_of_their_rows_counts(run):
    table = pd.read_csv("new.csv")
    flags = table.tags.str.get_dummies("|")
    hidden = np.random.default_rng(0).random(flags.shape) < 0.3
    table.drop(columns="tags").join(flags.mask(hidden)).to_csv("gaps.csv", index=False)
    unknown = [set(flags.columns[row]) for row in hidden]
    truth, predicted = (
        [tags - gaps for tags, gaps in zip(side, unknown, strict=True)] for side in sets(run, "model.lcm")
    )
    figures = run("evaluate model.lcm gaps.csv --labels -7 --json --report report.html").json
    assert (figures["rows"], figures["unknown"]) == (60, hidden.sum())
    assert figures["cost"] == approx(bill(truth, predicted))


@pytest.mark.parametrize(("column", "length"), [("opened", 7), ("channel", None)])
def test_the_cost_is_given_by_month_or_category(run, column, length):
    table = pd.read_csv("new.csv")
    table["cost"] = [bill([y], [p]) for y, p in zip(*sets(run, "model.lcm"), strict=True)]
    table.loc[:2, "tags"] = "?"
    table.to_csv("new.csv", index=False)
    expected = table[3:].groupby(table[column].str[:length]).cost.mean()
    found = run(f"evaluate model.lcm new.csv --by {column} --json").json["by"]
    assert {each["value"]: each["cost"] for each in found} == approx(expected.to_dict())
    assert expected.index[0] in run(f"evaluate model.lcm new.csv --by {column}").stdout


def test_training_rows_get_a_warning_and_new_rows_none(run):
    assert "100% of these rows were in training" in run("evaluate model.lcm tickets.csv").stderr
    assert not run("evaluate model.lcm new.csv").stderr


def test_a_weighted_arff_row_counts_as_often_as_its_weight_says(run):
    head, rows = write_arff(Path("set.arff"), dataset()).read_text().split("@data\n")
    rows = rows.splitlines()
    Path("repeated.arff").write_text("\n".join([head, "@data", *rows, *rows[:9], *rows[:9]]))
    Path("weighted.arff").write_text("\n".join([head, "@data", *(f"{row},{{3}}" for row in rows[:9]), *rows[9:]]))
    run("train set.arff --method br --holdout 0 -o m.lcm")
    plain, repeated, weighted = (
        run(f"evaluate m.lcm {name}.arff --json").json for name in ("set", "repeated", "weighted")
    )
    for figure in "cost", "constant_cost", "macro_f1":
        assert weighted[figure] == approx(repeated[figure]) != plain[figure]


def test_each_column_of_a_repeated_by_gets_its_own_table(run):
    first, second = (run(f"evaluate model.lcm new.csv --by {name} --json").json["by"] for name in ("channel", "opened"))
    assert run("evaluate model.lcm new.csv --by channel --by opened --json").json["by"] == first + second
    assert lc.load("model.lcm").evaluate("new.csv", by=["channel", "opened"])["by"] == first + second
    printed = run("evaluate model.lcm new.csv --by channel --by opened").stdout
    assert "\nchannel " in printed and "\nopened " in printed


def test_the_interval_in_the_report_counts_a_group_of_equal_rows_as_one(run):
    def width(table):
        table.to_csv("t.csv", index=False)
        run("evaluate m t.csv --report r.html")
        low, high = re.search(r"95% interval ([\d.]+) to ([\d.]+)\.", Path("r.html").read_text()).groups()
        return float(high) - float(low)

    run("train tickets.csv --labels tags --cost hamming --method br --param C=1 --group ticket_id --holdout 0 -o m")
    rows = pd.read_csv("new.csv", keep_default_na=False)
    repeated = pd.concat([rows] * 9)
    assert width(repeated) == approx(width(rows), rel=0.2)
    assert width(repeated.drop(columns="ticket_id")) == approx(width(rows) / 3, rel=0.2)
    rows.assign(ticket_id="T-1").to_csv("t.csv", index=False)
    run("evaluate m t.csv --report r.html")
    assert "there is no interval" in Path("r.html").read_text()
