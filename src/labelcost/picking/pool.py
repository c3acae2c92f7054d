"""The rows of a table that may be picked. However large the table is, only a few thousand of them are kept."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from labelcost.columns.label_layout import LabelLayout
from labelcost.columns.picked import PICKED, SUGGESTED, has_labels, random_rows
from labelcost.core.arrays import Array, Matrix
from labelcost.core.errors import InputError, suggestion, warn
from labelcost.core.keywords import keyword
from labelcost.costs import CostLike
from labelcost.features.batches import Batch
from labelcost.features.fingerprints import row_hashes
from labelcost.features.reading import ColumnUses, labelled_rows, read_table
from labelcost.features.request import Request
from labelcost.io.label_spec import LabelSpec, label_columns, likely_tag_column
from labelcost.io.names import NameIndex, column_key
from labelcost.io.table import Chunk, Column, concatenate_chunks
from labelcost.labels.labels import Labels
from labelcost.labels.sets import as_sparse, vstack
from labelcost.picking.stakes import stakes
from labelcost.pipeline.pipeline import Pipeline
from labelcost.pipeline.prediction import predict_batch

TAGS = "tags"


@dataclass(frozen=True, eq=False)
class Pool:
    """The `batch` has all of these rows' columns as they are `written`. The `label_columns` may be among them.

    `hashes` are those of the rows' content. A model gives the labels that are `suggested`, and any `stakes`.
    """

    batch: Batch
    label_columns: tuple[str, ...]
    hashes: Array
    suggested: Matrix = None
    stakes: Matrix = None

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        first = parts[0]
        written = first.batch.written
        chunks = [Chunk([each.cells for each in part.batch.written.values()], part.batch.row_numbers) for part in parts]
        whole = concatenate_chunks(chunks)
        columns = zip(written.items(), whole.cells, strict=True)
        joined = {name: replace(column, cells=cells, places=whole.places) for (name, column), cells in columns}
        return cls(
            replace(Batch.concatenate([part.batch for part in parts]), written=joined),
            first.label_columns,
            np.concatenate([part.hashes for part in parts]),
            vstack([part.suggested for part in parts]),
            None if first.stakes is None else vstack([part.stakes for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.hashes)

    def take(self, rows: Array) -> Self:
        suggested, stakes = (None if each is None else each[rows] for each in (self.suggested, self.stakes))
        return replace(self, batch=self.batch.take(rows), hashes=self.hashes[rows], suggested=suggested, stakes=stakes)

    @property
    def is_labelled(self) -> Array:
        written = self.batch.written
        return has_labels([written[name] for name in self.label_columns if name in written], len(self))

    @property
    def worth(self) -> Array:
        """What is at stake in each row. It is never quite 0, so that any row can be drawn."""
        return np.ones(len(self)) if self.stakes is None else np.ravel(self.stakes.sum(axis=1)) + 1e-100


def predicted_rows(
    pipeline: Pipeline, request: Request, labels: LabelSpec, cost: CostLike | None, n_jobs: int | None
) -> Iterator[Pool]:
    """Every row with the model's view of it, one batch at a time."""
    predictor = pipeline.predictor
    if not predictor.has_probabilities:
        warn("This method has no probabilities, so the rows are chosen only to be unlike each other.")
    decider = predictor.decider(cost)
    for batch in pipeline.batches(replace(request, whole_rows=True).for_cost(decider.settings), n_jobs):
        prediction = predict_batch(predictor, decider, batch, n_jobs, probabilities=True, costs=False)
        at_stake = None
        if predictor.has_probabilities:
            at_stake = stakes(prediction.probabilities, decider.with_prices(batch.prices).cost)
        columns = _label_columns(batch.written, labels, batch.schema.labels, batch.table.name)
        yield Pool(batch, columns, row_hashes(batch.values), as_sparse(prediction.labels), at_stake)


def plain_rows(request: Request, labels: LabelSpec) -> Pool:
    """Every row, with its columns' roles inferred as for training, and as yet without features."""
    rows = read_table(request.source, None, request.options, ColumnUses(), [])
    batch = rows.batch
    columns = _label_columns(rows.columns, labels, batch.table.layout, batch.table.name)
    values = {name: cells for name, cells in batch.values.items() if name not in columns}
    roles = {name: "labels" if name in columns else role for name, role in batch.table.roles.items()}
    # Features are fitted under a layout. A label that is only a number gives an encoder no name to work on.
    layout = LabelLayout(("0",), TAGS)
    no_labels = Labels.of(layout.names, np.zeros((len(batch), 1), np.int8))
    batch = replace(batch, values=values, labels=no_labels, written=rows.columns).with_table(roles=roles, layout=layout)
    labelled_rows(batch)  # It refuses a table with no column to go by.
    return Pool(batch, columns, row_hashes(values))


def _label_columns(
    columns: dict[str, Column], spec: LabelSpec, layout: LabelLayout | None, table_name: str
) -> tuple[str, ...]:
    """The table's own columns of labels, or else the name for a new column of tags."""
    names = list(columns)
    if random_rows(columns.values()) is None:
        for name in (name for name in names if column_key(name) in (SUGGESTED, PICKED)):
            raise InputError(f'{table_name} has a column "{name}", and pick adds one of that name. Rename it.')
    if spec is not None:
        try:
            return tuple(names[column] for column in label_columns(spec, names, table_name))
        except InputError:
            is_new_name = isinstance(spec, str) and not any(mark in spec for mark in (",", "*", ".."))
            if not is_new_name or suggestion(str(spec), names).endswith("?"):
                raise
            return (str(spec),)
    if layout is None:
        return (likely_tag_column(names) or TAGS,)
    index = NameIndex(names)
    found = tuple(names[column] for name in layout.columns if (column := index.get(name)) is not None)
    if found or layout.tag_column:
        return found or (layout.columns[0],)
    if index.get(TAGS) is not None:
        raise InputError(
            f'{table_name}: the column "{TAGS}" exists already, and does not hold the model\'s labels. '
            f"Name a new column with {keyword('labels')}."
        )
    return (TAGS,)
