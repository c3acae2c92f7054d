"""The filter trees of Li and Lin (ICML 2014).

Each is a chain of classifiers, one a label, that has learnt the cost in. `order` is None for the columns' order,
"random", "frequent_first", "rare_first" or a list of the labels.
"""

from typing import Any

from labelcost.costs import Rules
from labelcost.errors import InputError
from labelcost.methods.base.estimator import Estimator, Learner, LearnerMixin
from labelcost.methods.base.model import Model
from labelcost.methods.base.parameters import label_order, number, whole_number
from labelcost.methods.base.task import Task
from labelcost.methods.filter_tree.training import train_bottom_up, train_top_down

_ROUNDS_TO_CHOOSE_C = 3
_MOST_RANDOM_WORK = 2e14


class _BottomUp(LearnerMixin, Estimator):
    n_rounds: int
    order: Any

    def _fit_rounds(self, task: Task, uniform_share: float) -> Model:
        n_rounds = whole_number("n_rounds", self.n_rounds)
        # A random path has half the labels on, and every layer adds up the links of each.
        if uniform_share * task.n_rows * n_rounds * (n_rounds - 1) * task.n_labels**3 > _MOST_RANDOM_WORK:
            raise InputError(
                f"{n_rounds} rounds of random paths through {task.n_labels:,} labels for {task.n_rows:,} rows would "
                "take hours. Lower n_rounds, or use CondensedFilterTree with uniform_share=0."
            )
        order = label_order(self.order, task)

        def trial(train: Task, learner: Learner) -> Model:
            return train_bottom_up(train, learner, order, min(n_rounds, _ROUNDS_TO_CHOOSE_C), uniform_share)[0]

        learner = self._learner(task, trial, "squared_hinge")
        model, self.round_costs_ = train_bottom_up(task, learner, order, n_rounds, uniform_share)
        return model


class CondensedFilterTree(_BottomUp):
    """The condensed filter tree. Each of `n_rounds` retrains the layers, and adds each row's predicted path.

    `uniform_share` of the added paths are random instead, as in section 5.2 of the paper. `round_costs_` holds the
    training cost after each round.
    """

    def __init__(
        self,
        *,
        cost: Any = "f1",
        rules: Rules | None = None,
        n_rounds: int = 8,
        uniform_share: float = 0.0,
        order: Any = None,
        estimator: Any = None,
        C: float | str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.cost = cost
        self.rules = rules
        self.n_rounds = n_rounds
        self.uniform_share = uniform_share
        self.order = order
        self.estimator = estimator
        self.C = C
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, task: Task) -> Model:
        return self._fit_rounds(task, number("uniform_share", self.uniform_share, 0, 1))


class UniformFilterTree(_BottomUp):
    """The filter tree that adds a uniformly random path for each row in each of `n_rounds`."""

    def __init__(
        self,
        *,
        cost: Any = "f1",
        rules: Rules | None = None,
        n_rounds: int = 8,
        order: Any = None,
        estimator: Any = None,
        C: float | str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.cost = cost
        self.rules = rules
        self.n_rounds = n_rounds
        self.order = order
        self.estimator = estimator
        self.C = C
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, task: Task) -> Model:
        return self._fit_rounds(task, 1.0)


class TopDownTree(LearnerMixin, Estimator):
    """The tree that is trained from the first layer down, and weighs a node by the best leaf of each subtree."""

    def __init__(
        self,
        *,
        cost: Any = "f1",
        rules: Rules | None = None,
        order: Any = None,
        estimator: Any = None,
        C: float | str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.cost = cost
        self.rules = rules
        self.order = order
        self.estimator = estimator
        self.C = C
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, task: Task) -> Model:
        order = label_order(self.order, task)
        return self._fit_with_learner(
            task, lambda train, learner: train_top_down(train, learner, order, True), "squared_hinge"
        )
