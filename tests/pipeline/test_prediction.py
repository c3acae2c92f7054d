import csv
import io
import json
import warnings

import numpy as np
import polars as pl
import pytest

import labelcost as lc
from labelcost.features.request import Request
from labelcost.pipeline.outputs import OUTPUTS, ROW, Extras
from labelcost.pipeline.prediction import no_answers, predict_answers
from labelcost.pipeline.writers import answer_frame, write_answers

ROWS = [{"size": size / 2, "tags": ["small" if size < 20 else "large"]} for size in range(40)]
EVERYTHING = Extras(probabilities=True, expected_cost=True, runner_up=True, explain=True, top=1, unfamiliar=True)


@pytest.fixture(scope="module")
def tagger():
    shuffled = [ROWS[row] for row in np.random.default_rng(0).permutation(len(ROWS))]
    return lc.Tagger("3*fn + fp", estimator=lc.BinaryRelevance(C=10)).fit(shuffled, "tags")


@pytest.mark.filterwarnings("ignore::labelcost.LabelcostWarning")
def test_the_model_runs_once_for_all_columns_and_for_far_rows(tagger, monkeypatch):
    model = type(tagger.pipeline.predictor.model)
    runs = []
    distribution = model.distribution
    monkeypatch.setattr(model, "distribution", lambda *arguments: runs.append(1) or distribution(*arguments))
    monkeypatch.setattr(model, "marginals", lambda *arguments: pytest.fail("it ran again"), raising=False)
    tagger.decide([{"size": 3.0}, {"size": 1e6}], probabilities=True, top=1, runner_up=True)
    tagger.evaluate(ROWS)
    assert len(runs) == 2


def test_a_far_row_is_expected_to_cost_half_of_a_wholly_wrong_answer(tagger):
    answers = tagger.decide([{"size": 19.5}, {"size": 1e6}])
    assert answers["labels"].to_list() == [["large"], ["large"]]
    assert answers["expected_cost"][0] < 0.5
    assert answers["expected_cost"][1] == (3 + 1) / 2


def test_every_format_has_the_same_columns_and_cells(tagger, tmp_path):
    (answers,) = predict_answers(tagger.pipeline, Request([{"size": 3.0}, {"size": 9.5}]), EVERYTHING)
    for suffix in "csv", "jsonl", "parquet":
        write_answers([answers], str(tmp_path / f"answers.{suffix}"))
    frame = pl.read_parquet(tmp_path / "answers.parquet")
    lines = [json.loads(line) for line in (tmp_path / "answers.jsonl").read_text().splitlines()]
    cells = list(csv.DictReader(io.StringIO((tmp_path / "answers.csv").read_text())))

    assert list(lines[0]) == [column.name for column in (ROW, *OUTPUTS) if column.name != "review"]
    assert list(cells[0]) == frame.columns
    assert frame.schema == answer_frame(no_answers(tagger.pipeline.predictor, EVERYTHING)).schema
    for line, row, written in zip(lines, frame.to_dicts(), cells, strict=True):
        probabilities = line.pop("probabilities")
        assert row == line | {f"p_{name}": probability for name, probability in probabilities.items()}
        likeliest = max(probabilities, key=probabilities.get)
        assert line["top"] == [{"label": likeliest, "probability": probabilities[likeliest]}]
        assert written["labels"] == "|".join(line["labels"])
        assert float(written["p_small"]) == probabilities["small"]


def test_notes_on_the_rows_go_to_whoever_asks_for_them(tagger):
    notes = []
    with warnings.catch_warnings(action="error"):
        list(predict_answers(tagger.pipeline, Request([{"size": None}] * 8), Extras(), on_note=notes.append))
    assert len(notes) == 1 and '"size" is empty' in notes[0]
