"""Choosing and fitting the featuriser of each column."""

from collections.abc import Sequence
from typing import Any

from labelcost.features.encoders import Category, Date, Embedding, Featuriser, Number
from labelcost.features.text import MOST_FEATURES, Text

_FITTED: dict[str, Any] = {"number": Number, "date": Date, "category": Category, "embedding": Embedding}


def fit_encoders(names: Sequence[str], roles: Sequence[str], values: Sequence[Any]) -> tuple[Featuriser, ...]:
    most = MOST_FEATURES // max(1, roles.count("text"))
    return tuple(
        Text.fit(name, each, most) if role == "text" else _FITTED[role].fit(name, each)
        for name, role, each in zip(names, roles, values, strict=True)
    )
