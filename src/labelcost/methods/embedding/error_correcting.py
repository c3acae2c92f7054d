"""Learning the bits of an error-correcting code."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from labelcost.core.arrays import Seed
from labelcost.core.errors import InputError
from labelcost.costs import CostLike, Rules
from labelcost.methods.base.base_learner import Learner
from labelcost.methods.base.model import Model
from labelcost.methods.base.parameters import one_of, whole_number
from labelcost.methods.base.task import Task
from labelcost.methods.embedding.binary_codes import (
    MAX_BITS,
    MAX_SUBSET_SIZE,
    BCHCode,
    BinaryCode,
    BitPowersets,
    HammingOnRepetition,
    RepetitionCode,
)
from labelcost.methods.embedding.coding import CodingEstimator, EncodedRows
from labelcost.methods.embedding.model import CodedLabels

_DEFAULT_SUBSET_SIZE = 3  # As in RAkEL, which is then the repetition code.


@dataclass(kw_only=True, eq=False, repr=False)
class ErrorCorrectingCode(CodingEstimator):
    """Error-correcting codes (Ferng and Lin 2013). It predicts the bits of a code word, and decodes them to labels.

    Parameters
    ----------
    cost : str, path, callable or Cost, default="f1"
        What a mistake costs. It is used only to choose C.
    rules : Rules, optional
        Rules that every predicted set obeys.
    code : "bch", "repetition" or "hamming", default="bch"
        "hamming" is the (7, 4) code on top of repetition.
    n_bits : int, optional
        The largest number of bits in a code word. The default is about eight for each label.
    subset_size : int, optional
        The bits are shuffled, and this many are learnt together as one label powerset. It is at most 8. The default is
        3, or 1 with a regressor, which learns each bit alone.
    learner : "linear", "forest", "kernel" or "blend", default="linear"
        "linear" is a softmax for each subset, or ridge for single bits. The others are regressors: extremely
        randomised trees, kernel ridge, and their blend.
    estimator : scikit-learn classifier or regressor, optional
        It replaces the built-in learner.
    C : float or "auto", default="auto"
        The inverse regularisation strength of the built-in linear learner. "auto" chooses it on held-out rows.
    keep_rows : bool, default=False
        Whether a non-linear `learner` may hold training rows. Anyone who has such a model can read those rows from it.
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
    >>> lc.ErrorCorrectingCode(C=10, random_state=0).fit(X, Y).predict([[1], [8]]).tolist()
    [[1, 0, 0], [0, 1, 1]]
    """

    cost: CostLike = "f1"
    rules: Rules | None = None
    code: str = "bch"
    n_bits: int | None = None
    subset_size: int | None = None
    learner: str = "linear"
    estimator: BaseEstimator | None = None
    C: float | str = "auto"
    keep_rows: bool = False
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    def _fit(self, task: Task) -> Model:
        size = self._subset_size()
        if size == 1:
            return super()._fit(task)
        code = self._code(task.n_labels)
        order = task.rng(2).permutation(code.dimension).astype(np.int64)

        def fit(train: Task, learner: Learner) -> Model:
            bits = code.encode(train.labels.dense())[:, order] > 0
            bits = np.pad(bits, ((0, 0), (0, -len(order) % size)))  # Zeros fill up the last subset.
            classes = bits.reshape(train.n_rows, -1, size) @ 2 ** np.arange(size)
            logits = learner.multiclass(train.inputs, classes, 2**size)
            return CodedLabels(BitPowersets(logits, order, size), code, train.fixed)

        return self._fit_with_learner(task, fit, "logistic")

    def _subset_size(self) -> int:
        is_estimator = isinstance(self.estimator, BaseEstimator)
        classifies = is_classifier(self.estimator) if is_estimator else self.learner == "linear"
        if self.subset_size is None:
            return _DEFAULT_SUBSET_SIZE if classifies else 1
        size = whole_number("subset_size", self.subset_size)
        if size > MAX_SUBSET_SIZE:
            raise InputError(f"subset_size must be at most {MAX_SUBSET_SIZE}, not {size}.")
        if size > 1 and not classifies:
            raise InputError(
                f'subset_size is {size}, but a regressor learns one bit at a time. Use learner="linear", a classifier '
                "as the estimator, or subset_size=1."
            )
        return size

    def _encode(self, task: Task) -> EncodedRows:
        code = self._code(task.n_labels)
        return EncodedRows(code, code.encode(task.labels.dense()))

    def _code(self, n_labels: int) -> BinaryCode:
        """The longest code of the chosen kind that has at most `n_bits`."""
        kind = one_of("code", self.code, ("repetition", "hamming", "bch"))
        if self.n_bits is None:
            # Eight bits for each label are too slow to learn for many labels, which get as few as two.
            max_bits = min(8 * n_labels, max(511, 2 * n_labels + 6), MAX_BITS)
        else:
            max_bits = whole_number("n_bits", self.n_bits, 3)
        if kind == "repetition":
            whole_copies = max_bits // n_labels * n_labels
            return RepetitionCode(n_labels, whole_copies or max_bits)  # With too few bits, the code says so.
        if kind == "hamming":
            return HammingOnRepetition(n_labels, max_bits // 7 * 7)
        exponent = (max_bits + 1).bit_length() - 1
        return BCHCode(n_labels, 2**exponent - 1)
