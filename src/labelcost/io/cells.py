"""Cells are text, whatever the format, so that every format is understood by the same rules.

Only columns that a frame already holds as floats, or as lists of floats, stay arrays: they are too many to spell out.
"""

import json
from datetime import date, datetime
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np

from labelcost.arrays import Array
from labelcost.io.bundle import Bundle

Cells: TypeAlias = list[str] | Array | Bundle


class _Absent(str):
    """Reads as an empty cell. Label columns tell it apart by identity."""


NULL = _Absent()
NAN = _Absent()

# How a number, a date or a list says that it is missing, after case folding. In a tag or a category these are values.
MISSING = frozenset({"", "?", "-", "--", "–", "—", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null"}) | {
    "none",
    "\\n",
    "missing",
    "unknown",
}


def cell_text(value: Any) -> str:
    """A typed value as a text file would write it."""
    if isinstance(value, str):
        return value.strip()
    if value is None:
        return NULL
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating | Decimal):
        return _numeral(float(value))
    if isinstance(value, datetime):
        return value.replace(tzinfo=None).isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, list | tuple | np.ndarray):
        return json.dumps(list(value), ensure_ascii=False, default=_plain)
    if isinstance(value, set | frozenset):
        return cell_text(sorted(value, key=str))
    return value.decode("utf-8", "replace").strip() if isinstance(value, bytes) else str(value)


def texts(cells: Cells) -> list[str]:
    assert not isinstance(cells, Bundle)
    return [cell_text(value) for value in cells.tolist()] if isinstance(cells, np.ndarray) else cells


def _numeral(value: float) -> str:
    if value != value:
        return NAN
    if value.is_integer() and abs(value) < 1e18:
        return str(int(value))
    text = repr(value)
    # A fourth decimal keeps 1.234 from being taken for a thousand and more.
    return text + "0" if text[-4:-3] == "." and "e" not in text else text


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)
