"""Where a table keeps its labels, what they are called, and how they are written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from labelcost.columns.blank_rows import IN_BLOCKS, blank_blocks, blocks_note, doubtful_rows, is_cut_short
from labelcost.columns.indicators import IndicatorReader, detect_multi_hot, split_multi_hot
from labelcost.columns.long_format import LongFormat
from labelcost.columns.misreading import DASHES
from labelcost.columns.numbers import canonical_spelling
from labelcost.columns.picked import NO_LABEL, picked_meanings, random_rows
from labelcost.columns.skipped_tasks import may_show_skipped_tasks, without_skipped_tasks
from labelcost.columns.tag_cells import CellRules, TagCells, read_cells
from labelcost.columns.tag_column import NOT_LABELLED, read_tags, tag_key
from labelcost.columns.tag_slots import PADDING
from labelcost.columns.tag_syntax import QUOTINGS, TagKey, TagSyntax, split_known_tags
from labelcost.core.keywords import keyword
from labelcost.core.parts import Part, require_names
from labelcost.io.label_spec import LabelSpec, label_columns
from labelcost.io.names import NameIndex
from labelcost.io.options import LABEL_MEANINGS, TAG_FORMATS, ReadOptions
from labelcost.io.table import Chunk, Column, Table, concatenate_chunks
from labelcost.labels.hierarchy import Hierarchy
from labelcost.labels.labels import Labels
from labelcost.labels.sets import row_sums


@dataclass(frozen=True, eq=False)
class LabelLayout(Part, kind="features.labels"):
    """What training found out about the labels, so that they can be read from other tables too."""

    names: tuple[str, ...]
    tag_column: str | None = None  # With none, each label is an indicator column of its own name.
    separators: tuple[str, ...] = ()  # Those between the tags of a cell.
    keep_case: bool = False  # Whether tags that differ in letter case are different labels.
    numbered: bool = False  # Whether the tag "3" stands for the fourth name.
    more_columns: tuple[str, ...] = ()  # Further columns of tags.
    multi_hot: bool = False  # Whether a cell of the tag column is a list of one indicator a label.
    values: dict[str, str] | None = None  # The cells that mean yes, no or unknown, with "" for a blank.
    long: str | None = None  # The id column of a table in long format, whose rows with one id are one row.
    hierarchy: Hierarchy | None = None  # It adds the ancestors to a row's labels.
    n_implied: int = 0  # How many of the last names have no indicator, and come only from the hierarchy.
    # What a blank in an indicator column, and a long block of blank rows, meant in training. These settle a new table
    # whose own evidence is not clear.
    blank_cells: str | None = None
    blank_blocks: str | None = None
    long_format: LongFormat | None = None  # What the columns beside the labels say.
    # The grammars of training's lists. With None, a number in a list goes by its value, and a left-out key is a no.
    grammars: tuple[str, ...] | None = None
    quoting: str | None = None  # How a name in text keeps a separator within it.
    tag_format: str | None = None  # Which reading was taken where the cells had several.

    def __post_init__(self) -> None:
        require_names(self, "names", "separators", "more_columns")
        self.require(self.names and all(self.separators), "no label, or an empty separator")
        self.require(all(isinstance(n, str | None) for n in (self.tag_column, self.long)), "a column is not a name")
        self.require(isinstance(self.values, dict | None), "values is not a table")
        self.require(all(each in LABEL_MEANINGS for each in (self.values or {}).values()), "a value has no meaning")
        blanks = (self.blank_cells, self.blank_blocks)
        self.require(all(each in (None, *LABEL_MEANINGS) for each in blanks), "a blank has no meaning")
        self.require(self.hierarchy is None or self.hierarchy.n_labels == len(self.names), "a stray hierarchy")
        self.require(isinstance(self.long_format, LongFormat | None), "long_format is of another kind")
        if self.grammars is not None:
            require_names(self, "grammars")
        self.require(self.quoting is None or (self.quoting in tuple(QUOTINGS) and self.separators), "a stray quoting")
        self.require(self.tag_format in (None, *TAG_FORMATS), "an unknown format of tags")
        max_implied = len(self.names) - 1 if self.hierarchy else 0
        self.require(0 <= self.n_implied <= max_implied, "labels that nothing implies")

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the label columns."""
        return self.written_names if self.tag_column is None else (self.tag_column, *self.more_columns)

    @property
    def written_names(self) -> tuple[str, ...]:
        return self.names[: len(self.names) - self.n_implied]

    def reader(
        self, table: Table, spec: LabelSpec, options: ReadOptions, reopen: Callable[[], Table]
    ) -> Callable[[Chunk], Labels]:
        """A function that reads these labels from the chunks of another table.

        That table may keep them in other columns, which `spec` names, and as tags where training had indicators or the
        other way round. What a blank means shows only in the whole table, so the label columns are first read from the
        table that `reopen` gives, unless the source declares its labels.
        """
        if self.hierarchy:
            as_written = replace(self, names=self.written_names, hierarchy=None, n_implied=0)
            read_written = as_written.reader(table, spec, options, reopen)
            return lambda chunk: self._with_ancestors(read_written(chunk))
        found = self._find_columns(table, table.labels or spec)
        layout = replace(
            self,
            values=(self.values or {}) | given_meanings(options),
            separators=(options.tag_separator,) if options.tag_separator else self.separators,
            tag_format=options.tag_format or self.tag_format,
        )
        reader = _LabelReader(layout, table, found)
        if table.labels:
            return reader.read
        chunks = [_with_only(chunk, reader.needed_columns) for chunk in reopen().chunks]
        if not chunks:
            return reader.read
        whole = concatenate_chunks(chunks)
        columns = [table.column(whole, column) for column in found]
        if random_rows(table.columns(whole).values()) is not None:
            reader = _LabelReader(replace(layout, values=picked_meanings(layout.values or {})), table, found)
        labels = self._with_blocks_settled(reader.read(whole), columns, table.notes)
        places = whole.places
        return lambda chunk: labels.take(np.searchsorted(places, chunk.places))

    def read_tags(self, columns: Sequence[Column]) -> Labels:
        """The labels in some columns of tags. They are read as training's were, or else in any way that is known."""
        key = tag_key(self.keep_case)
        found = read_cells(columns, self.cell_rules(columns, key))
        return self.labels_in(found, key, self.splitter(columns[0], key))

    def read_later_tags(self, columns: Sequence[Column]) -> Labels:
        """As `read_tags`, for a new table. People write a dash there for no tags, as `pick` has taught them."""
        column = columns[0]
        meanings = self.values or {}
        is_known = self._knows(column, tag_key(self.keep_case))
        dashes = sorted(dash for dash in DASHES & column.counts.keys() if dash not in meanings and not is_known(dash))
        if len(columns) > 1 or not dashes:
            return self.read_tags(columns)
        labels = replace(self, values=meanings | dict.fromkeys(dashes, "no")).read_tags(columns)
        # In a table from `pick`, the plain dash has its meaning already, and so have the blanks.
        if labels.blank_rows.any() and NO_LABEL not in meanings:
            raise doubtful_rows(columns, labels.blank_rows, f'while other rows have "{dashes[0]}" for no tags')
        return labels

    def cell_rules(self, columns: Sequence[Column], key: TagKey) -> CellRules:
        is_known = self._knows(columns[0], key)
        split = self.splitter(columns[0], key)
        has_slots = len(columns) > 1 or bool(self.more_columns)
        texts = {text for column in columns for text in column.texts} if has_slots else ()
        return CellRules(
            key,
            self.values or {},
            self.tag_format,
            padding=frozenset(text for text in texts if text.casefold() in PADDING and not is_known(text)),
            is_known=is_known,
            numbers_go_by_value=self.numbered or self.grammars is None,
            grammars=self.grammars or (),
            is_known_text=lambda text: all(map(is_known, split(text))),
            left_out=self._left_out_meaning,
        )

    def splitter(self, column: Column, key: TagKey) -> Callable[[str], Sequence[str]]:
        """A function that splits a cell of text into tags, and keeps the labels' names whole."""
        syntax = TagSyntax(self.separators, self.quoting)
        return partial(split_known_tags, syntax=syntax, is_known=self._knows(column, key))

    def labels_in(self, found: TagCells, key: TagKey, split: Callable[[str], Sequence[str]]) -> Labels:
        first = found.columns[0]
        labels = read_tags(found, self._tag_numbers(first.levels, key), self.names, key, split)
        if "" not in (self.values or {}):
            is_blank = np.array([cell == "" for cell in found.cells], bool)
            labels = replace(labels, blank=is_blank & labels.labelled)
        if len(found.columns) == 1:
            return labels
        rows = np.tile(np.arange(len(first.places)), len(found.columns))
        merged = labels.merge_rows(rows)
        # The blank columns beside a `?` do not make the row's labels known.
        has_unknown_cell = np.bincount(rows, ~labels.labelled) > 0
        has_tags = row_sums(merged.true) + (row_sums(merged.unseen_sets) if merged.unseen else 0) > 0
        return merged if found.left_out else merged.with_unknown_rows(has_unknown_cell & ~has_tags)

    @property
    def _left_out_meaning(self) -> str | None:
        if self.tag_column is None:
            return None
        return "no" if self.grammars is None else self.blank_cells

    def _knows(self, column: Column, key: TagKey) -> Callable[[str], bool]:
        numbers = self._tag_numbers(column.levels, key)
        return lambda tag: key(tag) in numbers

    @cached_property
    def _numbers_by_key(self) -> dict[str, int]:
        keys = map(tag_key(self.keep_case), self.names)
        return {key: label for label, key in enumerate(keys)}

    @cached_property
    def _numbers_by_key_or_number(self) -> dict[str, int]:
        if not self.numbered:
            return self._numbers_by_key
        return self._numbers_by_key | {str(label): label for label in range(len(self.names))}

    def _tag_numbers(self, levels: tuple[str, ...], key: TagKey) -> dict[str, int]:
        """The label of each known tag. `levels` are a source's own names for its numbered tags."""
        by_name = self._numbers_by_key
        by_level = {str(number): by_name[key(name)] for number, name in enumerate(levels) if key(name) in by_name}
        numbers = by_name | by_level if by_level else self._numbers_by_key_or_number
        if levels and (by_level or self.numbered):  # This is how Hugging Face marks a row with no known class.
            return numbers | {"-1": NOT_LABELLED}
        return numbers

    def _find_columns(self, table: Table, spec: LabelSpec) -> list[int]:
        if spec is not None:
            return label_columns(spec, table.names, table.name)
        index = NameIndex(table.names)
        # A new export needs only as many columns of tags as its fullest row.
        wanted = [name for name in self.columns if name not in self.more_columns or index.get(name) is not None]
        return [index.find(name, table.name, f"for the true labels ({keyword('labels')})") for name in wanted]

    def _with_blocks_settled(self, labels: Labels, columns: Sequence[Column], notes: list[str]) -> Labels:
        in_blocks = blank_blocks(labels)
        if not in_blocks.any() or self.blank_blocks == "no":
            return labels
        if self.blank_blocks is None and not is_cut_short(labels, in_blocks):
            raise doubtful_rows(columns, in_blocks, IN_BLOCKS)
        notes.append(blocks_note(in_blocks))
        return labels.with_unknown_rows(in_blocks)

    def _with_ancestors(self, labels: Labels) -> Labels:
        """An ancestor that had no column in training is no unseen tag, if a later table writes it out."""
        assert self.hierarchy is not None
        key = tag_key(self.keep_case)
        numbers = self._numbers_by_key
        written = {tag: numbers[key(tag)] for tag in labels.unseen if key(tag) in numbers}
        return labels.closed(self.names, self.hierarchy, written)


def given_meanings(options: ReadOptions) -> dict[str, str]:
    """What the options say that some label cells mean, by `canonical_spelling`, with "" for a blank."""
    given = dict.fromkeys(options.missing or (), "unknown") | dict(options.label_values or {})
    meanings = {}
    for value, meaning in given.items():
        cell = "" if str(value).lower() == "blank" else canonical_spelling(str(value))
        meanings[cell] = meaning
    return meanings


class _LabelReader:
    """Reads a layout's labels from the columns that were `found` in a new table."""

    def __init__(self, layout: LabelLayout, table: Table, found: list[int]) -> None:
        self._layout = layout
        self._table = table
        beside = (column for column, name in enumerate(table.names) if may_show_skipped_tasks(name))
        self._beside = [column for column in beside if column not in found]
        self.needed_columns = {*found, *self._beside}
        index = NameIndex([table.names[column] for column in found])
        had_tags = layout.tag_column is not None
        is_one_column_for_all = len(found) == 1 and (had_tags or len(layout.names) > 1)
        self._are_tags = is_one_column_for_all or (had_tags and all(index.get(name) is None for name in layout.names))
        self._columns = found
        if not self._are_tags:
            # The model's labels come first, in its order. The others are unseen labels.
            known = [found[index.find(name, table.name, f"among {keyword('labels')}")] for name in layout.names]
            taken = set(known)
            self._columns = known + [column for column in found if column not in taken]
        self._indicators = IndicatorReader(layout.values or {}, table.notes, bool(table.labels) or self._are_tags)

    def read(self, chunk: Chunk) -> Labels:
        if chunk.written:
            return chunk.written.merge(self.read(chunk.written.chunk))
        labels = self._read_columns([self._table.column(chunk, column) for column in self._columns])
        return without_skipped_tasks([self._table.column(chunk, column) for column in self._beside], labels)

    def _read_columns(self, columns: Sequence[Column]) -> Labels:
        if not self._are_tags:
            return self._read_indicators(columns)
        if indicator_columns := self._split_multi_hot(columns[0]):
            labels, _ = self._indicators.read(indicator_columns)
            return replace(labels, names=self._layout.names)
        return self._layout.read_later_tags(columns)

    def _read_indicators(self, columns: Sequence[Column]) -> Labels:
        every, _ = self._indicators.read(columns, self._layout.blank_cells)
        n_known = len(self._layout.names)
        unseen = n_known + np.flatnonzero(every.n_true_by_label[n_known:])
        return replace(
            every.take_labels(np.arange(n_known)),
            names=self._layout.names,
            blank=every.blank,
            unseen=tuple(every.names[label] for label in unseen),
            unseen_sets=every.true[:, unseen],
        )

    def _split_multi_hot(self, column: Column) -> list[Column] | None:
        layout = self._layout
        n_labels = len(layout.names)
        if layout.multi_hot and column.name == layout.tag_column:
            return split_multi_hot(column, n_labels)
        # Two zeros and ones may be numbered tags, but three or more cannot.
        if column.levels or layout.tag_format or not (layout.multi_hot or n_labels > 2):
            return None
        columns = detect_multi_hot(column)
        return columns if columns and len(columns) == n_labels else None


def _with_only(chunk: Chunk, columns: set[int]) -> Chunk:
    """The chunk with its other columns emptied, to save memory."""
    return replace(chunk, cells=[cells if column in columns else [] for column, cells in enumerate(chunk.cells)])
