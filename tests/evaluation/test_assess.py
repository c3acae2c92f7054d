import numpy as np
import pytest

import labelcost as lc
from labelcost.evaluation.assess import assess
from labelcost.features.request import Request

pytestmark = pytest.mark.filterwarnings("ignore::labelcost.LabelcostWarning")


def parcels(n_rows, seed):
    rng = np.random.default_rng(seed)
    sizes = rng.normal(size=n_rows)
    tags = np.where(sizes + rng.normal(size=n_rows) > 0, "large", "small")
    depots = rng.choice(["north", "south"], n_rows)
    return [
        {"size": size, "depot": depot, "tags": tag}
        for size, depot, tag in zip(sizes.tolist(), depots.tolist(), tags.tolist(), strict=True)
    ]


def test_many_batches_with_unlabelled_rows_and_new_tags_cost_what_their_rows_cost():
    tagger = lc.Tagger("3*fn + fp", estimator=lc.BinaryRelevance(C=1)).fit(parcels(100, 0), "tags")
    rows = parcels(4200, 1)
    for row, tags in {5: "?", 9: "torn", 4100: "?", 4150: "wet", 4160: "torn"}.items():
        rows[row]["tags"] = tags
    labelled = [row for row in rows if row["tags"] != "?"]
    costs = [
        3 * (row["tags"] not in answer) + len(set(answer) - {row["tags"]})
        for row, answer in zip(labelled, tagger.predict(labelled), strict=True)
    ]

    assessment = assess(tagger.pipeline, Request(rows), with_previews=True, by=["depot"])
    assert assessment.mean_cost == pytest.approx(np.mean(costs))
    assert assessment.truth.names == ("large", "small", "torn", "wet")
    assert assessment.truth.n_true_by_label[2:].tolist() == [2, 1]
    assert assessment.rows.segments["depot"] == [row["depot"] for row in labelled]
    assert assessment.rows.numbers[4:6].tolist() == [5, 7]
    assert assessment.rows.numbers[-1] == 4200
