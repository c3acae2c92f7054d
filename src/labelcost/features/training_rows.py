"""The rows of a training table as examples: their labels, and the role of every other column."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from labelcost.columns.continuation_rows import find_continuation_rows
from labelcost.columns.header_signs import has_numbers_as_names, header_looks_like_a_row
from labelcost.columns.ids import is_id_name
from labelcost.columns.label_inference import infer_labels, labels_like, refuse_texts_among_tags
from labelcost.columns.label_layout import LabelLayout, given_meanings
from labelcost.columns.levels import with_shared_names_as_paths
from labelcost.columns.long_detection import (
    NamedVerdict,
    WrittenRows,
    detect_examples,
    gather_by,
    keys_kept_apart,
    split_off_verdict,
)
from labelcost.columns.long_format import Examples, LongFormat, key_codes
from labelcost.columns.misreading import Choice, refusal
from labelcost.columns.missing_values import find_placeholders, mask_missing
from labelcost.columns.numbers import canonical_spelling
from labelcost.columns.picked import ADDED_COLUMNS, PICKED, picked_meanings, random_rows
from labelcost.columns.roles import infer_role
from labelcost.columns.skipped_tasks import without_skipped_tasks
from labelcost.core.errors import InputError, listing
from labelcost.core.keywords import keyword
from labelcost.features.batches import no_labels
from labelcost.io.cells import as_list
from labelcost.io.files import unescape_formula
from labelcost.io.label_spec import LabelSpec, label_columns
from labelcost.io.names import NameIndex, column_key
from labelcost.io.options import ReadOptions
from labelcost.io.table import Chunk, Column, Table
from labelcost.io.xlsx_formulas import refuse_uncalculated_labels
from labelcost.labels.labels import Labels

_OFTEN = 0.1  # As a share of all rows.


@dataclass(frozen=True)
class TrainingRows:
    """Labels that the source declares have no `roles`. `missing` has the cells that mean no value."""

    chunk: Chunk
    columns: dict[str, Column]
    layout: LabelLayout | None
    labels: Labels
    roles: dict[str, str]
    missing: dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class TrainingReader:
    """`chosen` are the roles that a person gave, and `given_names` their names for numbered tags.

    With `doubts_header`, a header that looks like a row of data is refused. Earlier tables, or a model, may have
    settled the `earlier_roles` of some columns, and the `earlier_layout` of the labels.
    """

    table: Table
    spec: LabelSpec
    options: ReadOptions
    chosen: dict[str, str]
    group_name: str | None
    given_names: list[str]
    doubts_header: bool
    earlier_roles: dict[str, str] = field(default_factory=dict)
    earlier_layout: LabelLayout | None = None

    def read(self) -> TrainingRows:
        chunk = self.table.whole()
        columns = self.table.columns(chunk)
        if random_rows(columns.values()) is None:
            return self._read(chunk, columns)
        # A table from `pick` has one row for each example, and columns of its own that say nothing about new rows.
        if self.table.separator:
            chunk = replace(chunk, cells=[list(map(unescape_formula, as_list(cells))) for cells in chunk.cells])
            columns = self.table.columns(chunk)
        added = {name: "ignore" for name in columns if column_key(name) in ADDED_COLUMNS}
        options = replace(self.options, label_values=picked_meanings(self.options.label_values or {}))
        label_names = _label_columns(self.spec, self.table, options)
        added |= dict.fromkeys(self._remark_columns(list(columns), label_names), "ignore")
        layout = self.earlier_layout and replace(self.earlier_layout, blank_cells="no", long_format=None)
        reader = replace(self, options=options, chosen=self.chosen | added, earlier_layout=layout)
        rows = reader._read_as_written(chunk, columns, [columns[name] for name in label_names], options)
        if rows.layout:  # The model keeps only what a person has said of the cells, since that holds for every table.
            rows = replace(rows, layout=replace(rows.layout, values=given_meanings(self.options) or None))
        return reader._with_empty_columns_noted(rows, {})

    def _remark_columns(self, names: list[str], label_names: list[str]) -> list[str]:
        """The columns that were added after the last one that `pick` wrote. Remarks on the tags give the tags away."""
        after = names[list(map(column_key, names)).index(PICKED) + 1 :]
        settled = {*label_names, *self.chosen, *self.earlier_roles, self.group_name}
        remarks = [name for name in after if name not in settled and column_key(name) not in ADDED_COLUMNS]
        if remarks:
            self.table.notes.append(
                f"These columns were added after pick wrote the table, and are ignored: {listing(remarks)}. "
                f"If new rows will have one too, give its role, as in {keyword('roles', {remarks[0]: 'text'})}."
            )
        return remarks

    def _read(self, chunk: Chunk, columns: dict[str, Column]) -> TrainingRows:
        table = self.table
        label_names = list(table.labels) or _label_columns(self.spec, table, self.options)
        known = self._known_format()
        if label_names and not table.labels:
            found = find_continuation_rows(list(columns.values()), label_names, known.kept_apart)
            if found is not None:
                continues, note = found
                table.notes.append(note)
                chunk = chunk.take(np.flatnonzero(~continues))
                columns = table.columns(chunk)
                known = replace(known, has_continuation_rows=True)

        written = [columns[name] for name in label_names]
        named = None if table.labels else split_off_verdict(written, given_meanings(self.options))
        if named and (judged := self._read_judged_tags(chunk, columns, named, known)):
            return judged
        rows = self._read_as_written(chunk, columns, written, self.options)
        if self.doubts_header:
            self._check_header(rows)
        if rows.layout and rows.layout.more_columns:
            refuse_texts_among_tags(written, self.options)
        examples = self._find_examples(rows, known)
        return self._gathered(rows, examples) if examples else self._apart(rows, known)

    def _known_format(self) -> LongFormat:
        earlier = (self.earlier_layout and self.earlier_layout.long_format) or LongFormat()
        has_verdict = earlier.verdict in self.table.names and earlier.verdict not in self.chosen
        kept_apart = [*keys_kept_apart(self.chosen), *(name for name in earlier.kept_apart if name in self.table.names)]
        return LongFormat(
            verdict=earlier.verdict if has_verdict else None,
            verdict_values=earlier.verdict_values if has_verdict else None,
            unused=tuple(name for name in earlier.unused if name in self.table.names and name not in self.chosen),
            from_first_row=tuple(name for name in earlier.from_first_row if name in self.table.names),
            kept_apart=tuple(dict.fromkeys(kept_apart)),
        )

    def _read_judged_tags(
        self, chunk: Chunk, columns: dict[str, Column], named: NamedVerdict, known: LongFormat
    ) -> TrainingRows | None:
        """None unless the table is long. Otherwise the second column may as well be a label of its own."""
        verdict_values = named.verdict_values or {}
        given = (self.options.label_values or {}).items()
        for_tags = {value: meaning for value, meaning in given if canonical_spelling(str(value)) not in verdict_values}
        rows = self._read_as_written(chunk, columns, [named.tag_column], replace(self.options, label_values=for_tags))
        known = replace(known, verdict=named.verdict.name, verdict_values=named.verdict_values)
        examples = self._find_examples(rows, known)
        assert examples is not None
        n_later_rows = len(examples.codes) - examples.codes.max() - 1
        if self.options.long is None and n_later_rows < _OFTEN * len(examples.codes):
            return None
        return self._gathered(rows, examples)

    def _read_as_written(
        self, chunk: Chunk, columns: dict[str, Column], written: Sequence[Column], options: ReadOptions
    ) -> TrainingRows:
        table = self.table
        layout = None
        labels = no_labels(len(chunk.places))
        if written:
            refuse_uncalculated_labels(written)
            written = with_shared_names_as_paths(written, table.notes)
            if self.earlier_layout:
                layout, labels = labels_like(self.earlier_layout, written, options, table.notes, bool(table.labels))
            else:
                layout, labels = infer_labels(written, options, self.given_names, table.notes, bool(table.labels))
            others = [column for name, column in columns.items() if name not in layout.columns]
            labels = without_skipped_tasks(others, labels)
        return TrainingRows(chunk, columns, layout, labels, *self._roles(columns, layout, {}))

    def _find_examples(self, rows: TrainingRows, known: LongFormat) -> Examples | None:
        layout = rows.layout
        key = None if self.options.long is None else rows.columns[column_name(self.table, self.options.long, "long")]
        if layout is None or self.table.labels:
            return None if key is None else Examples(key.name, key_codes(key), known)
        others = [column for name, column in rows.columns.items() if name not in layout.columns]
        has_tag_column = layout.tag_column is not None and not layout.more_columns
        tag_column = rows.columns[layout.columns[0]] if has_tag_column else None
        written = WrittenRows(others, rows.roles, self.chosen, rows.labels, tag_column, known)
        return detect_examples(written) if key is None else gather_by(key, written)

    def _gathered(self, rows: TrainingRows, examples: Examples) -> TrainingRows:
        layout = rows.layout
        label_names = layout.columns if layout else ()
        chunk = examples.pivot(self.table, rows.chunk, label_names, given_meanings(self.options))
        assert chunk.written
        columns = self.table.columns(chunk)
        form = examples.form
        fixed = dict.fromkeys(filter(None, (form.verdict, form.annotator, *form.unused)), "ignore")
        if examples.key:  # A text or a number by which the rows were found to belong together is still learnt from.
            is_id = self.options.long is not None or is_id_name(examples.key)
            fixed[examples.key] = "id" if is_id else rows.roles[examples.key]
        layout = layout and replace(layout, long=examples.key, long_format=form)
        labels = chunk.written.merge(rows.labels)
        return self._with_empty_columns_noted(
            TrainingRows(chunk, columns, layout, labels, *self._roles(columns, layout, fixed)), fixed
        )

    def _apart(self, rows: TrainingRows, known: LongFormat) -> TrainingRows:
        """The model keeps what a person has said of the columns, so that `evaluate` does not ask again."""
        ignored = (*known.unused, *(name for name, role in self.chosen.items() if role == "ignore"))
        if rows.layout and (ignored or known.kept_apart or known.has_continuation_rows):
            rows = replace(rows, layout=replace(rows.layout, long_format=replace(known, unused=ignored)))
        return self._with_empty_columns_noted(rows, {})

    def _with_empty_columns_noted(self, rows: TrainingRows, fixed: Mapping[str, str]) -> TrainingRows:
        ignored = [name for name, role in rows.roles.items() if role == "ignore"]
        if empty := [name for name in ignored if name not in {**self.chosen, **self.earlier_roles, **fixed}]:
            self.table.notes.append(f"Columns with no values are ignored: {listing(empty)}.")
        return rows

    def _roles(
        self, columns: dict[str, Column], layout: LabelLayout | None, found: Mapping[str, str]
    ) -> tuple[dict[str, str], dict[str, tuple[str, ...]]]:
        """The roles, some of which have been `found` already, and the cells that mean no value."""
        table = self.table
        label_names = layout.columns if layout else ()
        ids = [name for name in (self.group_name, layout.long if layout else None) if name]
        if both := [name for name in label_names if name in self.chosen or name in ids]:
            raise InputError(
                f"{table.name}: {listing(both)} holds labels, so it cannot have a {keyword('roles')} "
                f"or be the {keyword('group')}."
            )
        named_ids = dict.fromkeys(filter(None, (*table.id_columns, self.group_name)), "id")
        fixed = {**self.earlier_roles, **found, **named_ids, **self.chosen} | dict.fromkeys(label_names, "labels")
        if table.starts_unnamed and _is_saved_index(columns[table.names[0]]):
            fixed.setdefault(table.names[0], "id")

        roles = {}
        missing = {"": tuple(self.options.missing)} if self.options.missing else {}
        for name, column in columns.items():
            if name in table.labels:
                continue
            roles[name], words = _role_and_placeholders(column, fixed.get(name), self.options)
            if words:
                missing[name] = words
        return roles, missing

    def _check_header(self, rows: TrainingRows) -> None:
        table = self.table
        no_header = keyword("header", False)
        if rows.layout is None:
            if has_numbers_as_names(rows.roles):
                table.notes.append(f"The header looks like a row of data. If it is one, add {no_header}.")
            return
        are_labels_named = not re.fullmatch(r"[-+]?\d+", str(self.spec))
        if header_looks_like_a_row(rows.columns, rows.roles, rows.layout, are_labels_named):
            # With no header, 2 names the second column. With one, it has taken in a first column of texts too.
            without_texts = [name for name in rows.layout.columns if infer_role(rows.columns[name]) != "text"]
            numbers = [str(table.names.index(name) + 1) for name in without_texts or rows.layout.columns]
            span = numbers[0] if len(numbers) == 1 else f"{numbers[0]}..{numbers[-1]}"
            is_span = int(numbers[-1]) - int(numbers[0]) == len(numbers) - 1
            choices = [
                Choice("it is one", f"{no_header} {keyword('labels', span if is_span else numbers)}"),
                Choice("it is the header", keyword("skip_rows", table.header_place - 1)),
            ]
            shown = listing((name[:40] for name in table.names), 4)
            raise refusal(table.name, f"the header looks like a row of data: {shown}", choices)


def column_name(table: Table, name: str, option: str) -> str:
    """The table's own spelling of the column that an option names."""
    return table.names[NameIndex(table.names).find(str(name), table.name, f"for {keyword(option)}")]


def _label_columns(spec: LabelSpec, table: Table, options: ReadOptions) -> list[str]:
    if spec is None:
        return []
    if not options.header and isinstance(spec, int) and spec > 0:
        spec = str(spec)  # Where columns are named by number, 2 is a name.
    try:
        return [table.names[index] for index in label_columns(spec, table.names, table.name)]
    except InputError as error:
        if table.separator and len(table.names) == 1:
            raise InputError(
                f'{table.name}: only one column was found, "{table.names[0][:60]}", but training needs a column of '
                f"labels and a column of features. If the cells were not split, give {keyword('separator')}."
            ) from None
        if options.header and str(spec).isdecimal():
            raise InputError(f"{error} If the file has no header, add {keyword('header', False)}.") from None
        raise


def _role_and_placeholders(column: Column, role: str | None, options: ReadOptions) -> tuple[str, tuple[str, ...]]:
    """Words such as "TBD" mean no value only in a column that holds numbers once they are taken out."""
    if role is not None and role != "number":
        return role, ()
    column = mask_missing(column, options.missing or ())
    words = find_placeholders(column)
    role = role or infer_role(mask_missing(column, words))
    if role == "number":
        return role, tuple(words)
    return infer_role(column) if words else role, ()


def _is_saved_index(first: Column) -> bool:
    """pandas and R write row names as a first column with no name of its own. Numbers there may repeat."""
    cells = first.texts
    if all(map(str.isdecimal, cells)):
        return True
    return len(set(cells)) == len(cells) and not any(" " in cell for cell in cells)
