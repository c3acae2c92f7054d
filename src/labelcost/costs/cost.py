"""What every cost offers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from labelcost.arrays import Array
from labelcost.costs.bill import share_among_mistakes
from labelcost.costs.labels import LabelNames, label_matrix, names_of, show_set
from labelcost.costs.rules import Rules
from labelcost.costs.value import Value
from labelcost.errors import InputError


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Cost(Value):
    """The price of a prediction given the truth. Lower is better. Make one with `get_cost`.

    Parameters
    ----------
    rules : Rules or None
        Those of the cost file that it came from. They bind predictions and add nothing to the price.
    label_names : tuple of str or None
        The labels that it is bound to. See `bind`.

    Examples
    --------
    >>> import labelcost as lc
    >>> lc.get_cost("hamming").mean([[1, 0], [0, 1]], [[1, 1], [0, 1]])
    0.25
    """

    rules: Rules | None = None
    label_names: LabelNames | None = None

    def paired(self, Y_true: Any, Y_pred: Any) -> Array:
        """The cost of each prediction against its own truth.

        Parameters
        ----------
        Y_true, Y_pred : array-like or sparse matrix of shape (n, K)
            0 and 1, one column a label.

        Returns
        -------
        ndarray of shape (n,)

        Examples
        --------
        >>> import labelcost as lc
        >>> lc.get_cost("5*fn + fp").paired([[1, 0], [0, 1]], [[0, 0], [1, 1]])
        array([5., 1.])
        """
        cost, truth, predicted = self._checked(Y_true, Y_pred, same_rows=True)
        return cost.of_pairs(truth, predicted)

    def pairwise(self, Y_true: Any, Y_pred: Any) -> Array:
        """The cost of every prediction against every truth.

        Parameters
        ----------
        Y_true : array-like or sparse matrix of shape (n, K)
        Y_pred : array-like or sparse matrix of shape (m, K)

        Returns
        -------
        ndarray of shape (n, m)

        Examples
        --------
        >>> import labelcost as lc
        >>> lc.get_cost("5*fn + fp").pairwise([[1, 0]], [[0, 0], [1, 0], [1, 1]])
        array([[5., 0., 1.]])
        """
        cost, truth, predicted = self._checked(Y_true, Y_pred, same_rows=False)
        return cost.of_all_pairs(truth, predicted)

    def mean(self, Y_true: Any, Y_pred: Any, sample_weight: Any = None) -> float:
        """The mean cost of a row, or for micro and macro F1 one minus the score of the whole table.

        Parameters
        ----------
        Y_true, Y_pred : array-like or sparse matrix of shape (n, K)
            0 and 1, one column a label.
        sample_weight : array-like of shape (n,), optional

        Examples
        --------
        >>> import labelcost as lc
        >>> lc.get_cost("5*fn + fp").mean([[1, 0], [0, 1]], [[0, 0], [1, 1]], sample_weight=[1, 3])
        2.0
        """
        cost, truth, predicted = self._checked(Y_true, Y_pred, same_rows=True)
        return cost.mean_by_weights(truth, predicted)(sample_weight)

    def bind(self, label_names: Sequence[str]) -> Self:
        """This cost for labels of these names, which is how prices by name find their columns.

        Parameters
        ----------
        label_names : sequence of K str
            In the order of the columns.

        Examples
        --------
        >>> import labelcost as lc
        >>> lc.get_cost(lc.Prices(miss={"fraud": 50})).bind(["billing", "fraud"]).paired([1, 1], [0, 0])
        array([51.])
        """
        names = tuple(label_names)
        return self if names == self.label_names else replace(self, label_names=names)

    # The rest is internal. It takes a bound cost and checked int8 matrices.

    def extended(self, extra_names: Sequence[str]) -> Self:
        """This cost with more labels at the end."""
        return replace(self, label_names=(*(self.label_names or ()), *extra_names), rules=None)

    @property
    def n_rows(self) -> int | None:
        """The number of rows, if its prices differ row by row."""
        return None

    def for_rows(self, rows: slice) -> Self:
        return self

    @property
    def of_a_row(self) -> "Cost":
        """The cost by which to say that one row was answered worse than another."""
        return self

    def mean_by_weights(self, truth: Array, predicted: Array) -> Callable[[Array | None], float]:
        """The mean cost as a function of the rows' weights, which is quick to call many times."""
        costs = self.of_pairs(truth, predicted)
        return lambda weights: float(np.average(costs, weights=weights))

    def itemise(self, truth: Array, predicted: Array, weights: Array | None = None) -> tuple[Array, Array]:
        """Each label's part of the mean cost, as (K,) through its misses and (K,) through its false alarms."""
        return share_among_mistakes(self.paired, truth, predicted, weights)

    def of_pairs(self, truth: Array, predicted: Array) -> Array:
        raise NotImplementedError

    def of_all_pairs(self, truth: Array, predicted: Array) -> Array:
        raise NotImplementedError

    def refuse(self, problem: str, truth: Array, predicted: Array) -> InputError:
        return InputError(
            f'the cost "{self}" {problem} for the truth {show_set(truth, self.label_names)} '
            f"and the prediction {show_set(predicted, self.label_names)}."
        )

    def _checked(self, Y_true: Any, Y_pred: Any, same_rows: bool) -> tuple[Self, Array, Array]:
        truth, predicted = label_matrix(Y_true, "Y_true"), label_matrix(Y_pred, "Y_pred")
        if truth.shape[1] != predicted.shape[1] or (same_rows and len(truth) != len(predicted)):
            raise InputError(f"Y_true has shape {truth.shape} but Y_pred has shape {predicted.shape}.")
        if self.n_rows not in (None, len(truth)):
            raise InputError(f"the prices are for {self.n_rows} rows, but Y_true has {len(truth)}.")
        return self.bind(names_of(Y_true, truth.shape[1], self.label_names)), truth, predicted
