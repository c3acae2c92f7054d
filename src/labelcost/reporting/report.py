"""One HTML page on what a model's mistakes cost."""

from typing import Any

import numpy as np

from labelcost.evaluation.assessment import Assessment
from labelcost.evaluation.metrics import cost_title
from labelcost.evaluation.uncertainty import Calibration, bootstrap_interval
from labelcost.io.files import PathLike, replacing
from labelcost.reporting.assessment_tables import by_table, costliest_labels, criteria_table, label_table
from labelcost.reporting.pages import COLOURS, as_svg, new_chart, render

_BILL_LINES = 12
_ROWS_SHOWN = 15


def write_report(assessment: Assessment, path: PathLike, model_name: str, data_name: str) -> None:
    summary, probabilities = assessment.summary, assessment.probabilities
    calibration = None
    if probabilities is not None:
        seen = np.s_[:, : probabilities.shape[1]]
        known = None if assessment.known is None else assessment.known[seen]
        calibration = Calibration.measure(assessment.Y[seen], probabilities, assessment.weights, known)
    page = render(
        "report.html",
        model_name=model_name,
        data_name=data_name,
        summary=summary,
        cost_title=cost_title(summary["cost_name"]),
        per_row=assessment.cost.of_a_row is assessment.cost,
        answers=_answers(assessment),
        bill=_bill(summary),
        calibration=calibration,
        calibration_chart=calibration and _calibration_chart(calibration),
        costliest=_costliest_rows(assessment),
        criteria_table=criteria_table(summary),
        label_table=label_table(summary),
        by_table=by_table(summary) if "by" in summary else None,
    )
    with replacing(path) as file:
        file.write(page)


def _answers(assessment: Assessment) -> list[dict[str, Any]]:
    rivals = {
        "This model": assessment.predicted,
        "Threshold of 0.5": assessment.threshold_answers,
        "Best constant": assessment.constant_answers,
    }
    return [
        {
            "name": name,
            "cost": assessment.cost_of(predicted),
            "interval": bootstrap_interval(
                assessment.cost, assessment.Y, predicted, assessment.weights, assessment.known
            ),
        }
        for name, predicted in rivals.items()
        if predicted is not None
    ]


def _bill(summary: dict[str, Any]) -> list[dict[str, Any]]:
    lines = [(each["label"], each["miss_cost"], each["false_alarm_cost"]) for each in costliest_labels(summary)]
    lines = [line for line in lines if line[1] + line[2] > 0]
    if len(lines) > _BILL_LINES:
        _, misses, false_alarms = zip(*lines[_BILL_LINES - 1 :], strict=True)
        lines[_BILL_LINES - 1 :] = [(f"{len(misses):,} other labels", sum(misses), sum(false_alarms))]
    return [{"label": name, "misses": a, "false_alarms": b, "total": a + b} for name, a, b in lines]


def _costliest_rows(assessment: Assessment) -> list[dict[str, Any]]:
    Y, predicted = assessment.Y, assessment.counted
    mistakes = np.count_nonzero(predicted != Y, axis=1) * (assessment.judged_weights > 0)
    costs = assessment.cost.of_a_row.of_pairs(Y, predicted, assessment.known)
    order = np.lexsort((-mistakes, -costs))
    return [
        {
            "name": assessment.row_names[row] if assessment.row_names else row + 1,
            "preview": assessment.previews[row] if assessment.previews else "",
            "cost": costs[row].item(),
            "missed": assessment.names(Y[row] > predicted[row]),
            "false_alarms": assessment.names(Y[row] < predicted[row]),
            "right": assessment.names(Y[row] & predicted[row]),
        }
        for row in order[mistakes[order] > 0][:_ROWS_SHOWN]
    ]


def _calibration_chart(calibration: Calibration) -> bytes:
    axes = new_chart(4.4, 3.4)
    axes.plot([0, 1], [0, 1], color="#8a929c", linestyle="--", linewidth=1)
    axes.plot(calibration.stated, calibration.observed, color=COLOURS[0], linewidth=1.2)
    sizes = 12 + 130 * np.sqrt(calibration.counts / calibration.counts.max())
    axes.scatter(calibration.stated, calibration.observed, sizes, color=COLOURS[0])
    axes.set(xlabel="stated probability", ylabel="share that came true")
    return as_svg(axes)
