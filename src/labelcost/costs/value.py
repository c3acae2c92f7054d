"""Parts that are equal when their fields are."""

from dataclasses import fields
from typing import Any

import numpy as np

from labelcost.parts import Part


class Value(Part):
    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            _same(mine, getattr(other, name)) for name, mine in self.__getstate__().items()
        )

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        defaults = {field.name: field.default for field in fields(self)}  # type: ignore[arg-type]
        given = (f"{name}={value!r}" for name, value in self.__getstate__().items() if not _same(value, defaults[name]))
        return f"{type(self).__name__}({', '.join(given)})"

    def _set(self, field: str, value: object) -> None:
        """Put a field in its normal form, while the frozen value is being made."""
        object.__setattr__(self, field, value)


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return bool(np.array_equal(a, b))
    return bool(a == b)
