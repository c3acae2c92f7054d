"""The default estimator."""

from labelcost.arrays import Seed
from labelcost.costs import CostLike, Rules
from labelcost.methods.auto.members import EFFORTS
from labelcost.methods.auto.training import fit_blend
from labelcost.methods.base.estimator import DistributionEstimator
from labelcost.methods.base.parameters import one_of
from labelcost.methods.base.predictor import Predictor
from labelcost.methods.base.task import Task


class AutoClassifier(DistributionEstimator):
    """Linear, kernel, network and forest members, weighed out of fold into one distribution over label sets.

    Any cost and rules can be given at `predict`, with no refit. Every known cell of the labels is learnt from.

    Parameters
    ----------
    cost : str, path, Prices, Cost or callable, default="f1"
        What `predict` minimises unless it is given another cost. See `get_cost`.
    rules : Rules, optional
        Which label sets may be predicted.
    effort : {"fast", "normal", "best"}, default="normal"
        How many members, folds and trees to fit.
    random_state : int, RandomState or Generator, optional
        The seed. One seed gives one model, for any number of threads and any order of the rows.
    n_jobs : int, optional
        The number of threads. None is one, and -1 is every core.
    verbose : bool, default=False
        Whether to show progress on stderr.

    Attributes
    ----------
    held_out_cost_ : float
        The mean cost on training rows, each predicted by members that did not learn from it.
    held_out_rows_ : int
        The number of those rows.
    label_names_ : list of str
        The name of each of the K labels.

    Examples
    --------
    >>> import labelcost as lc
    >>> X, Y = [[0, 1], [1, 0], [1, 1]] * 10, [[0, 1], [1, 0], [1, 1]] * 10
    >>> model = lc.AutoClassifier(effort="fast", random_state=0).fit(X, Y)
    >>> model.predict([[1, 0]], cost="2*fn + fp").tolist()
    [[1, 0]]
    """

    learns_from_known_cells = True

    def __init__(
        self,
        *,
        cost: CostLike = "f1",
        rules: Rules | None = None,
        effort: str = "normal",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.cost = cost
        self.rules = rules
        self.effort = effort
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _validates(self, task: Task) -> bool:
        return True

    def _fit_predictor(self, task: Task) -> Predictor:
        effort = EFFORTS[one_of("effort", self.effort, list(EFFORTS))]
        predictor, self.held_out_cost_, self.held_out_rows_ = fit_blend(task, effort)
        return predictor
