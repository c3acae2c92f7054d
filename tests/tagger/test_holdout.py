import numpy as np
import pandas as pd

import labelcost as lc
from labelcost.features.reading import read_training
from labelcost.features.text import Text
from labelcost.io.options import ReadOptions
from labelcost.tagger.holdout import cost_on_held_out_rows, hold_out


def test_groups_stop_a_model_from_being_praised_for_its_memory():
    rng = np.random.default_rng(0)
    customers = np.repeat(np.arange(60), 8)
    tags = rng.choice(["a", "b"], 60)[customers]
    table = pd.DataFrame({"customer": customers, "town": [f"t{c}" for c in customers], "tags": tags})
    options = ReadOptions(roles={"customer": "id", "town": "category"})

    def estimate(group):
        training = read_training(table, "tags", options, group)
        estimator = lc.BinaryRelevance(C=10, cost="hamming")
        return cost_on_held_out_rows(estimator, training, hold_out(training, 0.25, 0))

    assert estimate(None)["cost"] == 0
    grouped = estimate("customer")
    assert grouped["cost"] > 0.3 and grouped["constant_cost"] > 0.3 and grouped["rows"] == 120


def test_the_vocabulary_is_learnt_without_the_held_out_rows(monkeypatch):
    rows = [{"text": f"a long word{i} word{i} here", "tags": "ab"[i % 2]} for i in range(20) for _ in range(2)]
    examples, seen, fit = read_training(rows, "tags"), [], Text.fit
    monkeypatch.setattr(Text, "fit", lambda name, values, most: seen.append(values) or fit(name, values, most))
    split = hold_out(examples, 0.25, 0)
    cost_on_held_out_rows(lc.BinaryRelevance(C=1), examples, split)
    assert seen == [[rows[row]["text"] for row in split.train]] and len(split.train) == 30
