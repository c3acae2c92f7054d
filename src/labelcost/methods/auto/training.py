"""Choosing the members by the data's size, fitting them, and weighing them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from labelcost.arrays import Array, Matrix
from labelcost.decision import Decider
from labelcost.decision.distributions import stratified_log_odds
from labelcost.decision.stand_ins import HeldOut, every_stand_in
from labelcost.learners.view import View, fit_view
from labelcost.methods.auto.members import Effort
from labelcost.methods.auto.members.member import Fitted, Lesson, Recipe, Views
from labelcost.methods.auto.model import Blend
from labelcost.methods.auto.stacker import Stacker
from labelcost.methods.auto.stacking import fit_stacker
from labelcost.methods.base.predictor import Predictor
from labelcost.methods.base.task import Task
from labelcost.progress import track
from labelcost.threads import row_chunks, run_jobs

_FEW_ROWS = 5000  # Up to this many rows, more folds, trees and kernels are cheap.
# Beyond these, more rows no longer change the stacker's weights or the estimate, and only take time and memory.
_MOST_ROWS_TO_JUDGE, _MOST_CELLS_TO_JUDGE = 40_000, 13_000_000
_MOST_ROWS_TO_PRICE, _MOST_ROWS_FOR_A_FUNCTION, _MOST_CELLS_TO_PRICE = 5000, 200, 500_000
_DRAWN_SETS = 128


def fit_blend(task: Task, effort: Effort) -> tuple[Predictor, float, int]:
    """The model, its cost on rows that its members did not learn from, and the number of those rows."""
    task = replace(task, weights=task.weights / task.weights.mean())
    plan, view = effort.few_rows if task.n_rows <= _FEW_ROWS else effort.many_rows, fit_view(task.inputs)
    lesson = _lesson(task, view, plan.n_folds)
    fitted = _fit_members(lesson, plan.recipes)
    stacker, probabilities = _stack(task, fitted, lesson.n_judged)
    members, thresholds = (
        tuple(one.member for one in fitted),
        stratified_log_odds(_DRAWN_SETS, task.n_labels, task.seed),
    )
    model = Blend(task.inputs.scaling, view, members, stacker, task.fixed, _novelty(task.label_sets[1]), thresholds)
    judged = slice(lesson.n_judged)
    stand_ins = every_stand_in(task.cost, HeldOut(probabilities, task.Y[judged], task.weights[judged]))
    decider = Decider(task.cost, task.rules, stand_ins=stand_ins)
    held_out_cost = _held_out_cost(task, model, decider, probabilities, fitted[-1].shares)
    return Predictor(model, task.cost, task.rules, stand_ins), held_out_cost, lesson.n_priced


def _lesson(task: Task, view: View, n_folds: int) -> Lesson:
    n_judged = min(task.n_rows, _MOST_ROWS_TO_JUDGE, _MOST_CELLS_TO_JUDGE // task.n_labels)
    most = _MOST_ROWS_FOR_A_FUNCTION if task.cost.kind is None else _MOST_ROWS_TO_PRICE
    n_priced = min(n_judged, most, _MOST_CELLS_TO_PRICE // task.n_labels)
    folds = task.folds(n_folds) if task.n_rows > 1 else [(np.arange(1), np.arange(1))]
    return Lesson(task, Views(task.inputs.points, view.points(task.X)), folds, n_judged, n_priced)


def _fit_members(lesson: Lesson, recipes: Sequence[Recipe]) -> list[Fitted]:
    jobs = [recipe.jobs(lesson) for recipe in recipes]
    running = run_jobs(lambda job: job(), chain(*jobs), lesson.task.n_jobs)
    results = iter(list(track(running, "Fitting the members", lesson.task.verbose, sum(map(len, jobs)))))
    return [recipe.joined(lesson, list(islice(results, len(own)))) for recipe, own in zip(recipes, jobs, strict=True)]


def _stack(task: Task, fitted: list[Fitted], n_judged: int) -> tuple[Stacker, Array]:
    """The stacker, and its probabilities for the judged rows."""
    positives, Y, weights = task.weights @ task.Y, task.Y[:n_judged], task.weights[:n_judged]
    prior = (positives + 0.5) / (task.n_rows + 1)
    own = (np.maximum(positives - weights[:, None] * Y, 0) + 0.5) / (task.n_rows + 1 - weights[:, None])
    own = np.clip(own, 1e-7, 1 - 1e-6).astype(np.float32)
    log_odds = np.array([one.member.log_odds(one.held_out, own) for one in fitted], dtype=np.float32)
    stacker = fit_stacker(log_odds, Y, weights, prior, own, task.n_jobs)

    probabilities = np.zeros(Y.shape, dtype=np.float32)
    if 1 < n_judged <= _FEW_ROWS:  # There the stacker flatters itself, so each third gets one that did not see it.
        for third in range(min(3, n_judged)):
            held = np.arange(n_judged) % 3 == third
            other = fit_stacker(log_odds[:, ~held], Y[~held], weights[~held], prior, own[~held], task.n_jobs)
            probabilities[held] = other.probabilities(log_odds[:, held], own[held])
    else:
        for rows in row_chunks(n_judged, 2**17 // task.n_labels):
            probabilities[rows] = stacker.probabilities(log_odds[:, rows], own[rows])
    return stacker, probabilities


def _novelty(which_set: Array) -> float:
    """By Good and Turing, the share of sets seen once is the chance that the next is new."""
    return 0.08 + 0.5 * float(np.mean(np.bincount(which_set)[which_set] == 1))


def _held_out_cost(task: Task, model: Blend, decider: Decider, probabilities: Array, shares: Matrix) -> float:
    def decide(rows: slice) -> Array:
        return decider.decide(model.joined(probabilities[rows], shares[rows], decider.cost)).labels

    labels = np.vstack(list(run_jobs(decide, row_chunks(shares.shape[0], model.chunk_rows), task.n_jobs)))
    return task.cost.mean(task.Y[: len(labels)], labels, task.weights[: len(labels)])
