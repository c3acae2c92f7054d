"""Ids go out as they came in: with their type where the output has it, and otherwise spelt out in full."""

from collections.abc import Iterable
from datetime import date, time, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from labelcost.io.cells import cell_text, is_gap

if TYPE_CHECKING:
    import polars as pl

_FRAME_TYPES = (str, bool, int, float, Decimal, bytes, date, time, timedelta)


class Ids(list[Any]):
    """A column's values, None being a gap. `dtype` is polars' type for them, if they came from polars."""

    def __init__(self, values: Iterable[Any], dtype: Any = None) -> None:
        plain = (value.item() if isinstance(value, np.number) else value for value in values)
        super().__init__(None if is_gap(value) else value for value in plain)
        self.dtype = dtype


def id_text(value: Any) -> str:
    if isinstance(value, Decimal):
        return f"{value:f}"
    exact = isinstance(value, str | date) or (isinstance(value, float) and not value.is_integer())
    return str(value) if exact else cell_text(value)


def id_series(values: list[Any]) -> "pl.Series":
    import polars as pl

    if (dtype := getattr(values, "dtype", None)) is not None and dtype != pl.Object:
        return pl.Series(values, dtype=dtype)
    types = {type(value) for value in values if value is not None}
    too_long = types == {int} and any(abs(value or 0) >= 2**63 for value in values)
    if len(types) == 1 and issubclass(next(iter(types)), _FRAME_TYPES) and not too_long:
        return pl.Series(values)
    if not types:
        return pl.Series(values, dtype=pl.Null if values else pl.Int64)
    return pl.Series([None if value is None else id_text(value) for value in values])
