"""How rows are divided for training, choosing parameters and testing."""

from dataclasses import dataclass

import numpy as np

from labelcost.arrays import Array
from labelcost.errors import InputError, suggestion

PROTOCOLS = ("50/50", "50/25/25")
_FOLDS = 3
FEWEST_ROWS = 4 * _FOLDS


@dataclass(frozen=True, eq=False)
class Split:
    """`validation` holds the (training rows, validation rows) pairs on which parameters are chosen."""

    train: Array
    test: Array
    validation: list[tuple[Array, Array]]


def check_protocol(protocol: str) -> None:
    if protocol not in PROTOCOLS:
        raise InputError(f'unknown protocol "{protocol}".{suggestion(str(protocol), PROTOCOLS)}')


def draw_split(n_rows: int, protocol: str, seed: int, number: int) -> Split:
    # RandomState, because numpy promises that its stream never changes, and stored runs depend on it.
    order = np.random.RandomState([seed, number]).permutation(n_rows)
    train, rest = np.array_split(order, 2)
    if protocol == "50/25/25":
        validation, test = np.array_split(rest, 2)
        return Split(train, test, [(train, validation)])
    fold = np.arange(len(train)) % _FOLDS
    return Split(train, rest, [(train[fold != k], train[fold == k]) for k in range(_FOLDS)])
