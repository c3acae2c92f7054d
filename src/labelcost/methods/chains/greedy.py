"""Classifier chains that follow one path, alone and as an ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator

from labelcost.core.arrays import Array, Seed
from labelcost.core.progress import track
from labelcost.costs import CostLike, Rules
from labelcost.learners.linear.learner import LinearLearner
from labelcost.methods.base.base_learner import Learner, LearnerMixin
from labelcost.methods.base.estimator import Estimator
from labelcost.methods.base.model import Model
from labelcost.methods.base.parameters import label_order, one_of, whole_number
from labelcost.methods.base.task import Task
from labelcost.methods.chains.models import VotingChains
from labelcost.methods.filter_tree.model import GreedyChain
from labelcost.methods.filter_tree.training import train_top_down
from labelcost.parallel.threads import run_jobs

_CHAINS_TO_CHOOSE_C = 3  # A smaller ensemble is enough to compare values of C.


@dataclass(kw_only=True, eq=False, repr=False)
class ClassifierChain(LearnerMixin, Estimator):
    """A classifier chain (Read et al. 2009). It predicts each label from the features and the earlier labels.

    Parameters
    ----------
    cost : str, path, callable or Cost, default="f1"
        What a mistake costs. It is used only to choose C.
    rules : Rules, optional
        Rules that every predicted set obeys.
    train_on : "true" or "predicted", default="true"
        Whether each classifier is trained on the true or on the predicted earlier labels.
    order : "random", "frequent_first", "rare_first" or list of labels, optional
        The order in which the labels are decided. The default is the order of the columns.
    estimator : scikit-learn classifier, optional
        It replaces the built-in learner.
    C : float or "auto", default="auto"
        The inverse regularisation strength of the built-in linear learner. "auto" chooses it on held-out rows.
    random_state : int, Generator or RandomState, optional
        The seed of every random choice.
    n_jobs : int, optional
        The number of threads. -1 means all cores. It does not change the result.
    verbose : bool, default=False
        Show progress on stderr.

    Attributes
    ----------
    C_ : float or None
        The C that was used, if any.
    label_names_ : list of str
        The labels, in the order of the columns.

    Examples
    --------
    >>> import labelcost as lc
    >>> X, Y = [[0], [1], [2], [7], [8], [9]], [[1, 0, 0]] * 3 + [[0, 1, 1]] * 3
    >>> lc.ClassifierChain(order=[2, 0, 1], C=10).fit(X, Y).predict([[1], [8]]).tolist()
    [[1, 0, 0], [0, 1, 1]]
    """

    cost: CostLike = "f1"
    rules: Rules | None = None
    train_on: str = "true"
    order: str | Sequence[int | str] | Array | None = None
    estimator: BaseEstimator | None = None
    C: float | str = "auto"
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    learns_from_known_cells = True

    def _fit(self, task: Task) -> Model:
        order = label_order(self.order, task)
        train_on = one_of("train_on", self.train_on, ("true", "predicted"))

        def fit(train: Task, learner: Learner) -> Model:
            if train_on == "predicted":
                return train_top_down(train, learner, order, cost_sensitive=False)
            return train_on_truth(train, learner, order)

        return self._fit_with_learner(task, fit, "squared_hinge")


@dataclass(kw_only=True, eq=False, repr=False)
class EnsembleClassifierChain(LearnerMixin, Estimator):
    """A majority vote of classifier chains, each with its own label order and bootstrap sample (Read et al. 2011).

    Parameters
    ----------
    cost : str, path, callable or Cost, default="f1"
        What a mistake costs. It is used only to choose C.
    rules : Rules, optional
        Rules that every predicted set obeys.
    n_chains : int, default=10
        How many chains vote.
    estimator : scikit-learn classifier, optional
        It replaces the built-in learner.
    C : float or "auto", default="auto"
        The inverse regularisation strength of the built-in linear learner. "auto" chooses it on held-out rows.
    random_state : int, Generator or RandomState, optional
        The seed of every random choice.
    n_jobs : int, optional
        The number of threads. -1 means all cores. It does not change the result.
    verbose : bool, default=False
        Show progress on stderr.

    Attributes
    ----------
    C_ : float or None
        The C that was used, if any.
    label_names_ : list of str
        The labels, in the order of the columns.

    Examples
    --------
    >>> import labelcost as lc
    >>> X, Y = [[0], [1], [2], [7], [8], [9]], [[1, 0, 0]] * 3 + [[0, 1, 1]] * 3
    >>> lc.EnsembleClassifierChain(C=10, random_state=0).fit(X, Y).predict([[1], [8]]).tolist()
    [[1, 0, 0], [0, 1, 1]]
    """

    cost: CostLike = "f1"
    rules: Rules | None = None
    n_chains: int = 10
    estimator: BaseEstimator | None = None
    C: float | str = "auto"
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    learns_from_known_cells = True

    def _fit(self, task: Task) -> Model:
        n_chains = whole_number("n_chains", self.n_chains)
        rng = task.rng(2)
        orders = [rng.permutation(task.n_labels) for _ in range(n_chains)]
        fit_trial = partial(_train_ensemble, orders=orders[:_CHAINS_TO_CHOOSE_C])
        learner = self._learner(task, fit_trial, "squared_hinge")
        return _train_ensemble(task, learner, orders)


def train_on_truth(task: Task, learner: Learner, order: Array) -> GreedyChain:
    """A chain in which each classifier learns from the true labels before its own."""
    chain = learner.chain(task.inputs, task.labels.take_labels(order))
    return GreedyChain(chain, order.astype(np.int64))


def _train_ensemble(task: Task, learner: Learner, orders: list[Array]) -> VotingChains:
    def train_chain(number: int) -> GreedyChain:
        return train_on_truth(_bootstrap_sample(task, learner, number), learner, orders[number])

    chains = run_jobs(train_chain, range(len(orders)), task.n_jobs)
    return VotingChains(tuple(track(chains, "Training the chains", task.verbose, len(orders))))


def _bootstrap_sample(task: Task, learner: Learner, number: int) -> Task:
    """As many rows as the task has, drawn with replacement, for the chain with this `number`."""
    rng = np.random.default_rng([task.seed, 5, number])
    drawn = rng.integers(task.n_rows, size=task.n_rows)
    if not isinstance(learner, LinearLearner):  # Not every estimator takes weights, so its rows are repeated.
        return task.subset(drawn)
    rows, counts = np.unique(drawn, return_counts=True)
    return replace(task.subset(rows), weights=task.weights[rows] * counts)
