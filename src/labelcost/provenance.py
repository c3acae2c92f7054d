"""What a table knew of its rows and features, which a bare matrix has lost."""

from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

from labelcost.arrays import Array

# "words" are weighted already, with rows of length 1. "flags" are 0 or 1. "measurements" are standardised already.
# An "embedding" has a geometry, which scaling its features one by one would bend. Of "raw" numbers nothing is known.
# The last two have a feature for each label: the "likeness" of a text to its name, and "scores" that are its log odds.
# For a training row, scores come from a model that did not learn from it.
Holds: TypeAlias = Literal["words", "flags", "measurements", "embedding", "raw", "likeness", "scores"]


@dataclass(frozen=True)
class Block:
    """Neighbouring features that came from one column, and what they hold."""

    column: str
    holds: Holds
    features: slice


@dataclass(frozen=True, eq=False)
class Provenance:
    """`blocks` cover the features in order, unless there are none. Rows with equal `groups` (n,) belong together."""

    blocks: tuple[Block, ...] = ()
    groups: Array | None = None

    def take(self, rows: Array) -> Self:
        return replace(self, groups=None if self.groups is None else self.groups[rows])
