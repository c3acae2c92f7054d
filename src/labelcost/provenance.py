"""What a table knew of its rows and features, which a bare matrix has lost."""

from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

from labelcost.arrays import Array

# "words" are weighted already, with rows of length 1. "flags" are 0 or 1. "measurements" are standardised already.
# An "embedding" has a geometry, which scaling its features one by one would bend. Of "raw" numbers nothing is known.
Holds: TypeAlias = Literal["words", "flags", "measurements", "embedding", "raw"]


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
