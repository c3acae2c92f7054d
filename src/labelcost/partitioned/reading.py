"""Reading every part as the sample was read, and putting the labels of all parts under one list of names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from distributed import Future

from labelcost.columns.indicators import BLANK_IS_NO, BLANK_IS_UNKNOWN
from labelcost.columns.label_layout import LabelLayout
from labelcost.columns.long_format import LongFormat
from labelcost.columns.tag_column import commonest_spelling, tag_key
from labelcost.core.arrays import Array, Matrix
from labelcost.core.errors import InputError
from labelcost.core.progress import meter
from labelcost.features.batches import Batch
from labelcost.features.embedding import Embedder
from labelcost.features.reading import TableRows, labelled_rows, with_groups, with_label_files
from labelcost.features.schema import Values
from labelcost.features.table_info import TableInfo
from labelcost.io.label_spec import check_label_count
from labelcost.io.label_tables import GivenNames, read_parents
from labelcost.labels.labels import Labels
from labelcost.labels.names import natural_key
from labelcost.labels.sets import as_sparse, sets_at
from labelcost.parallel.task_graph import TaskGraph
from labelcost.partitioned.refusals import needs_one_machine
from labelcost.partitioned.sampling import OpenFolder, Reading, WrittenPart, read_sample, value_hashes

_MOST_NOTES = 10
_LEAST_LABELLED_SHARE = 0.05  # The scales of numbers and the levels of categories come from these rows of the sample.


class PartReport(NamedTuple):
    """Of some parts: how many rows are labelled, how many have each spelling of a label, and their first notes."""

    n_labelled: int
    spellings: Counter[str]
    notes: list[str]
    n_notes: int

    def merged(self, other: "PartReport") -> "PartReport":
        spellings = self.spellings.copy()
        spellings.update(other.spellings)
        notes = [*self.notes, *other.notes][:_MOST_NOTES]
        return PartReport(self.n_labelled + other.n_labelled, spellings, notes, self.n_notes + other.n_notes)


class PartRows(NamedTuple):
    """A part's labelled rows. `true` marks their labels among the part's own `names`.

    `groups` (n, g) has the `value_hashes` of each column that keeps rows together.
    """

    values: Values
    names: tuple[str, ...]
    true: Matrix
    weights: Array
    groups: Array
    notes: list[str]


@dataclass(frozen=True)
class ReadFolder:
    """The `PartRows` of the `parts` that have rows, and how many rows each had as written.

    The `sample` has the labels of the whole table, and its table says how many labelled rows that has.
    """

    sample: Batch
    parts: list[Future]
    sizes: list[int]


def read_folder(cluster: TaskGraph, folder: OpenFolder, given_names: GivenNames) -> ReadFolder:
    parents = read_parents(folder.reading.options.hierarchy)
    sample = _settled_sample(*read_sample(cluster, folder))
    table = sample.table
    layout = table.require_layout()

    # The sample has shown that each row is an example of its own, so no part may gather rows.
    kept_apart = replace(layout.long_format or LongFormat(), kept_apart=tuple(table.roles))
    earlier = cluster.store(replace(table, layout=replace(layout, long_format=kept_apart), zones=table.zones or {}))
    filled = [part for part, size in zip(folder.parts, folder.sizes, strict=True) if size]
    parts = [cluster.submit(_read_part, part, folder.reading, earlier) for part in filled]
    reports = [cluster.submit(_report, part) for part in parts]
    with meter("Reading the parts", True, len(parts)) as advance:
        cluster.wait(reports, advance)
    report = cluster.result(cluster.reduce(PartReport.merged, reports))

    layout = replace(layout, names=_all_names(layout, report.spellings, table.name))
    true = under_names(sample.labels.true, sample.labels.names, layout)
    labels = replace(Labels.from_sets(layout.names, true), labelled=sample.labels.labelled)
    sample = with_label_files(
        replace(sample, labels=labels).with_table(layout=layout), parents, not parents, given_names
    )
    notes = [*sample.table.notes, *_notes(report, folder.n_rows, len(sample))]
    sample = labelled_rows(sample).with_table(notes=notes, n_rows=report.n_labelled)
    return ReadFolder(sample, parts, [size for size in folder.sizes if size])


def under_names(true: Matrix, names: Sequence[str], layout: LabelLayout) -> Matrix:
    """Label sets whose columns have these `names`, with the columns of the layout."""
    key = tag_key(layout.keep_case)
    places = {key(name): place for place, name in enumerate(layout.names)}
    columns = np.array([places[key(name)] for name in names], np.intp)
    renumbering = sets_at(np.arange(len(names)), columns, (len(names), len(layout.names)))
    return as_sparse(true @ renumbering.astype(np.int32))


def _settled_sample(rows: TableRows, n_written: int) -> Batch:
    layout = rows.batch.table.require_layout()
    _refuse_what_needs_all_rows(rows, n_written)
    batch = rows.with_blank_rows_settled(with_groups(rows.batch, rows.columns, rows.group))
    if batch.table.require_layout().blank_blocks == "unknown":
        raise InputError(
            f'{batch.table.name}: long blocks of rows have nothing in "{layout.columns[0]}", as if only a part of the '
            f"table was labelled. If nobody has labelled the blank rows, give {BLANK_IS_UNKNOWN}. If they have no "
            f"labels, give {BLANK_IS_NO}."
        )
    if (n_labelled := len(labelled_rows(batch))) < _LEAST_LABELLED_SHARE * len(batch):
        problem = f"{batch.table.name}: only {n_labelled:,} of {len(batch):,} sampled rows have a known label"
        raise needs_one_machine(problem, "Leave out the other rows")
    return Embedder(None, None, False).embedded(batch)  # With no encoder, a column of images is only an id.


def _refuse_what_needs_all_rows(rows: TableRows, n_written: int) -> None:
    batch = rows.batch
    name = batch.table.name
    if len(batch) != n_written:
        advice = "Write one row for each example, with all its tags in one cell"
        raise needs_one_machine(f"{name} has several rows for one example, and they may lie in different parts", advice)
    if batch.labels.unknown.nnz:
        raise needs_one_machine(f"{name} has rows in which only some labels are known", "Leave out those rows")
    if batch.is_fair is not None:
        raise needs_one_machine(f"{name} has rows from pick, which are not a fair sample")


def _read_part(part: WrittenPart, reading: Reading, earlier: TableInfo) -> PartRows:
    table = part.table()
    rows = reading.read(table, earlier)
    _refuse_what_needs_all_rows(rows, len(part.places))
    kept = np.flatnonzero(rows.batch.labels.labelled)
    groups = np.zeros((len(kept), len(earlier.group_columns)), np.uint32)
    for column, name in enumerate(earlier.group_columns):
        groups[:, column] = value_hashes(rows.columns[name].texts)[kept]
    batch = rows.batch.take(kept)
    weights = np.ones(len(batch)) if batch.weights is None else batch.weights
    notes = [f"{table.name}: {note}" for note in batch.table.notes if note not in earlier.notes]
    return PartRows(batch.values, tuple(batch.labels.names), batch.labels.true, weights, groups, notes)


def _report(part: PartRows) -> PartReport:
    counts = np.bincount(part.true.indices, minlength=len(part.names)).tolist()
    spellings = Counter(dict(zip(part.names, counts, strict=True)))
    return PartReport(len(part.weights), spellings, part.notes[:_MOST_NOTES], len(part.notes))


def _all_names(layout: LabelLayout, counts: Counter[str], table_name: str) -> tuple[str, ...]:
    """The sample's names and any others, spelt and ordered as one reading of all the rows would have them."""
    key = tag_key(layout.keep_case)
    spellings: dict[str, dict[str, int]] = {key(name): {name: 0} for name in layout.names}
    for name, count in counts.items():
        spellings.setdefault(key(name), {})[name] = count
    check_label_count(len(spellings), table_name)
    names = list(map(commonest_spelling, spellings.values()))
    has_own_order = layout.tag_column is None or layout.numbered
    return tuple(names if has_own_order else sorted(names, key=natural_key))


def _notes(report: PartReport, n_rows: int, n_sampled: int) -> list[str]:
    notes = [f"The columns' roles, and any notes above, come from a sample of {n_sampled:,} rows.", *report.notes]
    if n_more := report.n_notes - len(report.notes):
        notes.append(f"The parts have {n_more:,} more notes. To see those of one part, run labelcost inspect on it.")
    if n_unlabelled := n_rows - report.n_labelled:
        notes.append(f"{n_unlabelled:,} of {n_rows:,} rows have no known label and are left out.")
    return notes
