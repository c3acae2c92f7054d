"""Python and the command line are one product."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import GridSearchCV

import labelcost as lc
from tests.experiments.synthetic import dataset, write_arff


@pytest.mark.parametrize(("path", "labels"), [("new.csv", "tags"), ("set.arff", None), ("set.svm", None)])
def test_training_gives_the_same_probabilities_either_way(run, path, labels):
    write_arff(Path("set.arff"), dataset())
    dump_svmlight_file(dataset().X, dataset().Y, "set.svm", multilabel=True)
    run(f"train {path} {'--labels tags' if labels else ''} --effort fast -o m.lcm")
    tagger = lc.Tagger(estimator=lc.AutoClassifier(effort="fast"), random_state=0).fit(path, labels)
    np.testing.assert_array_equal(lc.load("m.lcm").predict_proba(path), tagger.predict_proba(path))
    printed = [list(row["probabilities"].values()) for row in run(f"predict m.lcm {path} --probabilities --json").json]
    np.testing.assert_allclose(printed, tagger.predict_proba(path), atol=1e-6)


def test_decide_gives_what_predict_writes(run):
    run("predict model.lcm new.csv --cost f1 --expected-cost --runner-up --probabilities -o out.parquet")
    tagger, rows = lc.load("model.lcm"), pd.read_csv("new.csv").to_dict("records")
    frame = tagger.decide(rows, "f1", runner_up=True, probabilities=True)
    assert_frame_equal(frame, pl.read_parquet("out.parquet"))
    assert tagger.decide([], runner_up=True, probabilities=True).columns[1:] == frame.columns[1:]
    assert lc.load("tree.lcm").decide(rows).columns == ["ticket_id", "labels"]


def test_evaluate_and_score_give_what_the_command_prints(run):
    tagger, printed = lc.load("model.lcm"), run("evaluate model.lcm new.csv --json").json
    assert tagger.evaluate(pd.read_csv("new.csv"), report="report.html") == printed
    assert f"{printed['cost']:.4f}" in Path("report.html").read_text(encoding="utf-8")
    assert tagger.score("new.csv") == -printed["cost"]
    assert tagger.evaluate("new.csv", cost="rank") == run("evaluate model.lcm new.csv --cost rank --json").json


def test_a_tagger_can_be_tuned_by_a_grid_search(run):
    search = GridSearchCV(lc.Tagger(estimator=lc.BinaryRelevance()), {"estimator__C": [1e-5, 1]}, cv=2)
    assert search.fit(pd.read_csv("tickets.csv"), labels="tags").best_params_ == {"estimator__C": 1}


def test_the_group_column_is_passed_through_and_not_learnt_from(run):
    tagger = lc.Tagger(estimator=lc.BinaryRelevance(C=1)).fit("tickets.csv", "tags", group="channel")
    assert tagger.decide("new.csv").columns[:2] == ["ticket_id", "channel"]
    assert tagger.predict(pd.read_csv("new.csv").drop(columns="channel")) == tagger.predict("new.csv")
