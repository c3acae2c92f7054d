"""Binary relevance: the chain with no links."""

from dataclasses import dataclass

from sklearn.base import BaseEstimator

from labelcost.core.arrays import Seed
from labelcost.costs import CostLike, Rules
from labelcost.methods.base.base_learner import Learner, LearnerMixin
from labelcost.methods.base.estimator import DistributionEstimator
from labelcost.methods.base.model import IndependentLabels, Model
from labelcost.methods.base.task import Task


@dataclass(kw_only=True, eq=False, repr=False)
class BinaryRelevance(LearnerMixin, DistributionEstimator):
    """Binary relevance: one logistic regression for each label.

    The labels are assumed to be independent. The cheapest label set is then chosen as a whole.

    Parameters
    ----------
    cost : str, path, callable or Cost, default="f1"
        What a mistake costs. Training uses it to choose C. You can give `predict` another cost without training again.
    rules : Rules, optional
        Rules that every predicted set obeys.
    estimator : scikit-learn classifier with `predict_proba`, optional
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
    >>> lc.BinaryRelevance(cost="jaccard", C=10).fit(X, Y).predict([[1], [8]]).tolist()
    [[1, 0, 0], [0, 1, 1]]
    """

    cost: CostLike = "f1"
    rules: Rules | None = None
    estimator: BaseEstimator | None = None
    C: float | str = "auto"
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    learns_from_known_cells = True

    def _fit(self, task: Task) -> Model:
        self._require_probabilities()

        def fit(train: Task, learner: Learner) -> Model:
            return IndependentLabels(learner.binary(train.inputs, train.labels))

        return self._fit_with_learner(task, fit, "logistic")
