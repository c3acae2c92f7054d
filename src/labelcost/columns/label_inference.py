"""Inferring the layout of a training table's labels from its label columns."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from labelcost.columns.indicators import BLANK_IS_NO, IndicatorReader, detect_multi_hot, looks_like_indicator
from labelcost.columns.label_layout import LabelLayout, given_meanings
from labelcost.columns.tag_cells import CellRules, TagCell, TagCells, read_cells
from labelcost.columns.tag_column import find_vocabulary, split_text, tag_key
from labelcost.columns.tag_slots import Slots, describe_slots
from labelcost.columns.tag_syntax import TagSyntax
from labelcost.core.errors import InputError, listing
from labelcost.core.keywords import keyword
from labelcost.io.label_spec import check_label_count
from labelcost.io.names import NameIndex
from labelcost.io.options import ReadOptions
from labelcost.io.table import Column
from labelcost.labels.frames import are_numbers
from labelcost.labels.labels import Labels

_MANY_TAGS = 20
_MIN_ROWS_PER_TAG = 1.2
_WORDS_OF_A_TEXT = 4


def infer_labels(
    columns: Sequence[Column],
    options: ReadOptions,
    given_names: list[str],
    notes: list[str],
    declared: bool,
    blank_cells: str | None = None,
) -> tuple[LabelLayout, Labels]:
    """The layout and the labels. `given_names` are a person's names for numbered tags.

    Labels that the source has `declared` hold no blanks: a missing cell is unknown. `blank_cells` is what a blank
    indicator means, where the table shows too little.
    """
    first = columns[0]
    meanings = given_meanings(options)
    slots = Slots(hold_tags=False)
    if len(columns) > 1:
        slots = slots if declared else describe_slots(columns, meanings)
        are_indicators = declared or not (slots.hold_tags or options.tag_format)
    elif first.levels or (declared and first.kind == "list"):  # Classes that are named 0 and 1 are no indicators.
        are_indicators = False
    elif not options.tag_format and (indicator_columns := detect_multi_hot(first)):
        return _read_multi_hot(indicator_columns, meanings, given_names, notes)
    else:
        says_tags = options.tag_separator or options.tag_format
        are_indicators = not (given_names or says_tags) and looks_like_indicator(first, meanings)
    if not are_indicators and (given_names or first.levels):
        return _read_named_tags(columns, options, given_names, notes)
    if not are_indicators:
        return _read_tags(columns, slots, options, notes)
    if given_names:
        raise InputError(
            f"{keyword('label_names')} gives names to numbered tags, but these labels are columns, which already have "
            "names. Leave it out."
        )
    labels, blank_meaning = IndicatorReader(meanings, notes, declared).read(columns, blank_cells)
    return LabelLayout(tuple(labels.names), values=meanings or None, blank_cells=blank_meaning), labels


def labels_like(
    earlier: LabelLayout, columns: Sequence[Column], options: ReadOptions, notes: list[str], declared: bool
) -> tuple[LabelLayout, Labels]:
    """As `infer_labels`, for a table that follows others, or a model, with the `earlier` layout.

    Such a table may be too small to show how its tags are written, so the earlier names settle that.
    """
    first = columns[0]
    meanings = given_meanings(options)
    if earlier.multi_hot and len(columns) == 1 and (indicators := detect_multi_hot(first)):
        return _read_multi_hot(indicators, meanings, [] if are_numbers(earlier.names) else list(earlier.names), notes)
    tag_columns = NameIndex(earlier.columns if earlier.tag_column else ())
    is_one_of_tags = len(columns) == 1 and NameIndex(earlier.names).get(first.name) is None
    is_one_of_tags = is_one_of_tags and not looks_like_indicator(first, meanings)
    if not (is_one_of_tags or all(tag_columns.get(column.name) is not None for column in columns)):
        return infer_labels(columns, options, [], notes, declared, earlier.blank_cells)

    layout = replace(
        earlier,
        tag_column=first.name,
        more_columns=tuple(column.name for column in columns[1:]),
        multi_hot=False,
        values=meanings or None,
        separators=(options.tag_separator,) if options.tag_separator else earlier.separators,
        tag_format=options.tag_format or earlier.tag_format,
        keep_case=options.keep_case or earlier.keep_case,
        long=None,
        long_format=None,
    )
    labels = layout.read_later_tags(columns)
    if not labels.unseen:
        return layout, labels
    if earlier.numbered and not first.levels and (numbers := list(filter(str.isdecimal, labels.unseen))):
        raise InputError(
            f"{first.table_name}: the tags {listing(numbers)} have no names. List them in {keyword('label_names')}."
        )
    # New tags may hold a separator, or be written in a way that only the table itself can show.
    with suppress(InputError):
        own_notes: list[str] = []
        own_layout, own_labels = infer_labels(columns, options, [], own_notes, declared)
        key = tag_key(layout.keep_case)
        used = {key(labels.names[label]) for label in np.flatnonzero(labels.n_true_by_label)}
        if own_layout.tag_column and used <= set(map(key, own_labels.names)) and (used or own_layout.separators):
            notes += own_notes
            return own_layout, own_labels
    with_new = labels.with_unseen_tags({tag: number for number, tag in enumerate(labels.unseen)})
    return replace(layout, names=with_new.names), replace(with_new, blank=labels.blank)


def _read_multi_hot(
    columns: list[Column], meanings: dict[str, str], given_names: list[str], notes: list[str]
) -> tuple[LabelLayout, Labels]:
    first = columns[0]
    n_labels = len(columns)
    names = tuple(given_names or map(str, range(n_labels)))
    option = keyword("label_names")
    if len(names) != n_labels:
        raise InputError(f"{first.where(0)} has {n_labels} flags, but {option} has {len(names)} names.")
    check_label_count(n_labels, first.table_name)
    notes.append(f'Each cell of "{first.name}" is read as one flag for each of {n_labels} labels ({option}).')
    layout = LabelLayout(names, first.name, numbered=True, multi_hot=True, values=meanings or None)
    labels, _ = IndicatorReader(meanings, notes, declared=True).read(columns)
    return layout, replace(labels, names=names)


def _read_tags(
    columns: Sequence[Column], slots: Slots, options: ReadOptions, notes: list[str]
) -> tuple[LabelLayout, Labels]:
    """Tags whose names only the cells give."""
    first = columns[0]
    key = tag_key(options.keep_case)
    found = read_cells(columns, CellRules(key, given_meanings(options), options.tag_format, slots.padding))
    if slots.are_packed:
        found = replace(found, has_single_tags=True)
    vocabulary = find_vocabulary(found, key, options)
    names = vocabulary.names
    notes += vocabulary.notes
    layout = _with_reading(_layout(columns, names, options), found, vocabulary.reading.syntax, notes)
    labels = layout.labels_in(found, key, vocabulary.reading.splits.__getitem__)
    if len(names) >= _MANY_TAGS and labels.true.nnz < _MIN_ROWS_PER_TAG * len(names):
        if not (options.tag_separator or options.tag_format):
            _refuse_if_unsplit(layout, first, found.cells)
        notes.append(
            f'Nearly every tag in "{first.name}" occurs in only one row, so the model can learn very little about it.'
        )
    return layout, labels


def _read_named_tags(
    columns: Sequence[Column], options: ReadOptions, given_names: list[str], notes: list[str]
) -> tuple[LabelLayout, Labels]:
    """Tags whose names a person has listed, or the source has declared."""
    first = columns[0]
    names = given_names or list(first.levels)
    check_label_count(len(names), first.table_name)
    differ_only_in_case = len(set(map(tag_key(keep_case=False), names))) < len(names)
    layout = replace(
        _layout(columns, names, options), numbered=True, keep_case=options.keep_case or differ_only_in_case
    )
    key = tag_key(layout.keep_case)
    found = read_cells(columns, layout.cell_rules(columns, key))
    syntax = TagSyntax((",",)) if first.levels else split_text(found, key, options, are_named=True).syntax
    layout = _with_reading(layout, found, syntax, notes)
    labels = layout.labels_in(found, key, layout.splitter(first, key))
    if labels.unseen:
        rows, _ = labels.unseen_sets[:, 0].nonzero()
        advice = f"It lists {listing(names, 3)}. Every tag must be in that list."
        if all(tag.isdecimal() for tag in labels.unseen):
            advice = f"Its {len(names)} names are for the tags 0 to {len(names) - 1}."
        raise InputError(
            f"{first.where(rows[0])}: {keyword('label_names')} has no name for {listing(labels.unseen)}. {advice}"
        )
    return layout, labels


def _layout(columns: Sequence[Column], names: list[str], options: ReadOptions) -> LabelLayout:
    return LabelLayout(
        tuple(names),
        tag_column=columns[0].name,
        keep_case=options.keep_case,
        more_columns=tuple(column.name for column in columns[1:]),
        values=given_meanings(options) or None,
        grammars=(),
        tag_format=options.tag_format,
    )


def _with_reading(layout: LabelLayout, found: TagCells, syntax: TagSyntax, notes: list[str]) -> LabelLayout:
    """The layout with a record of how the cells were read. What may surprise gets a note."""
    if layout.more_columns:
        notes.append(
            f"The columns {listing(layout.columns)} do not hold yes/no values, so their cells are read as tags. "
            f"If the cells do mean yes or no, give {keyword('label_values')}."
        )
    if found.are_votes:
        notes.append(
            "Each annotator has a list of tags. A label applies if most of them gave it, and is unknown if the vote is "
            "tied. A row with no annotation, or with only cancelled ones, is unknown."
        )
    if found.left_out == "unknown" and "" not in (layout.values or {}):
        notes.append(
            'Some cells say "no" for a label, so a label that a cell leaves out is read as unknown. '
            f"If it means no, give {BLANK_IS_NO}."
        )
    return replace(
        layout,
        separators=syntax.separators,
        quoting=syntax.quoting,
        grammars=found.grammars,
        tag_format=layout.tag_format or ("votes" if found.are_votes else None),
        blank_cells=found.left_out,
    )


def refuse_texts_among_tags(columns: Sequence[Column], options: ReadOptions) -> None:
    """Among several columns of tags, one of long cells that never recur was probably named by mistake."""
    if len(columns) < 2 or options.tag_separator or options.tag_format:
        return
    for column in columns:
        counts = {cell: count for cell, count in column.counts.items() if cell}
        if len(counts) < _MANY_TAGS or sum(counts.values()) >= _MIN_ROWS_PER_TAG * len(counts):
            continue
        if sum(len(cell.split()) for cell in counts) >= _WORDS_OF_A_TEXT * len(counts):
            others = [other.name for other in columns if other is not column]
            raise InputError(
                f'{column.table_name}: "{column.name}" holds texts that are almost never repeated, such as '
                f'"{next(iter(counts))[:60]}", so they are unlikely to be tags. Give {keyword("labels", others)} to '
                f"leave it out of the labels, or {keyword('tag_separator', '|')} if its cells are tags."
            )


def _refuse_if_unsplit(layout: LabelLayout, column: Column, cells: list[TagCell]) -> None:
    """Tags that never recur are likelier to be another column's text, or to have a separator that was not found."""
    has_text = any(isinstance(cell, str) and cell for cell in cells)
    if has_text and "|" not in layout.separators:
        raise InputError(
            f'{column.table_name}: nearly every tag in "{column.name}" occurs only once, such as '
            f'"{layout.names[0][:60]}", so none could be learnt. Name the column of tags with {keyword("labels")}. '
            f"If this is the right column, say what joins its tags, such as {keyword('tag_separator', 'space')}, "
            f"or {keyword('tag_separator', '|')} if each cell is one tag."
        )
