"""Fitted parts: frozen dataclasses of plain values and arrays, which are all that a model file holds.

A part's ``kind`` and its field names are the file format. A field is None, a bool, a number, a string, a numeric
array, a CSR matrix, another part, or a tuple or string-keyed dict of these; sequences come back from a file as tuples.
Each part checks its own fields in ``__post_init__``, so a file that disagrees with itself never reaches compiled code.
"""

from dataclasses import fields
from typing import Any, ClassVar

import numpy as np

from labelcost.errors import InputError

KINDS: dict[str, type["Part"]] = {}


class Part:
    """Subclass as ``class Text(Part, kind="features.text")``. A class given no kind cannot be stored."""

    kind: ClassVar[str | None] = None

    def __init_subclass__(cls, kind: str | None = None) -> None:
        super().__init_subclass__()
        cls.kind = kind
        if kind is not None:
            KINDS[kind] = cls

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the fields, and nothing that was cached."""
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    def current(self) -> "Part":
        """What it opens as. A kind that is no longer written gives its successor."""
        return self

    def require(self, condition: object, problem: str) -> None:
        if not condition:
            raise InputError(f"{self.kind}: {problem}")

    def require_array(self, field: str, dtype: Any, *shape: int | None, below: int | None = None) -> None:
        """Check a field's type and shape (None is any length). With `below`, its values index that many things."""
        array = getattr(self, field)
        self.require(isinstance(array, np.ndarray) and array.dtype == dtype, f"{field} is not {np.dtype(dtype)}")
        fits = array.ndim == len(shape) and all(n in (None, got) for n, got in zip(shape, array.shape, strict=True))
        self.require(fits, f"{field} has shape {array.shape}, not {shape}")
        if array.dtype.kind == "f":
            self.require(np.isfinite(array).all(), f"{field} holds NaN or infinity")
        if below is not None and array.size:
            self.require(array.min() >= 0 and array.max() < below, f"{field} points outside 0..{below - 1}")
