from dataclasses import asdict

import numpy as np
import pytest

import labelcost as lc
from labelcost.demo.tickets import make_tickets
from labelcost.features.text import Text
from labelcost.pipeline.holdout import CostEstimate, constant_answer_warning
from labelcost.pipeline.training import TrainListener, TrainOptions, train

pytestmark = pytest.mark.filterwarnings("ignore::labelcost.LabelcostWarning")

TICKETS = [row | {"customer": f"c{number // 3}"} for number, row in enumerate(make_tickets(90))]


class Stages(TrainListener):
    def __init__(self):
        self.heard = []

    def on_features(self, batch):
        self.heard.append(("features", len(batch)))

    def on_model(self, pipeline):
        self.heard.append(("model", pipeline))

    def on_second_training(self, n_held_out):
        self.heard.append(("again", n_held_out))


@pytest.mark.parametrize(
    ("options", "n_fits"),
    [
        ({"group": "customer", "holdout": 0}, 1),
        ({"group": "customer", "may_train_twice": False}, 1),
        ({"holdout": 0.2}, 2),
        ({"time": "opened"}, 2),
        ({}, 2),
    ],
)
def test_features_are_fitted_once_for_each_model(monkeypatch, options, n_fits):
    fits = []
    fit = Text.fit
    monkeypatch.setattr(Text, "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    trained = train(TICKETS, lc.BinaryRelevance(C=10), TrainOptions("tags", **options))
    assert len(fits) == n_fits
    assert (trained.estimate is not None) == (n_fits == 2)


def test_the_listener_has_the_model_before_the_second_training_whose_estimate_by_time_is_stored():
    stages = Stages()
    estimator = lc.BinaryRelevance(C=10)
    trained = train(TICKETS, estimator, TrainOptions("tags", time="opened"), stages)
    assert [stage for stage, _ in stages.heard] == ["features", "model", "again"]
    heard = dict(stages.heard)
    assert heard["features"] == 90
    assert heard["again"] == trained.estimate.rows == estimator.held_out_rows_
    assert "held_out_cost_" not in heard["model"].estimator.fitted
    assert trained.pipeline.estimator.fitted["held_out_cost_"] == trained.estimate.cost
    assert list(asdict(trained.estimate)) == ["rows", "out_of_fold", "cost", "constant_cost", "constant_labels"]


def test_a_gain_within_one_standard_error_of_the_constant_answer_is_warned_of():
    rows = [{"size": size / 2, "tags": ["a"] if size % 2 else ["b"]} for size in range(100)]
    trained = train(rows, lc.BinaryRelevance(C=1, cost="hamming"), TrainOptions("tags", holdout=0))
    # Always answering "a" costs 0 in half of the rows and 1 in the others.
    standard_error = np.std([0, 1]) / np.sqrt(25)

    def warning(gain):
        estimate = CostEstimate(25, False, 0.5 - gain, 0.5, ["a"])
        return constant_answer_warning(trained.pipeline.predictor, trained.batch, estimate)

    assert "not clearly better" in warning(0.95 * standard_error)
    assert "only 25 such rows" in warning(0.01) and "Check that the labels" in warning(-0.01)
    assert warning(1.05 * standard_error) is None
