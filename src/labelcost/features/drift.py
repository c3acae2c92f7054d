"""Noticing that a column is no longer what it was in training."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from labelcost.arrays import Array, Matrix
from labelcost.errors import listing
from labelcost.features.encoders import Category, Encoder
from labelcost.features.text import Text
from labelcost.io.bundle import Bundle
from labelcost.parts import Part


class _Sign(NamedTuple):
    """A kind of odd cell. Its share must rise by the `margin`, which ordinary drift does not reach."""

    margin: float
    wording: str


# The order is that of `Profile.shares`, and so part of the model file. A column is reported for its first sign.
_SIGNS = {
    "empty": _Sign(0.2, "is empty"),
    "new": _Sign(0.25, "has values that training did not see"),
    "beyond": _Sign(0.2, "is outside training's range, {0:.4g} to {3:.4g},"),
    "low": _Sign(0.45, "is below {1:.4g}, as if in another unit,"),
    "high": _Sign(0.45, "is above {2:.4g}, as if in another unit,"),
}
_QUANTILES = 0.002, 0.1, 0.9, 0.998
FEWEST_ROWS = 5  # A handful of odd cells is no trend.
_STANDARD_ERRORS = 4.5  # So that a thousand unchanged columns raise no alarm between them.
_MOST_ATTRIBUTES = 2000
_MOST_WARNINGS = 10


class Seen(NamedTuple):
    """One column of some rows: its `values`, and the `features` that its `encoder` made of them."""

    encoder: Encoder
    values: Any
    features: Matrix


@dataclass(frozen=True, eq=False)
class Profile(Part, kind="features.profile"):
    """For each of the `columns` in `n_rows` of training: its `_QUANTILES` as `bounds`, and its `shares` of `_SIGNS`."""

    columns: tuple[str, ...]
    bounds: Array
    shares: Array
    n_rows: int

    def __post_init__(self) -> None:
        self.require_array("bounds", np.float64, len(self.columns), len(_QUANTILES))
        self.require_array("shares", np.float64, len(self.columns), len(_SIGNS))
        self.require(self.n_rows > 0 and ((self.shares >= 0) & (self.shares <= 1)).all(), "its shares are no shares")

    @classmethod
    def of(cls, seen: Sequence[Seen]) -> Self:
        columns, bounds, shares = dict(_unbundled(seen)), [], []
        for column in columns.values():
            numbers = column.values[~np.isnan(column.values)] if _is_numeric(column) else []
            bounds.append(np.quantile(numbers, _QUANTILES) if len(numbers) else np.zeros(len(_QUANTILES)))
            odd = _odd_cells(column, bounds[-1])
            if isinstance(column.encoder, Category):  # A value this rare stands for those that are yet to come.
                odd["new"] |= column.features @ (column.features.getnnz(axis=0) <= 2) > 0
            shares.append([np.mean(odd.get(sign, 0.0)) for sign in _SIGNS])
        arrays = np.reshape(bounds, (-1, len(_QUANTILES))), np.reshape(shares, (-1, len(_SIGNS)))
        return cls(tuple(columns), *arrays, len(seen[0].values))

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.columns)}


class Watch:
    """Counts the odd cells of new rows, a chunk at a time. `counts` go by column and sign."""

    def __init__(self, profile: Profile) -> None:
        self.profile, self.n_rows = profile, 0
        self.counts: Counter[tuple[str, str]] = Counter()

    def add(self, seen: Sequence[Seen]) -> None:
        self.n_rows += len(seen[0].values)
        for name, column in dict(_unbundled(seen)).items():
            if name in self.profile.index:
                for sign, cells in _odd_cells(column, self.profile.bounds[self.profile.index[name]]).items():
                    if count := int(np.count_nonzero(cells)):
                        self.counts[name, sign] += count

    def changes(self) -> dict[str, str]:
        """What is wrong with each column that has changed."""
        odd = {name for (name, _), count in self.counts.items() if count >= FEWEST_ROWS}
        return {name: change for name in self.profile.columns if name in odd and (change := self._change(name))}

    def warnings(self) -> list[str]:
        changes = self.changes()
        told = [f'the column "{name}" {change}. Answers may be worse.' for name, change in changes.items()]
        untold = list(changes)[_MOST_WARNINGS:]
        return told[:_MOST_WARNINGS] + ([f"these columns have changed too: {listing(untold)}."] if untold else [])

    def _change(self, name: str) -> str | None:
        profile, index = self.profile, self.profile.index[name]
        for (sign, (margin, wording)), usual in zip(_SIGNS.items(), profile.shares[index], strict=True):
            count = self.counts[name, sign]
            share, pooled = count / self.n_rows, (count + usual * profile.n_rows) / (self.n_rows + profile.n_rows)
            error = np.sqrt(pooled * (1 - pooled) * (1 / self.n_rows + 1 / profile.n_rows))
            if count >= FEWEST_ROWS and share - usual > max(margin, _STANDARD_ERRORS * error):
                return (
                    f"{wording.format(*profile.bounds[index])} in {share:.0%} of rows, against {usual:.0%} in training"
                )
        return None


def _unbundled(seen: Sequence[Seen]) -> Iterator[tuple[str, Seen]]:
    """The columns by name, with each number of a dense ARFF file as one. A column's first encoder speaks for it."""
    for column in reversed(seen):
        if not isinstance(bundle := column.values, Bundle):
            yield column.encoder.name, column
        elif bundle.attributes and not bundle.written_sparse and len(bundle.attributes) <= _MOST_ATTRIBUTES:
            for attribute, numbers in zip(bundle.attributes, bundle.matrix.toarray().T, strict=True):
                if attribute.kind == "number":
                    yield attribute.name, column._replace(values=numbers)


def _is_numeric(column: Seen) -> bool:
    """Dates are not: new rows are nearly always later than training's."""
    return column.encoder.role in ("number", "bundle")


def _odd_cells(column: Seen, bounds: Array) -> dict[str, Array]:
    encoder, values, features = column
    if _is_numeric(column):
        beyond = (values < bounds[0]) | (values > bounds[3])
        return {"empty": np.isnan(values), "beyond": beyond, "low": values < bounds[1], "high": values > bounds[2]}
    if isinstance(values, np.ndarray):
        return {"empty": np.isnan(values).reshape(len(values), -1).min(axis=1)}
    odd = {"empty": np.array([not value for value in values])}
    if isinstance(encoder, Category):
        odd["new"] = ~odd["empty"] & (features.getnnz(axis=1) == 0)
    if isinstance(encoder, Text):  # Text in another language, say, has far fewer known words and pairs than words.
        known = np.diff((features.indices < len(encoder.words.hashes)).nonzero()[0].searchsorted(features.indptr))
        odd["new"] = 4 * known < np.minimum([len(value.split()) for value in values], 100)
    return odd
