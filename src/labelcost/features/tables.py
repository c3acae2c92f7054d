"""Several tables read as one, perhaps as an update of a model. Each table is read in the light of those before it."""

import difflib
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from typing import Any

import numpy as np

from labelcost.columns.blank_rows import doubtful_rows
from labelcost.columns.label_layout import LabelLayout
from labelcost.columns.tag_column import tag_key
from labelcost.core.errors import InputError, listing
from labelcost.core.keywords import keyword
from labelcost.costs import RowPrices
from labelcost.features.batches import Batch
from labelcost.features.corrections import with_corrections
from labelcost.features.label_naming import LabelNaming
from labelcost.features.label_union import LabelUnion
from labelcost.features.reading import ColumnUses, TableRows, listed_spec, read_table, with_groups, with_label_files
from labelcost.features.same_columns import every_column_of, with_same_columns
from labelcost.features.table_info import TableInfo
from labelcost.io.cells import Ids
from labelcost.io.label_spec import LabelSpec, label_columns
from labelcost.io.label_tables import LabelPair, declared_parents, read_label_names, read_parents
from labelcost.io.matrix_column import MatrixColumn
from labelcost.io.options import ReadOptions
from labelcost.io.sources import TableLike, source_format
from labelcost.io.table import FRAME, Chunk, Column, concatenate_chunks
from labelcost.labels.renames import distinct_names

_FEWEST_DOUBTFUL_BLANKS = 20  # Fewer may be corrections that take labels away.
_MOST_SPELLINGS_CHECKED = 20
_LEAST_SIMILARITY_OF_A_MISSPELLING = 0.8


@dataclass(frozen=True)
class OldModel:
    """What an update takes over from a model: what is known of its `table`, and the `renames` so far.

    `file_form` are the reading options that its files needed. The `late_labels` were unknown in some of its tables.
    None of its rows had the `unused_labels`.
    """

    table: TableInfo
    renames: Mapping[str, str] = field(default_factory=dict)
    file_form: Mapping[str, Any] = field(default_factory=dict)
    late_labels: Sequence[str] = ()
    unused_labels: Sequence[str] = ()


def as_tables(source: TableLike | Sequence[TableLike]) -> list[Any]:
    """A list of dicts is one table, and any other list is several."""
    is_several = isinstance(source, list | tuple) and source and not any(isinstance(row, Mapping) for row in source)
    if not is_several:
        return [source]
    assert isinstance(source, Sequence)
    is_of_plain_rows = any(isinstance(row, list | tuple) and row and not isinstance(row[0], Mapping) for row in source)
    return [source] if is_of_plain_rows else list(source)


def read_tables(
    sources: Sequence[TableLike],
    spec: LabelSpec,
    options: ReadOptions,
    uses: ColumnUses,
    rename: Mapping[str, str],
    old: OldModel | None = None,
) -> tuple[Batch, list[str]]:
    """Every row that no later row corrects, with the labels under their new names, and the names before that."""
    spec = listed_spec(spec)
    given_names = read_label_names(options.label_names)
    given_parents = read_parents(options.hierarchy)
    old_table = old.table if old else None
    old_layout = old_table.layout if old_table else None
    parts = _read_each(sources, spec, options, uses, rename, old, given_names.numbered)
    batches = with_same_columns(parts, options, old_table, labels_are_named=spec is not None)
    if isinstance(spec, list) or (isinstance(spec, str) and "," in spec and not spec.lower().endswith(".xml")):
        # One table may lack a label's column, but a name that all lack is a mistake.
        label_columns(spec, every_column_of(parts, []), batches[0].table.name)

    parents = given_parents or declared_parents(sources[0], spec, options.encoding) or _parents_in(old_layout)
    naming = LabelNaming.of(batches, old_layout, given_names.numbered, old.renames if old else {}, rename, parents)
    batch = _joined(batches, naming, naming.today(old.late_labels) if old else [], parts[0].group)
    batch = with_label_files(batch, naming.parents(parents), not given_parents, naming.titles(given_names, old_table))
    notes = _notes_on_update(batch, naming.new, naming.today(old.unused_labels)) if old else []
    return batch.with_notes(*notes), naming.before


# Reading one table after another.


def _read_each(
    sources: Sequence[TableLike],
    spec: LabelSpec,
    options: ReadOptions,
    uses: ColumnUses,
    rename: Mapping[str, str],
    old: OldModel | None,
    listed: list[str],
) -> list[TableRows]:
    earlier = old.table if old else TableInfo("")
    other_names = [*chain(*rename.items()), *(old.renames if old else ())]
    layout = earlier.layout and replace(earlier.layout, names=earlier.layout.written_names, hierarchy=None, n_implied=0)
    if listed and layout:
        layout = replace(layout, names=tuple(listed), numbered=True)
    parts = []
    for number, source in enumerate(sources, 1):
        earlier = replace(earlier, layout=layout and _also_knowing(layout, other_names))
        if source_format(source) in ("dicts", "pandas", "polars"):
            earlier = replace(earlier, name=f"table {number}" if len(sources) > 1 else FRAME)
        for_this = [*listed, *(name for name in other_names if name not in listed)] if listed else []
        part = _read_in_some_form(source, spec, options, uses, for_this, earlier, old.file_form if old else {})
        batch = part.with_blank_rows_settled(part.batch)
        parts.append(part._replace(batch=batch))
        found = batch.table.require_layout()
        is_blank = batch.labels.blank_rows & batch.labels.labelled
        if is_blank.all() and len(batch) >= _FEWEST_DOUBTFUL_BLANKS:
            raise doubtful_rows([part.columns[found.columns[0]]], is_blank, "so perhaps nobody has labelled this table")
        layout = _also_knowing(layout, found.names) if layout else found
        earlier = replace(
            batch.table,
            roles=batch.table.roles | earlier.roles,
            decimal=earlier.decimal or batch.table.decimal,
            date_order=earlier.date_order or batch.table.date_order,
            missing=_all_missing([earlier, batch.table]),
            zones=parts[0].batch.table.zones or {},
        )
    return parts


def _also_knowing(layout: LabelLayout, names: Sequence[str]) -> LabelLayout:
    if layout.multi_hot:
        return layout
    return replace(layout, names=tuple(distinct_names([*layout.names, *names], tag_key(layout.keep_case))))


def _read_in_some_form(
    source: TableLike,
    spec: LabelSpec,
    options: ReadOptions,
    uses: ColumnUses,
    listed: list[str],
    earlier: TableInfo,
    file_form: Mapping[str, Any],
) -> TableRows:
    """The old model's files may have needed an encoding or a separator that a newer file does not have."""
    form = {name: value for name, value in file_form.items() if getattr(options, name) is None}
    # Text in another encoding is hardly ever valid UTF-8, but UTF-8 is valid in many other encodings.
    forms = [form | {"encoding": "utf-8"}, form] if "encoding" in form else [form]
    for each in filter(None, forms):
        with suppress(InputError):
            return read_table(source, spec, replace(options, **each), uses, listed, earlier)
    return read_table(source, spec, options, uses, listed, earlier)


# Joining them.


def _joined(batches: Sequence[Batch], naming: LabelNaming, late: list[str], group: str | None) -> Batch:
    """The rows of all the batches that no later row corrects, with their groups."""
    names = naming.layout.names
    notes = _notes_by_table(batches)
    labels, is_unused = LabelUnion(batches, names, naming.renames, naming.key, naming.new, late).labels(notes)
    infos = [batch.table for batch in batches]
    table = replace(
        infos[0],
        name=" + ".join(info.name for info in infos),
        roles=naming.roles(infos[0]),
        layout=naming.layout,
        notes=notes,
        decimal=next((info.decimal for info in infos if info.decimal), None),
        date_order=next((info.date_order for info in infos if info.date_order), None),
        missing=_all_missing(infos),
        table_names=tuple(info.name for info in infos),
        renames=naming.renames or None,
        late_labels=tuple(compress(names, is_unused.any(axis=0) | np.isin(names, [*late, *naming.new]))),
    )
    tables = np.repeat(np.arange(len(batches)), list(map(len, batches)))
    is_picked = np.array([each.is_fair is not None for each in batches])
    batch = replace(_stacked(batches), table=table, labels=labels, origins=np.where(is_picked[tables], -1, tables))
    batch = with_corrections(batch, tables, is_unused, group)
    cells = {**batch.values, **{name: ids.values for name, ids in batch.ids.items()}}
    return with_groups(batch, {name: Column(name, each, batch.row_numbers) for name, each in cells.items()}, group)


def _stacked(batches: Sequence[Batch]) -> Batch:
    """The rows of all the batches, as yet with the first one's table and labels."""
    first = batches[0]
    for name, cells in first.values.items():
        for batch in batches[1:]:
            if _form_of(batch.values[name]) != _form_of(cells):
                raise InputError(
                    f'"{name}" does not hold the same features in {batch.table.name} as in {first.table.name}.'
                )
    whole = concatenate_chunks([Chunk(list(each.values.values()), each.row_numbers, each.weights) for each in batches])
    ids = {}
    for name, first_ids in first.ids.items():
        have_one_type = all(batch.ids[name].dtype == first_ids.dtype for batch in batches)
        values = list(chain.from_iterable(batch.ids[name].values for batch in batches))
        ids[name] = Ids(values, first_ids.dtype if have_one_type else None)
    fair_rows = [np.ones(len(each), bool) if each.is_fair is None else each.is_fair for each in batches]
    return replace(
        first,
        values=dict(zip(first.values, whole.cells, strict=True)),
        ids=ids,
        row_numbers=whole.places,
        weights=whole.weights,
        times=None if first.times is None else np.concatenate([np.asarray(each.times) for each in batches]),
        prices=RowPrices.concatenate([each.prices for each in batches]),
        is_fair=None if all(each.is_fair is None for each in batches) else np.concatenate(fair_rows),
    )


def _form_of(values: Any) -> Any:
    if isinstance(values, MatrixColumn):
        return values.matrix.shape[1], [(each.name, each.kind, each.values) for each in values.attributes or ()]
    return values.shape[1:] if isinstance(values, np.ndarray) else None


def _all_missing(tables: Sequence[TableInfo]) -> dict[str, tuple[str, ...]] | None:
    missing: dict[str, tuple[str, ...]] = {}
    for table in tables:
        for name, cells in (table.missing or {}).items():
            missing[name] = tuple(dict.fromkeys([*missing.get(name, ()), *cells]))
    return missing or None


def _notes_by_table(batches: Sequence[Batch]) -> list[str]:
    """A note names its table, unless it holds for all."""
    notes = [
        note if all(note in other.table.notes for other in batches) else f"{batch.table.name}: {note}"
        for batch in batches
        for note in batch.table.notes
    ]
    return list(dict.fromkeys(notes))


def _notes_on_update(batch: Batch, new: Sequence[str], unused_before: Sequence[str]) -> list[str]:
    notes = [f"These labels are new since the old model: {listing(new)}."] if new else []
    labels = batch.labels
    expected = {*new, *unused_before}
    if unused := [name for name in compress(labels.names, labels.n_true_by_label == 0) if name not in expected]:
        notes.append(
            f"No row has the old model's labels {listing(unused)}. They stay labels of the new model. "
            f"If one has a new name, say so with {keyword('rename')}. "
            f"To remove one, list all the other labels in {keyword('label_names')}."
        )
    return notes + _notes_on_misspellings([*new, *unused], labels.names)


def _notes_on_misspellings(doubtful: Sequence[str], names: Sequence[str]) -> list[str]:
    """A misspelt tag is a new label. It stays one, with no rows, after its table has been corrected."""
    left_out = set(doubtful)
    others = {name.casefold(): name for name in names if name not in left_out}
    notes = []
    for name in doubtful[:_MOST_SPELLINGS_CHECKED]:
        close = difflib.get_close_matches(name.casefold(), others, 1, _LEAST_SIMILARITY_OF_A_MISSPELLING)
        # Tags such as "tier-1" and "tier-2" are meant to differ.
        if close and re.findall(r"\d+", name) == re.findall(r"\d+", close[0]):
            meant = others[close[0]]
            notes.append(
                f'"{name}" is a separate label, but it may be a misspelling of "{meant}". '
                f"If it is, give {keyword('rename', {name: meant})}."
            )
    return notes


def _parents_in(layout: LabelLayout | None) -> list[LabelPair]:
    parents = layout.hierarchy.parents_by_name(layout.names) if layout and layout.hierarchy else {}
    return [LabelPair(label, parent, "the old model") for label, own in parents.items() for parent in own]
