"""Label powerset: each label set is a class."""

from dataclasses import dataclass

from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if

from labelcost.core.arrays import Seed
from labelcost.core.errors import InputError
from labelcost.costs import CostLike, Rules
from labelcost.methods.base.base_learner import Learner, LearnerMixin
from labelcost.methods.base.estimator import DistributionEstimator
from labelcost.methods.base.model import Model
from labelcost.methods.base.parameters import one_of, whole_number
from labelcost.methods.base.task import Task
from labelcost.methods.powerset.models import LikeliestSet, Powerset

MAX_CELLS = 60_000_000  # The classes times the longer side of X. The solver keeps several arrays of this size.
_BYTES_PER_CELL = 40


@dataclass(kw_only=True, eq=False, repr=False)
class LabelPowerset(LearnerMixin, DistributionEstimator):
    """Label powerset: a multi-class model with one class for each label set of the training rows.

    Parameters
    ----------
    cost : str, path, callable or Cost, default="f1"
        What a mistake costs. Without `cost_sensitive`, it is used only to choose C.
    rules : Rules, optional
        Rules that every predicted set obeys.
    cost_sensitive : bool, default=True
        If True, predict the set with the lowest expected cost, even if training did not have it. If False, predict the
        most likely class. `predict_proba` and `decide` need True.
    max_sets : int, optional
        Training is refused if there are more distinct label sets. The default is as many as fit in about 2 GB.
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
    >>> lc.LabelPowerset(C=10).fit(X, Y).predict([[1], [8]]).tolist()
    [[1, 0, 0], [0, 1, 1]]
    """

    cost: CostLike = "f1"
    rules: Rules | None = None
    cost_sensitive: bool = True
    max_sets: int | None = None
    estimator: BaseEstimator | None = None
    C: float | str = "auto"
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    predict_proba = available_if(lambda self: self.cost_sensitive)(DistributionEstimator.predict_proba)
    decide = available_if(lambda self: self.cost_sensitive)(DistributionEstimator.decide)

    def _fit(self, task: Task) -> Model:
        if one_of("cost_sensitive", self.cost_sensitive, (True, False)):
            self._require_probabilities()
        self._check_number_of_sets(task)

        def fit(train: Task, learner: Learner) -> Model:
            sets, set_index = train.label_sets
            logits = learner.multiclass(train.inputs, set_index[:, None], len(sets))
            powerset = Powerset(logits, sets)
            return powerset if self.cost_sensitive else LikeliestSet(powerset)

        return self._fit_with_learner(task, fit, "logistic")

    def _check_number_of_sets(self, task: Task) -> None:
        sets, _ = task.label_sets
        longer_side = max(task.X.shape)
        max_sets = MAX_CELLS // longer_side if self.max_sets is None else whole_number("max_sets", self.max_sets)
        if len(sets) > max_sets:
            gigabytes = len(sets) * longer_side * _BYTES_PER_CELL / 2**30
            raise InputError(
                f"the rows have {len(sets):,} distinct label sets, and label powerset takes at most {max_sets:,} here. "
                f"It would need about {gigabytes:.1f} GB. Raise max_sets, or use RAkEL."
            )
