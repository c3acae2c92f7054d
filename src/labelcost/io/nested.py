"""Objects within a row: `{"user": {"plan": 1}}` has the column `user.plan`, unless `user` itself is asked for."""

from collections.abc import Container, Mapping
from typing import Any

_DEEPEST = 8


def flattened(row: Mapping[str, Any], whole: Container[str], prefix: str = "", depth: int = 0) -> dict[str, Any]:
    flat = {}
    for key, value in row.items():
        name = f"{prefix}{key}"
        if isinstance(value, dict) and name not in whole and depth < _DEEPEST:
            flat.update(flattened(value, whole, name + ".", depth + 1))
        else:
            flat[name] = value
    return flat
