"""Learning the bits of an error-correcting code."""

from typing import Any

from labelcost.arrays import Array
from labelcost.costs import Rules
from labelcost.methods.base.parameters import one_of, whole_number
from labelcost.methods.base.task import Task
from labelcost.methods.embedding.binary_codes import MOST_BITS, BCHCode, BinaryCode, HammingOnRepetition, RepetitionCode
from labelcost.methods.embedding.coding import CodingEstimator
from labelcost.methods.embedding.model import LabelCode


class ErrorCorrectingCode(CodingEstimator):
    """Ferng and Lin (2013): learn the bits of an error-correcting `code`, and correct the predicted word.

    `code` is "repetition", "hamming" (the (7, 4) code on top of repetition) or "bch". The word has at most `n_bits`,
    by default about eight a label. `estimator` may be a classifier or a regressor. The cost only chooses C.
    """

    def __init__(
        self,
        *,
        cost: Any = "f1",
        rules: Rules | None = None,
        code: str = "bch",
        n_bits: int | None = None,
        learner: str = "linear",
        estimator: Any = None,
        C: float | str = "auto",
        random_state: Any = None,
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

    def _encode(self, task: Task) -> tuple[LabelCode, Array]:
        kind = one_of("code", self.code, ("repetition", "hamming", "bch"))
        usual = min(8 * task.n_labels, max(511, 2 * task.n_labels + 6), MOST_BITS)
        most = usual if self.n_bits is None else whole_number("n_bits", self.n_bits, 3)
        if kind == "repetition":
            code: BinaryCode = RepetitionCode(task.n_labels, most // task.n_labels * task.n_labels or most)
        elif kind == "hamming":
            code = HammingOnRepetition(task.n_labels, most // 7 * 7)
        else:
            code = BCHCode(task.n_labels, 2 ** ((most + 1).bit_length() - 1) - 1)
        return code, code.encode(task.Y)
