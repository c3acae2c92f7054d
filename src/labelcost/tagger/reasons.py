"""Why the model answered as it did, found by asking the model itself about rows with something changed."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from labelcost.arrays import Array
from labelcost.costs import Cost, CostLike, Rules
from labelcost.decision.tipping import Verdict, verdicts
from labelcost.features.occlusion import Clue, Rows
from labelcost.io.reasons import Cause, Reason
from labelcost.label_sets import as_dense
from labelcost.methods.base.predictor import Predictor
from labelcost.threads import row_chunks

_CAUSES = 3
_LEAST_EFFECT = 5e-5
_MOST_TRIALS = 64  # A row with more clues is tried a run of them at a time, and then within the runs that mattered.
_ROWS_AT_ONCE = 32
_MOST_COLUMNS, _ROWS_FOR_ALL_COLUMNS, _ROWS_A_COLUMN = 2000, 16_000, 500


def explain(
    predictor: Predictor, rows: Rows, cost: CostLike | None, rules: Rules | None, n_jobs: int | None
) -> list[list[Reason]]:
    """For each row, a reason for each of its labels and for the nearest one that was left out."""
    decider, explained = predictor.decider(cost, rules), []
    for chunk in row_chunks(rows.X.shape[0], _ROWS_AT_ONCE):
        some = rows.take(np.arange(chunk.start, chunk.stop))
        found = verdicts(decider, predictor.distribution(some.X, decider), chunk.start)
        for own, causes in zip(found, _causes(predictor, decider.cost, some, found, n_jobs), strict=True):
            explained.append([_reason(*pair, predictor.label_names) for pair in zip(own, causes, strict=True)])
    return explained


def leaning(predictor: Predictor, rows: Rows, n_jobs: int | None) -> list[dict[str, Any]]:
    """Each column's share in how far the outputs move when it is shuffled among the rows, largest first."""
    names, rng = rows.columns[0], np.random.default_rng(0)
    if len(names) > _MOST_COLUMNS:
        return []
    rows = rows.take(rng.permutation(rows.X.shape[0])[: min(_ROWS_A_COLUMN, _ROWS_FOR_ALL_COLUMNS // len(names))])
    outputs: Any = predictor.predict_proba if predictor.has_probabilities else predictor.predict
    usual, others = outputs(rows.X, n_jobs=n_jobs), np.roll(np.arange(rows.X.shape[0]), 1)
    moved = np.array(
        [abs(outputs(rows.with_column_of(others, code), n_jobs=n_jobs) - usual).sum() for code in range(len(names))]
    )
    shares = moved / (moved.sum() or 1)
    return [{"name": names[code], "share": float(shares[code])} for code in np.argsort(-moved, kind="stable")]


def _causes(
    predictor: Predictor, cost: Cost, rows: Rows, found: Sequence[Sequence[Verdict]], n_jobs: int | None
) -> list[list[list[Cause]]]:
    """For each row and verdict. Only labels with a verdict are followed, and `column` becomes a place among them."""
    labels = np.unique([verdict.column for own in found for verdict in own]).astype(np.intp)
    found = [[each._replace(column=int(np.searchsorted(labels, each.column))) for each in own] for own in found]
    usual = as_dense(predictor.predict_proba(rows.X, n_jobs, cost=cost)[:, labels])

    def effects(trials: Sequence[Sequence[Sequence[Clue]]]) -> list[Array]:
        """For each row, what each of its trials' clues add to each label's probability."""
        counts = [len(own) for own in trials]
        of_rows, left = np.repeat(np.arange(len(trials)), counts), np.zeros((0, usual.shape[1]))
        if len(of_rows):
            changed = rows.without(of_rows, [each for own in trials for each in own])
            left = as_dense(predictor.predict_proba(changed, n_jobs, cost=cost)[:, labels])
        return np.split(usual[of_rows] - left, np.cumsum(counts)[:-1])

    clues = [rows.clues(row) for row in range(len(found))]
    runs = [_runs_of(own) for own in clues]
    for row, of_runs in enumerate(effects(runs)):
        if runs[row]:
            mattered = {run for verdict in found[row] for run in _strongest(of_runs, verdict)}
            clues[row] = [clue for run in sorted(mattered) for clue in runs[row][run]]
    one_by_one = effects([[[clue] for clue in own] for own in clues])
    return [
        [_causes_of(verdict, clues[row], one_by_one[row]) for verdict in of_row] for row, of_row in enumerate(found)
    ]


def _runs_of(clues: Sequence[Clue]) -> list[Sequence[Clue]]:
    """A row's clues in runs, or no runs if the clues are few enough to try one by one."""
    if len(clues) <= _MOST_TRIALS:
        return []
    return [clues[run] for run in row_chunks(len(clues), math.ceil(len(clues) / _MOST_TRIALS))]


def _causes_of(verdict: Verdict, clues: Sequence[Clue], effects: Array) -> list[Cause]:
    return [
        Cause(column=clues[i].column, word=clues[i].word, effect=float(f"{effects[i, verdict.column]:.4g}"))
        for i in _strongest(effects, verdict)
    ]


def _strongest(effects: Array, verdict: Verdict) -> list[int]:
    """What speaks most for a label that was given, and most either way for one that was not."""
    strengths = effects[:, verdict.column] if verdict.given else np.abs(effects[:, verdict.column])
    least = np.clip((1 - verdict.probability) / 20, 1e-12, _LEAST_EFFECT)  # Little moves a label that is all but sure.
    return [i for i in np.argsort(-strengths, kind="stable")[:_CAUSES].tolist() if strengths[i] >= least]


def _reason(verdict: Verdict, causes: list[Cause], names: Sequence[str]) -> Reason:
    return Reason(
        label=names[verdict.column],
        given=verdict.given,
        probability=round(verdict.probability, 6),
        changes_at=None if verdict.changes_at is None else float(f"{verdict.changes_at:.3g}"),
        rule=verdict.rule,
        because=causes,
    )
