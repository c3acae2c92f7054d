"""Binary relevance and the classifier chains. `order` is as for the filter trees."""

from dataclasses import replace
from typing import Any

import numpy as np

from labelcost.arrays import Array
from labelcost.costs import Rules
from labelcost.decision.distributions import stratified_log_odds
from labelcost.errors import InputError
from labelcost.methods.base.estimator import DistributionEstimator, Estimator, Learner, LearnerMixin
from labelcost.methods.base.independent import IndependentLabels
from labelcost.methods.base.model import Model
from labelcost.methods.base.parameters import label_order, one_of, whole_number
from labelcost.methods.base.task import Task
from labelcost.methods.chains.models import MOST_LABELS_TO_EXHAUST, ProbabilisticChain, VotingChains
from labelcost.methods.filter_tree.model import GreedyChain
from labelcost.methods.filter_tree.training import train_top_down
from labelcost.progress import track
from labelcost.threads import run_jobs

_ROWS_TO_RULE_OUT_EMPTY = 100


class BinaryRelevance(LearnerMixin, DistributionEstimator):
    """One logistic regression a label. The labels are taken as independent, and decided together for the cost."""

    def __init__(
        self,
        *,
        cost: Any = "f1",
        rules: Rules | None = None,
        estimator: Any = None,
        C: float | str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.cost = cost
        self.rules = rules
        self.estimator = estimator
        self.C = C
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, task: Task) -> Model:
        self._require_probabilities()
        return self._fit_with_learner(
            task, lambda train, learner: IndependentLabels(learner.binary(train.inputs, train.Y)), "logistic"
        )


class ClassifierChain(LearnerMixin, Estimator):
    """The chain of Read et al. (2009): each label from the features and the labels before it.

    `train_on` says whether those are the "true" or the "predicted" labels in training. The cost only chooses C.
    """

    def __init__(
        self,
        *,
        cost: Any = "f1",
        rules: Rules | None = None,
        train_on: str = "true",
        order: Any = None,
        estimator: Any = None,
        C: float | str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.cost = cost
        self.rules = rules
        self.train_on = train_on
        self.order = order
        self.estimator = estimator
        self.C = C
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, task: Task) -> Model:
        order, train_on = label_order(self.order, task), one_of("train_on", self.train_on, ("true", "predicted"))

        def fit(train: Task, learner: Learner) -> Model:
            return _chain(train, learner, order) if train_on == "true" else train_top_down(train, learner, order, False)

        return self._fit_with_learner(task, fit, "squared_hinge")


class EnsembleClassifierChain(LearnerMixin, Estimator):
    """The majority of `n_chains` chains, each in its own random order. The cost only chooses C."""

    def __init__(
        self,
        *,
        cost: Any = "f1",
        rules: Rules | None = None,
        n_chains: int = 10,
        estimator: Any = None,
        C: float | str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.cost = cost
        self.rules = rules
        self.n_chains = n_chains
        self.estimator = estimator
        self.C = C
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, task: Task) -> Model:
        rng = task.rng(2)
        orders = [rng.permutation(task.n_labels) for _ in range(whole_number("n_chains", self.n_chains))]

        def fit(train: Task, learner: Learner, chosen: list[Array]) -> Model:
            chains = run_jobs(lambda order: _chain(train, learner, order), chosen, task.n_jobs)
            return VotingChains(tuple(track(chains, "Training the chains", train.verbose, len(chosen))))

        learner = self._learner(task, lambda train, learner: fit(train, learner, orders[:3]), "squared_hinge")
        return fit(task, learner, orders)


class ProbabilisticClassifierChain(LearnerMixin, DistributionEstimator):
    """The chain of Dembczyński et al. (2010): logistic links make a distribution over label sets, for any cost.

    `inference` is "sample" (`n_samples` sets a row), "exhaustive" (up to 16 labels) or "beam" (the `beam_width`
    likeliest sets). "auto" is exhaustive where that takes no more sets than sampling, and else the beam for zero_one
    and sampling for other costs. If 100 or more training rows all have a label, the empty set is taken as impossible.
    """

    def __init__(
        self,
        *,
        cost: Any = "f1",
        rules: Rules | None = None,
        inference: str = "auto",
        n_samples: int = 512,
        beam_width: int = 16,
        order: Any = None,
        estimator: Any = None,
        C: float | str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.cost = cost
        self.rules = rules
        self.inference = inference
        self.n_samples = n_samples
        self.beam_width = beam_width
        self.order = order
        self.estimator = estimator
        self.C = C
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, task: Task) -> Model:
        self._require_probabilities()
        inference = one_of("inference", self.inference, ("auto", "sample", "exhaustive", "beam"))
        if inference == "exhaustive" and task.n_labels > MOST_LABELS_TO_EXHAUST:
            raise InputError(
                f"exhaustive inference takes at most {MOST_LABELS_TO_EXHAUST} labels, and there are {task.n_labels}. "
                'Use inference="sample".'
            )
        order, beam_width = label_order(self.order, task), whole_number("beam_width", self.beam_width)
        thresholds = stratified_log_odds(whole_number("n_samples", self.n_samples), task.n_labels, task.seed)
        never_empty = bool(task.weights.sum() >= _ROWS_TO_RULE_OUT_EMPTY and task.Y.any(axis=1).all())

        def fit(train: Task, learner: Learner) -> ProbabilisticChain:
            quick = "auto" if inference == "exhaustive" else inference  # Good enough for choosing C.
            return ProbabilisticChain(_chain(train, learner, order), quick, thresholds, beam_width, never_empty)

        return replace(fit(task, self._learner(task, fit, "logistic")), inference=inference)


def _chain(task: Task, learner: Learner, order: Array) -> GreedyChain:
    return GreedyChain(learner.chain(task.inputs, task.Y.take(order, axis=1)), order.astype(np.int64))
