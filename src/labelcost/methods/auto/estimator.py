"""The default estimator."""

from typing import Any

from labelcost.costs import Rules
from labelcost.methods.auto.training import EFFORTS, fit_blend
from labelcost.methods.base.estimator import DistributionEstimator
from labelcost.methods.base.parameters import one_of
from labelcost.methods.base.predictor import Predictor
from labelcost.methods.base.task import Task


class AutoClassifier(DistributionEstimator):
    """Linear, kernel, network and forest members, weighed out of fold into one distribution over label sets.

    `effort` is "fast", "normal" or "best". `held_out_cost_` is the mean cost on `held_out_rows_` training rows, each
    predicted by members that did not learn from it. Any cost and rules can be given at `predict`, with no refit.
    """

    def __init__(
        self,
        *,
        cost: Any = "f1",
        rules: Rules | None = None,
        effort: str = "normal",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.cost = cost
        self.rules = rules
        self.effort = effort
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit_predictor(self, task: Task) -> Predictor:
        effort = EFFORTS[one_of("effort", self.effort, list(EFFORTS))]
        predictor, self.held_out_cost_, self.held_out_rows_ = fit_blend(task, effort)
        return predictor
