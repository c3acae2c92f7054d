"""scikit-learn splitters that keep every label's share of rows alike in each part."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.model_selection import BaseCrossValidator

from labelcost.arrays import Array, Matrix, Seed
from labelcost.errors import InputError
from labelcost.evaluation.stratify import stratify


class _LabelSplitter(BaseCrossValidator):
    n_splits: int
    random_state: Seed

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def _generator(self, fewest_splits: int) -> np.random.Generator:
        if not isinstance(self.n_splits, Integral) or self.n_splits < fewest_splits:
            raise InputError(f"n_splits must be a whole number of at least {fewest_splits}, not {self.n_splits!r}.")
        if isinstance(self.random_state, np.random.RandomState):
            return np.random.default_rng(self.random_state.randint(2**31))
        return np.random.default_rng(self.random_state)


class StratifiedLabelKFold(_LabelSplitter):
    """K folds, each with about the same share of every label. `groups` is ignored, as in scikit-learn's KFold.

    Parameters
    ----------
    n_splits : int, default=5
    random_state : int, RandomState or Generator, optional

    Examples
    --------
    >>> import labelcost as lc
    >>> Y = [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> [(test // 2).tolist() for _, test in lc.StratifiedLabelKFold(2).split(Y, Y)]
    [[0, 1], [0, 1]]
    """

    def __init__(self, n_splits: int = 5, *, random_state: Seed = None) -> None:
        self.n_splits = n_splits
        self.random_state = random_state

    def _iter_test_masks(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[Array]:
        rng = self._generator(2)
        folds = _parts(y, self._groups(groups), np.full(self.n_splits, 1 / self.n_splits), rng)
        for fold in range(self.n_splits):
            yield folds == fold

    def _groups(self, groups: Any) -> Any:
        return None


class GroupLabelKFold(StratifiedLabelKFold):
    """K folds that never divide one of the `groups` given to `split`, each with about the same share of every label.

    Parameters
    ----------
    n_splits : int, default=5
    random_state : int, RandomState or Generator, optional

    Examples
    --------
    >>> import labelcost as lc
    >>> Y = [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> sorted(test.tolist() for _, test in lc.GroupLabelKFold(2).split(Y, Y, groups=["a", "b", "b", "a"]))
    [[0, 3], [1, 2]]
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012  (scikit-learn's way to ask for groups)

    def _groups(self, groups: Any) -> Any:
        if groups is None:
            raise InputError("GroupLabelKFold needs groups, one a row. With none, use StratifiedLabelKFold.")
        return groups


class StratifiedLabelShuffleSplit(_LabelSplitter):
    """Independent splits, whose test part has its share of every label. No group given to `split` is divided.

    Parameters
    ----------
    n_splits : int, default=1
    test_size : float or int, default=0.2
        A share of the rows, or their number.
    random_state : int, RandomState or Generator, optional

    Examples
    --------
    >>> import labelcost as lc
    >>> Y = [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> train, test = next(lc.StratifiedLabelShuffleSplit(test_size=0.5).split(Y, Y))
    >>> [Y[row] for row in test]
    [[1, 0], [0, 1]]
    """

    def __init__(self, n_splits: int = 1, *, test_size: float = 0.2, random_state: Seed = None) -> None:
        self.n_splits = n_splits
        self.test_size = test_size
        self.random_state = random_state

    def _iter_test_masks(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[Array]:
        rng = self._generator(1)
        Y = _label_matrix(y)
        share = self.test_size / max(1, Y.shape[0]) if isinstance(self.test_size, Integral) else self.test_size
        if not isinstance(share, Real) or not 0 < share < 1:
            raise InputError(f"test_size must be between 0 and 1, or fewer than all rows, not {self.test_size!r}.")
        for _ in range(self.n_splits):
            yield _parts(Y, groups, np.array([1 - share, share]), rng) == 1


def _label_matrix(y: Any) -> Matrix:
    if y is None:
        raise InputError("a stratified split needs the labels: call split(X, Y).")
    Y = sparse.csr_matrix(y if sparse.issparse(y) else np.asarray(y, dtype=np.float32).reshape(len(y), -1))
    if not np.isin(Y.data, (0, 1)).all():
        raise InputError("a stratified split needs Y as an (n, K) matrix of 0 and 1.")
    return (Y != 0).astype(np.int64)


def _parts(y: Any, groups: Any, shares: Array, rng: np.random.Generator) -> Array:
    Y = _label_matrix(y)
    n_rows = Y.shape[0]
    codes: dict[Any, int] = {}
    names = range(n_rows) if groups is None else np.asarray(groups).ravel().tolist()
    # NaN differs from itself, so each row with no group is a group of its own.
    unit = np.array([codes.setdefault(name, len(codes)) for name in names])
    if len(codes) < len(shares):
        what = "rows" if groups is None else "groups"
        raise InputError(f"cannot split {len(codes)} {what} into {len(shares)} parts. Use fewer parts or more {what}.")
    members = sparse.csr_matrix((np.ones(n_rows, np.int64), (unit, np.arange(n_rows))))
    return stratify(members @ Y, np.bincount(unit), shares, rng)[unit]
