"""A request for new rows: opening their table, and finding a schema's columns in it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from labelcost.columns.notation import Notation
from labelcost.core.errors import InputError, listing, suggestion
from labelcost.core.keywords import keyword
from labelcost.costs import Cost
from labelcost.costs.price_columns import PriceColumns
from labelcost.features.long_tables import examples_to_answer, examples_to_evaluate
from labelcost.features.named_features import named_table
from labelcost.features.schema import Schema
from labelcost.io.label_spec import LabelSpec
from labelcost.io.matrix_column import MATRIX_COLUMN
from labelcost.io.names import NameIndex
from labelcost.io.options import ReadOptions
from labelcost.io.pipe import Pipe
from labelcost.io.sources import TableLike, open_table, source_format
from labelcost.io.table import Table

T = TypeVar("T")
DEFAULT_OPTIONS = ReadOptions()


@dataclass(frozen=True)
class Request:
    """Which rows to read, and how.

    `with_labels` reads the true labels too, and `labels` says where they are if that is not where they were in
    training. With `inline_images`, an image's cell holds its bytes in base64, and no file is opened.
    Any `price_columns` are read too, and give each batch its prices. With `whole_rows`, a batch has every column as it
    is `written`, and not only the features.
    """

    source: TableLike
    options: ReadOptions = DEFAULT_OPTIONS
    with_labels: bool = False
    labels: LabelSpec = None
    inline_images: bool = False
    price_columns: PriceColumns | None = None
    whole_rows: bool = False

    def for_cost(self, cost: Cost) -> "Request":
        """The request for the same rows with the prices that this cost needs."""
        price_columns = PriceColumns.of(cost)
        return self if price_columns == self.price_columns else replace(self, price_columns=price_columns)


def open_request(schema: Schema, request: Request, *more_columns: str) -> tuple[Table, LabelSpec]:
    """The table, with the rows of one example made into one, and where its labels are."""
    is_matrix = MATRIX_COLUMN in schema.inputs
    if is_matrix or (schema.header and request.options.header):
        table = _open_by_names(schema, request, more_columns)
    else:
        table = _open_by_position(schema, request)
    find_features(schema, table)
    if request.with_labels:
        return examples_to_evaluate(schema, table, request.labels, request.options)
    is_stream = isinstance(request.source, Pipe | list | tuple)
    return examples_to_answer(schema, table, request.options, is_stream), None


def _open_by_names(schema: Schema, request: Request, more_columns: Iterable[str]) -> Table:
    labels = request.labels
    labels_as_in_training = request.with_labels and labels is None
    label_columns = schema.labels.columns if labels_as_in_training else ()
    if schema.labels.tag_column is None and source_format(request.source) == "csv":
        label_columns = ()  # A row that has these labels as tags would be taken for the header.
    expected = [*schema.inputs, *schema.ids, *label_columns, *more_columns]
    if request.price_columns:
        expected += request.price_columns.names
    if schema.weight and request.with_labels:
        expected.append(schema.weight)
    if MATRIX_COLUMN in schema.inputs:
        if isinstance(request.source, list | tuple):
            return named_table(request.source, schema, expected)
        if labels_as_in_training and schema.labels.tag_column is None:
            labels = schema.labels.names
    # A row of empty cells is owed an answer, but it has no labels to be measured on.
    return open_table(
        request.source,
        request.options,
        expected,
        only_those=labels is None and not request.whole_rows,
        labels=labels,
        keep_empty_rows=not request.with_labels,
        with_labels=request.with_labels,
    )


def _open_by_position(schema: Schema, request: Request) -> Table:
    features = list(schema.inputs)
    options = replace(request.options, header=False)
    table = open_table(request.source, options, keep_empty_rows=not request.with_labels)
    has_keys = source_format(request.source) in ("dicts", "jsonl")
    if has_keys and None not in map(NameIndex(table.names).get, features):
        return table

    # With no names to go by, only a table of the training table's shape, with or without its labels, is safe.
    shapes = [list(schema.columns)]
    if not request.with_labels:
        without_labels = [name for name in schema.columns if name not in schema.labels.columns]
        shapes += [without_labels, features]
    for names in shapes:
        if len(names) == len(table.names):
            table.names = names
            return table
    raise InputError(
        f"{table.name} has {len(table.names)} columns and is read with no header, so it must have the "
        f"{len(schema.columns)} columns of the training table, in the same "
        f"order{'' if request.with_labels else ', with or without the labels'}."
    )


def find_features(schema: Schema, table: Table) -> dict[str, int]:
    """The position in the table of each column that the model needs."""
    index = NameIndex(table.names)
    found = {name: column for name in schema.inputs if (column := index.get(name)) is not None}
    missing = [name for name in schema.inputs if name not in found]
    if not missing:
        return found
    if MATRIX_COLUMN in missing:
        raise InputError(f"the model was trained on an ARFF, LIBSVM or XMC file, and {table.name} lacks its features.")
    hint = suggestion(missing[0], [name[:40] for name in table.names if name not in schema.columns])
    if not hint.endswith("?"):
        hint = f" Its columns are {listing(name[:40] for name in table.names)}."
    if not found:
        hint += f" If it has no header, add {keyword('header', False)}."
    raise InputError(f"{table.name} has no column {listing(missing)}, which the model was trained on.{hint}")


def find_ids(schema: Schema, table: Table, inline_images: bool) -> dict[str, int]:
    """The positions of those id columns that the table has. The bytes of an image are no id, as its path is."""
    index = NameIndex(table.names)
    names = [name for name in schema.ids if not (inline_images and name in schema.inputs)]
    return {name: column for name in names if (column := index.get(name)) is not None}


def notation_of(schema: Schema, table: Table, options: ReadOptions) -> Notation:
    """What training learnt of each column goes under the name that the column has in this table."""
    index = NameIndex(table.names)

    def name_here(name: str) -> str:
        column = index.get(name)
        return name if column is None else table.names[column]

    def renamed(facts: Mapping[str, T] | None) -> dict[str, T]:
        return {name_here(name): fact for name, fact in (facts or {}).items()}

    missing = renamed(schema.missing)
    return Notation(options, table.separator, schema.decimal, schema.date_order, missing, renamed(schema.zones))
