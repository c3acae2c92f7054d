"""The demo: one method trained for the fewest mistakes and for the smallest bill, on synthetic tickets.

The second model then decides under a cap, with and without each ticket's own price.
"""

from pathlib import Path
from typing import Any

import numpy as np

from labelcost.costs import get_cost
from labelcost.costs.cost_file import read_overlay
from labelcost.decision.capacity_report import capacity_notes
from labelcost.demo.tickets import write_missing_files
from labelcost.evaluation.assess import assess
from labelcost.evaluation.assessment import Assessment
from labelcost.features.request import Request
from labelcost.methods.table import get_method
from labelcost.pipeline.pipeline import Pipeline
from labelcost.tagger import Tagger, save


def run_demo(folder: Path) -> dict[str, Any]:
    write_missing_files(folder)
    prices = get_cost(folder / "costs.toml")
    results = {}
    for name, cost in {"hamming": get_cost("hamming"), "costs.toml": prices}.items():
        # The lightest method, since a first run must compile whatever it uses.
        tagger = Tagger(cost, estimator=get_method("br").build(C=1.0), random_state=0)
        pipeline = tagger.fit(folder / "tickets.csv", labels="tags").pipeline
        results[name] = assess(pipeline, Request(folder / "last-month.csv"), with_previews=True)
    save(tagger, folder / "demo.lcm")

    blind, aware = results.values()
    changed = np.flatnonzero((blind.predicted != aware.predicted).getnnz(axis=1))
    return {
        "rows": aware.truth.true.shape[0],
        "changed": len(changed),
        "examples": [
            {
                "text": aware.rows.previews[row],
                "truth": aware.names(aware.truth.true[row]),
                "predicted": {name: each.names(each.predicted[row]) for name, each in results.items()},
            }
            for row in _telling_rows(changed, blind, aware)
        ],
        "models": [
            {
                "trained_for": name,
                "misses": int((each.predicted < each.truth.true).sum()),
                "false_alarms": int((each.predicted > each.truth.true).sum()),
                "bill": aware.cost_of(each.predicted) * each.truth.true.shape[0],
            }
            for name, each in results.items()
        ],
        "capped": _under_a_cap(pipeline, folder),
    }


def _under_a_cap(pipeline: Pipeline, folder: Path) -> dict[str, Any]:
    """Both bills are at each ticket's own prices, but only one set of answers was chosen by them."""
    stated = read_overlay(folder / "capped.toml")
    request = Request(folder / "last-month.csv")
    by_own_prices, by_fixed_prices = (
        assess(pipeline, request, pipeline.predictor.settings(overlay))
        for overlay in (stated, stated._replace(prices=None))
    )
    report = by_own_prices.outputs.capacity
    return {
        "bill": by_own_prices.mean_cost * len(by_own_prices.truth),
        "bill_by_fixed_prices": by_own_prices.cost_of(by_fixed_prices.predicted) * len(by_own_prices.truth),
        "notes": capacity_notes(report, by_own_prices.cost)[:1] if report else [],
    }


def _telling_rows(changed: np.ndarray, blind: Assessment, aware: Assessment) -> list[int]:
    """Where knowing the prices saved most, and where it lost most: both are part of the bargain."""
    cost = aware.cost.row_wise
    saving = cost.of_pairs(aware.truth.true, blind.predicted) - cost.of_pairs(aware.truth.true, aware.predicted)
    ranked = sorted(changed.tolist(), key=lambda row: (-saving[row], len(aware.rows.previews[row])))
    return list(dict.fromkeys(ranked[:1] + ranked[-1:]))
