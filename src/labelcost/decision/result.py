"""What a decision holds."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from labelcost.arrays import Array

# Expected costs this close, relatively, are equal, and the smaller set wins.
TIE = 1e-12


@dataclass(frozen=True, eq=False)
class Decision:
    """The chosen `labels` (n, K), their `expected_cost` (n,), and whether each row's is `exact`ly the least (n,).

    On request, `runner_up` (n, K) is the next cheapest legal set and `runner_up_extra_cost` (n,) what it adds.
    Where only one set is legal, the runner-up repeats it and adds infinity.
    """

    labels: Array
    expected_cost: Array
    exact: Array
    runner_up: Array | None = None
    runner_up_extra_cost: Array | None = None


def blank_decision(n_rows: int, n_labels: int, runner_up: bool) -> Decision:
    labels, expected = np.zeros((n_rows, n_labels), dtype=np.int8), np.full(n_rows, np.inf)
    second = (np.zeros_like(labels), expected.copy()) if runner_up else (None, None)
    return Decision(labels, expected, np.ones(n_rows, dtype=bool), *second)


def gather(chunks: Iterable[tuple[slice, Decision]], whole: Decision) -> Decision:
    for rows, chunk in chunks:
        for field, values in vars(chunk).items():
            if values is not None:
                getattr(whole, field)[rows] = values
    return whole


def note_runner_up(decision: Decision, row: int, labels: Array | None, extra_cost: float) -> None:
    assert decision.runner_up is not None and decision.runner_up_extra_cost is not None
    decision.runner_up[row] = decision.labels[row] if labels is None else labels
    decision.runner_up_extra_cost[row] = np.inf if labels is None else max(extra_cost, 0.0)


def first_least(values: Array) -> Array:
    """In each row, the first place that ties with the least."""
    least = values.min(axis=-1, keepdims=True)
    return (values <= least + TIE * np.abs(least)).argmax(axis=-1)
