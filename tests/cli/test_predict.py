import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import labelcost as lc
from tests.experiments.synthetic import dataset, write_arff
from tests.tables import batches

EXTRAS = "--probabilities --expected-cost --runner-up"


def test_answers_are_the_taggers_with_ids_in_order(run):
    rows, tagger = run("predict model.lcm new.csv --json").json, lc.load("model.lcm")
    assert [row["ticket_id"] for row in rows] == pd.read_csv("new.csv").ticket_id.tolist()
    assert [row["labels"] for row in rows] == tagger.predict("new.csv")
    other = [row["labels"] for row in run("predict model.lcm new.csv --json --cost 9*fn+fp").json]
    assert other == tagger.predict("new.csv", cost="9*fn+fp") != tagger.predict("new.csv")


def test_expected_cost_and_runner_up_follow_from_the_probabilities(run):
    run("train tickets.csv --labels tags --method br --param C=1 --holdout 0 -o m.lcm")
    for row in run(f"predict m.lcm new.csv --json --cost 4*fn+fp {EXTRAS}").json:
        p = row["probabilities"]
        assert row["expected_cost"] == approx(sum(min(4 * p[name], 1 - p[name]) for name in p), abs=1e-4)
        closest = min(p, key=lambda name: abs(5 * p[name] - 1))
        assert set(row["runner_up"]) ^ set(row["labels"]) == {closest}
        assert row["runner_up_extra_cost"] == approx(abs(5 * p[closest] - 1), abs=1e-4)


def test_every_format_holds_the_same_answers_over_several_blocks(run):
    table = pd.concat([pd.read_csv("new.csv")] * 70).assign(ticket_id=[f"{i:07}" for i in range(4200)])
    table.to_csv("many.csv", index=False)
    assert len(list(batches(lc.load("model.lcm").pipeline.schema, "many.csv"))) > 1
    for suffix in "csv", "jsonl", "parquet":
        assert not run(f"predict model.lcm many.csv {EXTRAS} -o out.{suffix}").stdout
    lines = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    flat, typed = pl.read_csv("out.csv", schema_overrides={"ticket_id": pl.String}), pl.read_parquet("out.parquet")
    assert flat["ticket_id"].to_list() == typed["ticket_id"].to_list() == table.ticket_id.tolist()
    for column in "labels", "runner_up":
        assert flat[column].str.split("|").to_list() == typed[column].to_list() == [row[column] for row in lines]
    assert flat["p_bug"].to_list() == typed["p_bug"].to_list() == [row["probabilities"]["bug"] for row in lines]


def test_text_that_a_spreadsheet_would_run_stays_text(run):
    ids = ["=1+1", "@SUM(A1)", "+x", "-2+3", "-5", "a\r=1+1"]
    pl.read_csv("new.csv").head(6).with_columns(ticket_id=pl.Series(ids)).write_parquet("new.parquet")
    rows = csv.DictReader(io.StringIO(run("predict model.lcm new.parquet").stdout, newline=""))
    assert [row["ticket_id"] for row in rows] == ["'=1+1", "'@SUM(A1)", "'+x", "'-2+3", "-5", "a\n=1+1"]
    assert [row["ticket_id"] for row in run("predict model.lcm new.parquet --json").json] == ids


def test_late_bad_row_leaves_the_old_output(run):
    table = pd.concat([pd.read_csv("new.csv", dtype=str)] * 70, ignore_index=True)
    table.loc[4199, "order_value"] = "1e999999"
    table.to_csv("many.csv", index=False)
    Path("out.csv").write_text("old")
    assert "4201" in run("predict model.lcm many.csv -o out.csv", 2).stderr.replace(",", "")
    assert Path("out.csv").read_text() == "old" and not list(Path().glob(".*"))


def test_reduction_predicts_but_invents_no_probabilities(run):
    assert len(run("predict tree.lcm new.csv --json").json) == 60
    assert "no probabilities" in run("predict tree.lcm new.csv --expected-cost", 2).stderr
    assert not run("predict tree.lcm new.csv --cost hamming", 2).stdout


@pytest.mark.parametrize("kind", ["arff", "svm"])
def test_bare_estimator_predicts_evaluates_and_is_inspected(run, kind):
    path = write_arff(Path("data.arff"), dataset())
    if kind == "svm":
        rows = [
            ",".join(map(str, np.flatnonzero(y))) + "".join(f" {j}:{value:.3f}" for j, value in enumerate(x, 1))
            for x, y in zip(dataset().X, dataset().Y, strict=True)
        ]
        (path := Path("data.svm")).write_text("\n".join(rows) + "\n")
    data = lc.read_dataset(path)
    model = lc.BinaryRelevance(C=1, cost="hamming").fit(data.X, data.Y)
    lc.save(model, "bare.lcm")
    rows = run(f"predict bare.lcm {path} --json").json
    assert rows == [
        {"row": i, "labels": [*map(str, np.flatnonzero(y))]} for i, y in enumerate(model.predict(data.X), 1)
    ]
    assert run(f"evaluate bare.lcm {path} --json").json["cost"] == approx((model.predict(data.X) != data.Y).mean())
    assert "BinaryRelevance" in run("inspect bare.lcm").stdout
    assert "bare estimator" in run("predict bare.lcm new.csv", 2).stderr


def test_decide_meets_prices_and_rules(run):
    Path("p.csv").write_text("id,billing,refund,fraud,cancellation\nA,0.3,0.9,0.05,0\n007,0.1,0,0.01,0.02\n")
    assert run("decide p.csv --cost costs.toml").stdout == "id,labels\nA,billing|refund|fraud\n007,fraud\n"
    assert run("decide p.csv --cost hamming --expected-cost --json").json[1] == {
        "id": "007",
        "labels": [],
        "expected_cost": approx(0.13 / 4),
    }


def test_decide_keeps_awkward_names_apart(run):
    Path("p.csv").write_text("labels,a|b,c\nx,0.9,0.9\n")
    assert list(csv.DictReader(io.StringIO(run("decide p.csv").stdout))) == [
        {"input_labels": "x", "labels": '["a|b", "c"]'}
    ]
    Path("one.toml").write_text('cost = "f1"\n[rules]\nat_least = 2\n')
    assert run("decide p.csv --cost one.toml --runner-up --json").json[0]["runner_up"] is None


def test_decide_refuses_what_is_no_probability(run):
    Path("p.csv").write_text("a,b\n0.5,0.5\n0.1,-2.5\n")
    message = run("decide p.csv", 2).stderr
    assert "line 3" in message and '"b"' in message
