"""Learning the bits of an error-correcting code."""

from sklearn.base import BaseEstimator

from labelcost.arrays import Seed
from labelcost.costs import CostLike, Rules
from labelcost.methods.base.parameters import one_of, whole_number
from labelcost.methods.base.task import Task
from labelcost.methods.embedding.binary_codes import MOST_BITS, BCHCode, BinaryCode, HammingOnRepetition, RepetitionCode
from labelcost.methods.embedding.coding import CodingEstimator, EncodedRows


class ErrorCorrectingCode(CodingEstimator):
    """Ferng and Lin (2013): learn the bits of an error-correcting code, and correct the predicted word.

    Parameters
    ----------
    cost : str, path, callable or Cost, default="f1"
        What a mistake costs. It only chooses C.
    rules : Rules, optional
        Rules that every predicted set obeys.
    code : {"bch", "repetition", "hamming"}, default="bch"
        "hamming" is the (7, 4) code on top of repetition.
    n_bits : int, optional
        The most bits in a word; by default about eight a label.
    learner : {"linear", "forest", "kernel", "blend"}, default="linear"
        The built-in regressor: ridge, extremely randomised trees, kernel ridge, or a blend of the last two.
    estimator : scikit-learn classifier or regressor, optional
        Takes the place of the built-in learner.
    C : float or "auto", default="auto"
        The built-in linear learner's inverse penalty. "auto" chooses it on held-out rows.
    random_state : int, Generator or RandomState, optional
        Seeds every random choice.
    n_jobs : int, optional
        The number of threads; -1 is every core. It does not change the result.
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
    >>> lc.ErrorCorrectingCode(C=10, random_state=0).fit(X, Y).predict([[1], [8]]).tolist()
    [[1, 0, 0], [0, 1, 1]]
    """

    def __init__(
        self,
        *,
        cost: CostLike = "f1",
        rules: Rules | None = None,
        code: str = "bch",
        n_bits: int | None = None,
        learner: str = "linear",
        estimator: BaseEstimator | None = None,
        C: float | str = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.cost = cost
        self.rules = rules
        self.code = code
        self.n_bits = n_bits
        self.learner = learner
        self.estimator = estimator
        self.C = C
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _encode(self, task: Task) -> EncodedRows:
        kind = one_of("code", self.code, ("repetition", "hamming", "bch"))
        usual = min(8 * task.n_labels, max(511, 2 * task.n_labels + 6), MOST_BITS)
        most = usual if self.n_bits is None else whole_number("n_bits", self.n_bits, 3)
        if kind == "repetition":
            code: BinaryCode = RepetitionCode(task.n_labels, most // task.n_labels * task.n_labels or most)
        elif kind == "hamming":
            code = HammingOnRepetition(task.n_labels, most // 7 * 7)
        else:
            code = BCHCode(task.n_labels, 2 ** ((most + 1).bit_length() - 1) - 1)
        return EncodedRows(code, code.encode(task.Y))
