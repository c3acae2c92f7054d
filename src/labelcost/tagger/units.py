"""The rows of a table that must stay on one side of any split."""

from labelcost.arrays import Array
from labelcost.features.examples import Encoded
from labelcost.methods.base.copies import units_of


def units_in(encoded: Encoded) -> Array | None:
    """A code for each row, equal within a group and for near copies, or None if no rows belong together."""
    units = units_of(encoded.X, encoded.examples.groups, encoded.schema.blocks)
    return encoded.examples.groups if units is None else units
