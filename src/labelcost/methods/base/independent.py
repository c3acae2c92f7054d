"""Labels that are estimated one by one."""

from dataclasses import dataclass

from labelcost.arrays import Matrix
from labelcost.costs import Cost
from labelcost.decision import Marginals
from labelcost.learners.losses import sigmoid
from labelcost.learners.scorer import Scorer
from labelcost.methods.base.model import DistributionModel


@dataclass(frozen=True, eq=False)
class IndependentLabels(DistributionModel, kind="models.independent_labels"):
    """Each output of `log_odds` is the log odds of one label."""

    log_odds: Scorer

    @property
    def n_features(self) -> int:
        return self.log_odds.n_features

    @property
    def n_labels(self) -> int:
        return self.log_odds.n_outputs

    def distribution(self, X: Matrix, cost: Cost | None = None) -> Marginals:
        return Marginals(sigmoid(self.log_odds.outputs(X)))
