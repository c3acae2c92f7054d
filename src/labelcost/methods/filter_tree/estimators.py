"""The estimators of Li and Lin (ICML 2014): the condensed and uniform filter trees, and the top-down tree."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from sklearn.base import BaseEstimator

from labelcost.core.arrays import Seed
from labelcost.core.errors import InputError
from labelcost.costs import CostLike, Rules
from labelcost.learners.linear.learner import LinearLearner
from labelcost.learners.sklearn_learner import SklearnLearner
from labelcost.methods.base.base_learner import Learner, LearnerMixin
from labelcost.methods.base.estimator import Estimator
from labelcost.methods.base.model import Model
from labelcost.methods.base.parameters import is_auto, label_order, number, whole_number
from labelcost.methods.base.task import Task
from labelcost.methods.filter_tree.chain_task import ChainTask, impute_cells
from labelcost.methods.filter_tree.search import choose_C
from labelcost.methods.filter_tree.training import MAX_ROUNDS, Sampling, first_round, train_bottom_up, train_top_down

_MAX_RANDOM_WORK = 2e14  # This many rows × rounds² × labels³ take about an hour.


class _BottomUpTree(LearnerMixin, Estimator):
    """The base of the trees that are trained from the last layer up. They differ only in the paths that they sample."""

    n_rounds: int | str
    order: Any
    learns_from_known_cells = True
    _takes_row_prices = True

    def _fit_rounds(self, task: Task, sampling: Sampling) -> Model:
        n_rounds = None if is_auto(self.n_rounds) else whole_number("n_rounds", self.n_rounds)
        order = label_order(self.order, task)
        _refuse_hours_of_random_paths(task, sampling, n_rounds or MAX_ROUNDS)
        C = self._given_C()
        imputed, flip_probabilities = impute_cells(task)
        chain = ChainTask(imputed, order, flip_probabilities)

        self.C_ = choose_C(imputed, partial(first_round, chain)) if isinstance(C, str) else C
        learner = SklearnLearner(self.estimator, task.seed, task.n_jobs) if self.C_ is None else LinearLearner(self.C_)
        model, self.round_costs_ = train_bottom_up(task, chain, learner, sampling, n_rounds)
        self.n_rounds_ = len(self.round_costs_)
        return model


@dataclass(kw_only=True, eq=False, repr=False)
class CondensedFilterTree(_BottomUpTree):
    """The condensed filter tree (Li and Lin, ICML 2014).

    It decides the labels one after another. It trains on each row's true path of decisions, and on the paths that it
    predicted in earlier rounds.

    Parameters
    ----------
    cost : str, path, callable or Cost, default="f1"
        What a mistake costs. The model is trained for this cost, with each row's own prices. It cannot predict for
        another cost.
    rules : Rules, optional
        Rules that every predicted set obeys.
    n_rounds : int or "auto", default="auto"
        How often the layers are trained, each time on one more path for each row. "auto" stops when a round brings no
        clear gain, or after 8.
    uniform_share : float, default=0.0
        The share of added paths that are random instead, as in section 5.2 of the paper.
    order : "random", "frequent_first", "rare_first" or list of labels, optional
        The order in which the labels are decided. The default is the order of the columns.
    estimator : scikit-learn classifier, optional
        It replaces the built-in linear learner in each layer.
    C : float or "auto", default="auto"
        The inverse regularisation strength of the built-in learner. "auto" chooses it on held-out rows.
    random_state : int, Generator or RandomState, optional
        The seed of every random choice.
    n_jobs : int, optional
        The number of threads. -1 means all cores. It does not change the result.
    verbose : bool, default=False
        Show progress on stderr.

    Attributes
    ----------
    C_ : float or None
        The C that was used; None with an `estimator`.
    n_rounds_ : int
        The number of rounds that was used.
    round_costs_ : ndarray of shape (n_rounds_,)
        The mean training cost after each round.
    label_names_ : list of str
        The labels, in the order of the columns.

    Examples
    --------
    >>> import labelcost as lc
    >>> X, Y = [[0, 0], [0, 1], [1, 0], [1, 1]], [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> lc.CondensedFilterTree(cost="5*fn + fp", C=10, random_state=0).fit(X, Y).predict([[0, 1]])
    array([[0, 1]])
    """

    cost: CostLike = "f1"
    rules: Rules | None = None
    n_rounds: int | str = "auto"
    uniform_share: float = 0.0
    order: Any = None
    estimator: BaseEstimator | None = None
    C: float | str = "auto"
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    def _fit(self, task: Task) -> Model:
        return self._fit_rounds(task, number("uniform_share", self.uniform_share, 0, 1))


@dataclass(kw_only=True, eq=False, repr=False)
class UniformFilterTree(_BottomUpTree):
    """A filter tree that trains only on uniformly random paths.

    ``CondensedFilterTree(uniform_share=1)`` starts from the true paths instead, and adds random ones.

    Parameters
    ----------
    cost : str, path, callable or Cost, default="f1"
        What a mistake costs. The model is trained for this cost, with each row's own prices. It cannot predict for
        another cost.
    rules : Rules, optional
        Rules that every predicted set obeys.
    n_rounds : int or "auto", default="auto"
        How often the layers are trained, each time on one more path for each row. "auto" stops when a round brings no
        clear gain, or after 8.
    order : "random", "frequent_first", "rare_first" or list of labels, optional
        The order in which the labels are decided. The default is the order of the columns.
    estimator : scikit-learn classifier, optional
        It replaces the built-in linear learner in each layer.
    C : float or "auto", default="auto"
        The inverse regularisation strength of the built-in learner. "auto" chooses it on held-out rows.
    random_state : int, Generator or RandomState, optional
        The seed of every random choice.
    n_jobs : int, optional
        The number of threads. -1 means all cores. It does not change the result.
    verbose : bool, default=False
        Show progress on stderr.

    Attributes
    ----------
    C_ : float or None
        The C that was used; None with an `estimator`.
    n_rounds_ : int
        The number of rounds that was used.
    round_costs_ : ndarray of shape (n_rounds_,)
        The mean training cost after each round.
    label_names_ : list of str
        The labels, in the order of the columns.

    Examples
    --------
    >>> import labelcost as lc
    >>> X, Y = [[0, 0], [0, 1], [1, 0], [1, 1]], [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> lc.UniformFilterTree(cost="5*fn + fp", C=10, random_state=0).fit(X, Y).predict([[0, 1]])
    array([[0, 1]])
    """

    cost: CostLike = "f1"
    rules: Rules | None = None
    n_rounds: int | str = "auto"
    order: Any = None
    estimator: BaseEstimator | None = None
    C: float | str = "auto"
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    def _fit(self, task: Task) -> Model:
        return self._fit_rounds(task, "uniform")


@dataclass(kw_only=True, eq=False, repr=False)
class TopDownTree(LearnerMixin, Estimator):
    """A tree that is trained from the first layer down. A node's weight comes from the best leaf of each subtree.

    Parameters
    ----------
    cost : str, path, callable or Cost, default="f1"
        What a mistake costs. The model is trained for this cost, with each row's own prices. It cannot predict for
        another cost.
    rules : Rules, optional
        Rules that every predicted set obeys.
    order : "random", "frequent_first", "rare_first" or list of labels, optional
        The order in which the labels are decided. The default is the order of the columns.
    estimator : scikit-learn classifier, optional
        It replaces the built-in linear learner in each layer.
    C : float or "auto", default="auto"
        The inverse regularisation strength of the built-in learner. "auto" chooses it on held-out rows.
    random_state : int, Generator or RandomState, optional
        The seed of every random choice.
    n_jobs : int, optional
        The number of threads. -1 means all cores. It does not change the result.
    verbose : bool, default=False
        Show progress on stderr.

    Attributes
    ----------
    C_ : float or None
        The C that was used; None with an `estimator`.
    label_names_ : list of str
        The labels, in the order of the columns.

    Examples
    --------
    >>> import labelcost as lc
    >>> X, Y = [[0, 0], [0, 1], [1, 0], [1, 1]], [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> lc.TopDownTree(cost="5*fn + fp", C=10, random_state=0).fit(X, Y).predict([[0, 1]])
    array([[0, 1]])
    """

    cost: CostLike = "f1"
    rules: Rules | None = None
    order: Any = None
    estimator: BaseEstimator | None = None
    C: float | str = "auto"
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    learns_from_known_cells = True
    _takes_row_prices = True

    def _fit(self, task: Task) -> Model:
        order = label_order(self.order, task)

        def fit(train: Task, learner: Learner) -> Model:
            return train_top_down(train, learner, order, cost_sensitive=True)

        return self._fit_with_learner(task, fit, "squared_hinge")


def _refuse_hours_of_random_paths(task: Task, sampling: Sampling, n_rounds: int) -> None:
    """Random paths are slow because half of their labels are on, and every layer adds up the links of each."""
    paths_per_row = n_rounds + 1 if sampling == "uniform" else sampling * (n_rounds - 1)
    if task.n_rows * n_rounds * paths_per_row * task.n_labels**3 > _MAX_RANDOM_WORK:
        raise InputError(
            f"{n_rounds} rounds of random paths through {task.n_labels:,} labels for {task.n_rows:,} rows would "
            "take hours. Lower n_rounds, or use CondensedFilterTree with uniform_share=0."
        )
