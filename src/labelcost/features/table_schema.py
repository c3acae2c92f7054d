"""The schema of a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from labelcost.arrays import Matrix
from labelcost.columns.checks import require_names
from labelcost.columns.label_layout import LabelLayout
from labelcost.columns.notation import Notation
from labelcost.columns.values import previews, read_values
from labelcost.errors import InputError, listing, suggestion, warn
from labelcost.features.encoders import Featuriser, side_by_side
from labelcost.features.schema import Batch, Schema, described
from labelcost.io.cells import texts
from labelcost.io.label_spec import LabelSpec
from labelcost.io.names import NameIndex
from labelcost.io.options import DATE_ORDERS, ReadOptions
from labelcost.io.sources import open_table
from labelcost.io.table import FRAME, Table
from labelcost.parts import Part

_WIDEST_DENSE_CATEGORIES = 2000


@dataclass(frozen=True, eq=False)
class TableSchema(Schema, kind="features.table"):
    """`columns` are all the training table's. Those that are neither features, ids nor labels are ignored."""

    columns: tuple[str, ...]
    encoders: tuple[Featuriser, ...]
    ids: tuple[str, ...]
    labels: LabelLayout
    header: bool
    decimal: str | None
    date_order: str | None

    def __post_init__(self) -> None:
        require_names(self, "columns", "ids")
        require_encoders(self, self.encoders)
        self.require(self.encoders and isinstance(self.labels, LabelLayout), "the features or the labels are missing")
        self.require(self.decimal in (None, ".", ",") and self.date_order in (None, *DATE_ORDERS), "unknown notation")

    @property
    def label_names(self) -> tuple[str, ...]:
        return self.labels.names

    @property
    def n_features(self) -> int:
        return sum(encoder.width for encoder in self.encoders)

    @property
    def id_columns(self) -> tuple[str, ...]:
        return self.ids

    def describe(self) -> list[dict[str, Any]]:
        known = {name: described(name, "id") for name in self.ids}
        known |= {name: described(name, "labels") for name in self.labels.columns}
        known |= {each.name: described(each.name, each.role, each.width) for each in self.encoders}
        return [known.get(name, described(name, "ignore")) for name in self.columns]

    def encode(self, values: Sequence[Any]) -> Matrix:
        has_text = any(each.role == "text" for each in self.encoders)
        levels = sum(each.width for each in self.encoders if each.role == "category")
        blocks = [encoder.encode(each) for encoder, each in zip(self.encoders, values, strict=True)]
        return side_by_side(blocks, has_text or levels > _WIDEST_DENSE_CATEGORIES)

    def batches(
        self, source: Any, options: ReadOptions | None = None, *, labels: LabelSpec = None, with_labels: bool = False
    ) -> Iterator[Batch]:
        options = options or ReadOptions()
        with_labels = with_labels or labels is not None
        table = self._open(source, options, labels, with_labels)
        index = NameIndex(table.names)
        found = self._feature_columns(table, index)
        ids = {name: column for name in self.ids if (column := index.get(name)) is not None}
        read_labels = self.labels.reader(table, labels, options) if with_labels else None
        notation = Notation(options, table.separator, self.decimal, self.date_order)
        roles, sizes = [each.role for each in self.encoders], [each.width for each in self.encoders]
        n_rows = 0
        for chunk in table.chunks:
            columns = [table.column(chunk, column) for column in found]
            X = self.encode(read_values(columns, roles, notation, sizes))
            passed = {name: texts(chunk.cells[column]) for name, column in ids.items()}
            truth = read_labels(chunk) if read_labels else None
            yield Batch.of(X, passed, n_rows, previews(columns, roles, X.shape[0]), truth)
            n_rows += X.shape[0]
        if not n_rows and table.name != FRAME:
            raise InputError(f"{table.name} has no rows, only column names.")
        for note in table.notes:
            warn(f"{table.name}: {note}")

    def _open(self, source: Any, options: ReadOptions, labels: LabelSpec, with_labels: bool) -> Table:
        expected = [each.name for each in self.encoders] + list(self.ids)
        if with_labels and labels is None:
            expected += self.labels.columns
        if self.header and options.header:
            return open_table(source, options, expected, only_those=labels is None)
        table = open_table(source, replace(options, header=False))
        # With no names to go by, only a table of the training table's shape, with or without its labels, is safe.
        unlabelled = [name for name in self.columns if name not in self.labels.columns]
        features = [each.name for each in self.encoders]
        shapes = [list(self.columns)] if with_labels else [list(self.columns), unlabelled, features]
        names = next((shape for shape in shapes if len(shape) == len(table.names)), None)
        if names is None:
            raise InputError(
                f"{table.name} has {len(table.names)} columns and is read with no header, so they must be the "
                f"training table's {len(self.columns)}, in the same order{'' if with_labels else ', labels or not'}."
            )
        table.names = names
        return table

    def _feature_columns(self, table: Table, index: NameIndex) -> list[int]:
        found = {each.name: index.get(each.name) for each in self.encoders}
        if missing := [name for name, column in found.items() if column is None]:
            spare = [name[:40] for name in table.names if name not in self.columns]
            hint = suggestion(missing[0], spare)
            raise InputError(
                f"{table.name} has no column {listing(missing)}, which the model was trained on."
                + (hint if hint.endswith("?") else f" Its columns are {listing(name[:40] for name in table.names)}.")
                + (" If it has no header, add --no-header." if len(missing) == len(found) else "")
            )
        return [column for column in found.values() if column is not None]


def require_encoders(part: Part, encoders: object) -> None:
    part.require(
        isinstance(encoders, tuple) and all(isinstance(e, Featuriser) for e in encoders), "not a column encoder"
    )
