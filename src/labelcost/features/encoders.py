"""One column's values to feature columns. Numbers are scaled here, since a learner cannot centre a sparse matrix."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from labelcost import limits
from labelcost.arrays import Array, Matrix
from labelcost.columns.checks import require_names, require_scale
from labelcost.io.label_spec import NO, YES
from labelcost.io.names import fold
from labelcost.io.numerals import starts
from labelcost.parts import Part

_MOST_LEVELS = 1000
_FEW_LEVELS = 50
_FURTHEST = 20.0  # Standard deviations. One slip of the keyboard must not outweigh the rest of its row.


@dataclass(frozen=True, eq=False)
class Featuriser(Part):
    role: ClassVar[str]
    name: str

    def __post_init__(self) -> None:
        self.require(isinstance(self.name, str), "name is not text")

    @property
    def width(self) -> int:
        raise NotImplementedError

    def encode(self, values: Any) -> Matrix:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Number(Featuriser, kind="features.number"):
    """A missing number is the mean and, if training had any, is marked in a second column."""

    role: ClassVar[str] = "number"
    centre: float
    spread: float
    marks_missing: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        require_scale(self, self.centre, self.spread)
        self.require(isinstance(self.marks_missing, bool), "marks_missing is not true or false")

    @classmethod
    def fit(cls, name: str, values: Array) -> "Number":
        return cls(name, *_scale(values), bool(np.isnan(values).any()))

    @property
    def width(self) -> int:
        return 1 + self.marks_missing

    def encode(self, values: Any) -> Matrix:
        return np.column_stack([_standardised(values, self.centre, self.spread), np.isnan(values)][: self.width])


@dataclass(frozen=True, eq=False)
class Date(Featuriser, kind="features.date"):
    """The time since training's mean date, the season, the day of the week and the time of day."""

    role: ClassVar[str] = "date"
    centre: float
    spread: float
    has_time: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        require_scale(self, self.centre, self.spread)
        self.require(isinstance(self.has_time, bool), "has_time is not true or false")

    @classmethod
    def fit(cls, name: str, values: Array) -> "Date":
        return cls(name, *_scale(values), bool((values % 1 > 0).any()))

    @property
    def width(self) -> int:
        return 10 + 2 * self.has_time

    def encode(self, values: Any) -> Matrix:
        # New rows are nearly always later than training's, and a trend must not be carried on without end.
        trend = np.clip(_standardised(values, self.centre, self.spread), -2, 2)
        turns = [2 * np.pi * values / period for period in (365.2425, 1.0)[: 1 + self.has_time]]
        waves = [wave(turn) for turn in turns for wave in (np.sin, np.cos)]
        weekdays = np.floor(values)[:, None] % 7 == np.arange(7)
        return np.nan_to_num(np.column_stack([trend, *waves, weekdays])) / 2


@dataclass(frozen=True, eq=False)
class Category(Featuriser, kind="features.category"):
    """A column for each level. A level that training never saw has none, and so counts for nothing."""

    role: ClassVar[str] = "category"
    levels: tuple[str, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        require_names(self, "levels")

    @classmethod
    def fit(cls, name: str, values: Sequence[str]) -> "Category":
        counts: Counter[str] = Counter()
        for value, count in Counter(values).items():
            counts[level(value)] += count
        ranked = sorted(counts, key=lambda each: (-counts[each], each))[:_MOST_LEVELS]
        return cls(name, tuple(sorted(each for each in ranked if counts[each] > 1 or len(counts) <= _FEW_LEVELS)))

    @property
    def width(self) -> int:
        return len(self.levels)

    def encode(self, values: Any) -> Matrix:
        index = {each: code for code, each in enumerate(self.levels)}
        known = {value: index.get(level(value), -1) for value in set(values)}
        codes = np.array([known[value] for value in values], np.int32)
        seen = codes >= 0
        return sparse.csr_matrix((np.ones(seen.sum(), np.float32), codes[seen], starts(seen)), (len(codes), self.width))


@dataclass(frozen=True, eq=False)
class Embedding(Featuriser, kind="features.embedding"):
    """Lists of numbers, all divided by one length so that their geometry is kept. A missing list is zeros."""

    role: ClassVar[str] = "embedding"
    size: int
    length: float

    def __post_init__(self) -> None:
        super().__post_init__()
        require_scale(self, 0, self.length)
        self.require(isinstance(self.size, int) and 0 < self.size <= limits.MAX_COLUMNS, "size is out of range")

    @classmethod
    def fit(cls, name: str, values: Array) -> "Embedding":
        length = np.sqrt(np.nansum(np.square(values, dtype=np.float64)) / max(1, len(values)))
        return cls(name, values.shape[1], float(length) or 1.0)

    @property
    def width(self) -> int:
        return self.size

    def encode(self, values: Any) -> Matrix:
        return np.nan_to_num(values / self.length)


def level(cell: str) -> str:
    """One spelling for what a spreadsheet may save in several: letter case, yes and true, 7 and 007 and 7.0."""
    word = fold(cell).removesuffix(".") or fold(cell)
    if len(word) > 1 and (word in YES or word in NO):
        return "1" if word in YES else "0"
    whole = word.removesuffix(".0")
    return whole.lstrip("0") or "0" if whole.isdecimal() else word


def side_by_side(blocks: Sequence[Matrix], as_sparse: bool) -> Matrix:
    """The blocks as one float32 matrix."""
    if not as_sparse:
        return np.hstack([each.toarray() if sparse.issparse(each) else each for each in blocks], dtype=np.float32)
    parts = [sparse.csr_matrix(each, dtype=np.float32) for each in blocks]
    return parts[0] if len(parts) == 1 else sparse.hstack(parts, format="csr")


def _scale(values: Array) -> tuple[float, float]:
    present = values[~np.isnan(values)]
    if not len(present) or present.min() == present.max():
        return float(present[0]) if len(present) else 0.0, 1.0
    return float(present.mean()), float(present.std()) or 1.0


def _standardised(values: Array, centre: float, spread: float) -> Array:
    return np.nan_to_num(np.clip((values - centre) / spread, -_FURTHEST, _FURTHEST))
