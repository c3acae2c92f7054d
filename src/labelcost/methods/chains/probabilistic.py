"""The probabilistic classifier chain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sklearn.base import BaseEstimator

from labelcost.core.arrays import Array, Seed
from labelcost.core.errors import InputError
from labelcost.costs import CostLike, Rules
from labelcost.decision.distributions import stratified_log_odds
from labelcost.methods.base.base_learner import Learner, LearnerMixin
from labelcost.methods.base.estimator import DistributionEstimator
from labelcost.methods.base.model import Model
from labelcost.methods.base.parameters import label_order, one_of, whole_number
from labelcost.methods.base.task import Task
from labelcost.methods.chains.greedy import train_on_truth
from labelcost.methods.chains.models import INFERENCES, MAX_EXHAUSTIVE_LABELS, ProbabilisticChain

_ROWS_TO_RULE_OUT_EMPTY = 100  # Among fewer, the empty set may be absent by chance.


@dataclass(kw_only=True, eq=False, repr=False)
class ProbabilisticClassifierChain(LearnerMixin, DistributionEstimator):
    """A probabilistic classifier chain (Dembczyński et al. 2010).

    A chain of logistic regressions gives a probability to each label set, so it can predict for any cost.

    If there are at least 100 training rows and each has a label, the empty set is treated as impossible.

    Parameters
    ----------
    cost : str, path, callable or Cost, default="f1"
        What a mistake costs. Training uses it to choose C. You can give `predict` another cost without training again.
    rules : Rules, optional
        Rules that every predicted set obeys.
    inference : "auto", "sample", "exhaustive" or "beam", default="auto"
        How a row's label sets are explored. "exhaustive" takes up to 16 labels. "auto" is exhaustive if that needs no
        more sets than sampling. Otherwise it uses the beam for zero_one, and sampling for other costs.
    n_samples : int, default=512
        The number of label sets that are sampled for each row.
    beam_width : int, default=16
        The number of label sets that the beam search keeps.
    order : "random", "frequent_first", "rare_first" or list of labels, optional
        The order in which the labels are decided. The default is the order of the columns.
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
    >>> lc.ProbabilisticClassifierChain(cost="zero_one", C=10).fit(X, Y).predict([[1], [8]]).tolist()
    [[1, 0, 0], [0, 1, 1]]
    """

    cost: CostLike = "f1"
    rules: Rules | None = None
    inference: str = "auto"
    n_samples: int = 512
    beam_width: int = 16
    order: str | Sequence[int | str] | Array | None = None
    estimator: BaseEstimator | None = None
    C: float | str = "auto"
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    learns_from_known_cells = True

    def _fit(self, task: Task) -> Model:
        self._require_probabilities()
        inference = one_of("inference", self.inference, INFERENCES)
        if inference == "exhaustive" and task.n_labels > MAX_EXHAUSTIVE_LABELS:
            raise InputError(
                f"exhaustive inference takes at most {MAX_EXHAUSTIVE_LABELS} labels, and there are {task.n_labels}. "
                'Use inference="sample".'
            )
        order = label_order(self.order, task)
        beam_width = whole_number("beam_width", self.beam_width)
        n_samples = whole_number("n_samples", self.n_samples)
        thresholds = stratified_log_odds(n_samples, task.n_labels, task.seed)
        never_empty = _is_never_empty(task)
        # Exhaustive inference is slow, and choosing C does not need it.
        trial_inference = "auto" if inference == "exhaustive" else inference

        def fit(train: Task, learner: Learner) -> ProbabilisticChain:
            chain = train_on_truth(train, learner, order)
            return ProbabilisticChain(chain, trial_inference, thresholds, beam_width, never_empty)

        learner = self._learner(task, fit, "logistic")
        return replace(fit(task, learner), inference=inference)


def _is_never_empty(task: Task) -> bool:
    """Whether enough rows show that every row has a label."""
    has_label = task.labels.dense().sum(axis=1) > 0
    if has_label.all():
        return bool(task.weights.sum() >= _ROWS_TO_RULE_OUT_EMPTY)
    # A row with no true cell may have a label among its unknown cells. So only the complete rows can tell.
    complete = task.labels.complete
    return bool(task.weights[complete].sum() >= _ROWS_TO_RULE_OUT_EMPTY and has_label[complete].all())
