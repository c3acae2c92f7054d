"""Labelled rows of any source, read once, from which a schema can be fitted on any of them."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from labelcost.arrays import Array, Matrix
from labelcost.columns.label_layout import LabelLayout
from labelcost.columns.labels import Labels
from labelcost.columns.values import take
from labelcost.errors import InputError, listing
from labelcost.features.bundles import Attributes, Numbered
from labelcost.features.encoders import Category, Date, Embedding, Encoder, Number
from labelcost.features.schema import Schema, Values
from labelcost.features.text import MOST_FEATURES, Text

_ENCODERS: dict[str, Any] = {"number": Number, "date": Date, "category": Category, "embedding": Embedding}


@dataclass(frozen=True, eq=False)
class Examples:
    """`roles` are of all columns, in order, and `values` of those to learn from. Equal `groups` belong together."""

    name: str
    roles: dict[str, str]
    values: Values
    layout: LabelLayout | None
    labels: Labels
    weights: Array | None = None
    groups: Array | None = None
    notes: list[str] = field(default_factory=list)
    header: bool = True
    decimal: str | None = None
    date_order: str | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def Y(self) -> Array:
        return self.labels.true

    @property
    def label_names(self) -> list[str]:
        return list(self.labels.names)

    def take(self, rows: Array) -> Self:
        return replace(
            self,
            values={name: take(each, rows) for name, each in self.values.items()},
            labels=self.labels.take(rows),
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
        )

    def completely_labelled(self) -> Self:
        """The rows whose labels are all known, with a note if there are others."""
        rows = np.flatnonzero(self.labels.complete)
        if not len(rows):
            raise InputError(
                f"{self.name}: all {len(self):,} rows have an unknown label, so there is nothing to learn from."
            )
        note = f"{len(self) - len(rows):,} of {len(self):,} rows have an unknown label and are left out."
        return self if len(rows) == len(self) else replace(self.take(rows), notes=[*self.notes, note])

    def encoder(self, name: str) -> Encoder:
        role, values = self.roles[name], self.values[name]
        if role == "text":
            return Text.fit(name, values, MOST_FEATURES // list(self.roles.values()).count("text"))
        if role == "bundle":
            return (Numbered if values.attributes is None else Attributes).fit(name, values)
        return _ENCODERS[role].fit(name, values)

    def encoded(self) -> "Encoded":
        """The features of these rows, under a schema that has seen no others."""
        assert self.layout is not None
        encoders = tuple(map(self.encoder, self.values))
        ids = tuple(name for name, role in self.roles.items() if role == "id")
        schema = Schema(tuple(self.roles), encoders, ids, self.layout, self.header, self.decimal, self.date_order)
        if not schema.n_features:
            raise InputError(f"{self.name}: the columns {listing(self.values)} hold nothing to learn from.")
        return Encoded(self, schema, schema.encode(self.values))


@dataclass(frozen=True, eq=False)
class Encoded:
    examples: Examples
    schema: Schema
    X: Matrix
