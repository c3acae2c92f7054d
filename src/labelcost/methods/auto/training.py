"""Choosing the members by the data's size, fitting them, and weighing them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from labelcost.arrays import Array
from labelcost.costs import AveragedF1
from labelcost.costs.formula import AVERAGED
from labelcost.decision import Decider
from labelcost.decision.averaged import tune_prices
from labelcost.decision.distributions import stratified_log_odds
from labelcost.learners.view import fit_view
from labelcost.methods.auto.fitting import Fitted, Members
from labelcost.methods.auto.members import NetworkMember, Views
from labelcost.methods.auto.model import Blend
from labelcost.methods.auto.stacker import Stacker
from labelcost.methods.auto.stacking import fit_stacker
from labelcost.methods.base.predictor import Predictor
from labelcost.methods.base.task import Task
from labelcost.progress import track
from labelcost.threads import row_chunks, run_jobs

_SMALL = 5000  # Up to this many rows, more folds, trees and kernels are cheap.
_MOST_ROWS_TO_JUDGE, _MOST_CELLS_TO_JUDGE = 40_000, 13_000_000
_MOST_ROWS_TO_PRICE, _MOST_CELLS_TO_PRICE = 5000, 500_000
_SAMPLES = 128


@dataclass(frozen=True)
class Effort:
    """Each pair is for small data and for large."""

    n_folds: tuple[int, int]
    n_trees: tuple[int, int]
    sharpnesses: tuple[tuple[float, ...], tuple[float, ...]]
    n_landmarks: int
    linear: tuple[tuple[bool, bool], ...]  # On the view, and focused.
    network_repeats: int


EFFORTS = {
    "fast": Effort((3, 3), (60, 20), ((2,), (1.5,)), 600, ((False, True),), 0),
    "normal": Effort((5, 3), (300, 100), ((1, 3), (1.5,)), 2000, ((True, False), (False, True)), 1),
    "best": Effort(
        (10, 5), (1000, 300), ((0.5, 2, 6), (1, 3)), 3500, ((True, False), (False, True), (False, False)), 2
    ),
}


def fit_blend(task: Task, effort: Effort) -> tuple[Predictor, float, int]:
    """The model, its cost on rows that its members did not learn from, and the number of those rows."""
    task = replace(task, weights=task.weights / task.weights.mean())
    n_judged = min(task.n_rows, _MOST_ROWS_TO_JUDGE, _MOST_CELLS_TO_JUDGE // task.n_labels)
    slow_cost = task.cost.kind is None
    n_priced = min(n_judged, 200 if slow_cost else _MOST_ROWS_TO_PRICE, _MOST_CELLS_TO_PRICE // task.n_labels)
    view, large = fit_view(task.inputs), task.n_rows > _SMALL
    folds = task.folds(effort.n_folds[large]) if task.n_rows > 1 else [(np.arange(1), np.arange(1))]
    members = Members(task, Views(task.inputs.points, view.points(task.X)), folds, n_judged)

    fitted = _fit_members(members, effort, large)
    for _ in track(range(1), "Growing the forest", task.verbose):
        forest, shares = members.forest(effort.n_trees[large], n_priced)
    fitted.append(forest)
    stacker, probabilities = _stack(task, fitted, n_judged)

    # By Good and Turing, the share of sets seen once is the chance that the next is new.
    novelty = 0.08 + 0.5 * float(np.mean(np.bincount(task.label_sets[1])[task.label_sets[1]] == 1))
    thresholds = stratified_log_odds(_SAMPLES, task.n_labels, task.seed)
    parts = tuple(one.member for one in fitted)
    model = Blend(task.inputs.scaling, view, parts, stacker, task.fixed, novelty, thresholds)
    judged, names = (probabilities, task.Y[:n_judged], task.weights[:n_judged]), task.cost.label_names
    stand_ins = {name: tune_prices(AveragedF1(name, label_names=names), *judged) for name in AVERAGED}

    decider = Decider(task.cost if task.cost.per_row else stand_ins[str(task.cost)], task.rules)

    def decide(rows: slice) -> Array:
        return decider.decide(model.joined(probabilities[rows], shares[rows], decider.cost)).labels

    labels = np.vstack(list(run_jobs(decide, row_chunks(n_priced, model.chunk_rows), task.n_jobs)))
    held_out_cost = task.cost.mean(task.Y[:n_priced], labels, task.weights[:n_priced])
    return Predictor(model, task.cost, task.rules, stand_ins), held_out_cost, n_priced


def _fit_members(members: Members, effort: Effort, large: bool) -> list[Fitted]:
    folds = range(len(members.folds))
    jobs: list[Callable[[], Fitted]] = [
        *(partial(members.kernel, sharpness, effort.n_landmarks) for sharpness in effort.sharpnesses[large]),
        *(partial(members.linear, *kind) for kind in effort.linear),
        *(partial(members.network, fold, repeat) for repeat in range(effort.network_repeats) for fold in folds),
    ]
    results = run_jobs(lambda job: job(), jobs, members.task.n_jobs)
    fitted = list(track(results, "Fitting the members", members.task.verbose, len(jobs)))
    networks = [one for one in fitted if isinstance(one.member, NetworkMember)]
    return [*fitted[: -len(networks)], members.networks(networks)] if networks else fitted


def _stack(task: Task, fitted: list[Fitted], n_judged: int) -> tuple[Stacker, Array]:
    """The stacker, and its probabilities for the judged rows."""
    positives, Y, weights = task.weights @ task.Y, task.Y[:n_judged], task.weights[:n_judged]
    prior = (positives + 0.5) / (task.n_rows + 1)
    own = (np.maximum(positives - weights[:, None] * Y, 0) + 0.5) / (task.n_rows + 1 - weights[:, None])
    own = np.clip(own, 1e-7, 1 - 1e-6).astype(np.float32)
    log_odds = np.array([one.member.log_odds(one.held_out, own) for one in fitted], dtype=np.float32)
    stacker = fit_stacker(log_odds, Y, weights, prior, own, task.n_jobs)

    probabilities = np.zeros(Y.shape, dtype=np.float32)
    if 1 < n_judged <= _SMALL:  # On few rows the stacker flatters itself, so each third gets one that did not see it.
        for third in range(min(3, n_judged)):
            held = np.arange(n_judged) % 3 == third
            other = fit_stacker(log_odds[:, ~held], Y[~held], weights[~held], prior, own[~held], task.n_jobs)
            probabilities[held] = other.probabilities(log_odds[:, held], own[held])
    else:
        for rows in row_chunks(n_judged, 2**17 // task.n_labels):
            probabilities[rows] = stacker.probabilities(log_odds[:, rows], own[rows])
    return stacker, probabilities
