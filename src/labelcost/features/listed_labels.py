"""Labels that are listed in `label_names` and that no row has. An encoder or label trees give them by their names."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from labelcost.columns.label_layout import LabelLayout
from labelcost.columns.misreading import Choice, refusal
from labelcost.columns.parents import LEFT_OUT_NOTE, with_parents
from labelcost.columns.tag_column import tag_key
from labelcost.core.errors import InputError, listing
from labelcost.core.keywords import keyword
from labelcost.features.batches import Batch
from labelcost.features.embedding import MOST_LABELS, are_in_words
from labelcost.features.reading import with_label_files
from labelcost.io.label_spec import check_label_count, likely_tag_column
from labelcost.io.label_tables import read_label_names, read_parents
from labelcost.io.options import ReadOptions
from labelcost.io.vocabularies import bare_uri
from labelcost.labels.hierarchy import Hierarchy
from labelcost.labels.labels import UNKNOWN, Labels
from labelcost.labels.names import natural_key
from labelcost.labels.sets import pad_columns

_NAME_AND_SENTENCE = re.compile(r"(.+?)(?::| [-–—=]|,|;) *(?:\S+ ){2,}\S+")


def with_listed_labels(batch: Batch, options: ReadOptions, renamed: Collection[str]) -> Batch:
    """The batch with the further labels that a table of names lists. Those that have been `renamed` are not new.

    A plain list of names has decided the labels already. A hierarchy says itself which of its labels are in use.
    """
    layout = batch.table.require_layout()
    if layout.tag_column is None or layout.multi_hot or layout.hierarchy:
        return batch
    given = read_label_names(options.label_names)
    key = tag_key(layout.keep_case)
    known = set(map(key, [*layout.names, *renamed]))
    added = list({key(label): label for label in given.titles if key(label) not in known}.values())
    names = (*layout.names, *added)
    titles = [*batch.table.label_titles, *(given.titles[label] or label for label in added)]
    if not added or given.by_language or len(names) > MOST_LABELS or not are_in_words(titles):
        return batch
    return _with_more_labels(batch, replace(layout, names=names)).with_table(titles=titles)


def with_named_labels(batch: Batch, options: ReadOptions) -> Batch:
    """The batch with every further label to which a table or a vocabulary gives a name, and with their ancestors."""
    layout = batch.table.require_layout()
    if layout.tag_column is None or layout.multi_hot or batch.table.titles is None:
        return batch
    given = read_label_names(options.label_names)
    key = tag_key(layout.keep_case)
    renames = batch.table.renames or {}
    known = {key(bare_uri(name)) for name in (*layout.names, *renames)}
    by_language = given.by_language or {"": given.titles}
    named = (label for label in given.titles if any(titles.get(label) for titles in by_language.values()))
    added = sorted({key(label): label for label in named if key(label) not in known}.values(), key=natural_key)
    if not added:
        return batch
    if bare_uri(layout.names[0]) != layout.names[0]:  # They are written as the table writes its own.
        added = [f"<{label}>" for label in added]
    check_label_count(len(layout.names) + len(added), keyword("label_names"))

    wider = replace(layout, names=(*layout.names, *added), hierarchy=None)
    left_out = []
    if layout.hierarchy:
        # The table's own labels keep their links, whose names may have been changed since the file was written.
        pairs = [pair for pair in read_parents(options.hierarchy) if not {pair.label, pair.other} & renames.keys()]
        links = [layout.hierarchy.links]
        if pairs:
            new_notes: list[str] = []
            wider = with_parents(wider, pairs, given.titles, False, new_notes)
            left_out = [each for each in new_notes if each.startswith(LEFT_OUT_NOTE)]
            links += [wider.hierarchy.links] if wider.hierarchy else []
        wider = replace(wider, hierarchy=Hierarchy(len(wider.names), np.unique(np.vstack(links), axis=0)))
    new = wider.names[len(layout.names) :]
    texts = [cells for name, cells in batch.values.items() if batch.table.roles[name] == "text"]
    titles = [*batch.table.titles, *(given.titles_of(new, [], texts) or new)]
    note = f"These labels have a name and no row, so the model gives them by their names alone: {listing(added, 4)}."
    notes = [*(each for each in batch.table.notes if not each.startswith(LEFT_OUT_NOTE)), note, *left_out]
    return _with_more_labels(batch, wider).with_table(titles=titles, n_listed_labels=len(new), notes=notes)


def _with_more_labels(batch: Batch, layout: LabelLayout) -> Batch:
    """The `layout` has further labels at its end, which are false in every row."""
    names = layout.names
    true, unknown = (pad_columns(cells, len(names)) for cells in (batch.labels.true, batch.labels.unknown))
    batch = replace(batch, labels=replace(batch.labels, names=names, true=true, unknown=unknown))
    return batch.with_table(layout=layout)


def as_unlabelled(batch: Batch, options: ReadOptions) -> Batch:
    """The text columns of a table in which no row has a label, with the listed labels as unknown in every row."""
    table = batch.table
    notes = [note for note in table.notes if note != table.label_advice]
    tag_column = table.layout.tag_column if table.layout else likely_tag_column(table.roles)
    if table.layout is None and table.roles.get(tag_column or "", "ignore") != "ignore":
        notes.append(f'The column "{tag_column}" is not used. To learn from it, add {keyword("labels", tag_column)}.')
    values = {name: cells for name, cells in batch.values.items() if table.roles[name] == "text" and name != tag_column}
    if not values:
        raise InputError(
            f"{table.name}: a model from the labels' names needs a column of text, and there is none. "
            f"If such a column was given another role, add {keyword('roles', {'COLUMN': 'text'})}."
        )
    unused = dict.fromkeys((name for name in batch.values if name not in values), "ignore")
    roles = {name: unused.get(name, role) for name, role in table.roles.items()}
    if tag_column in roles:
        roles[tag_column] = "labels"

    given = read_label_names(options.label_names)
    _refuse_descriptions_in_names(given.numbered)
    names = tuple(given.numbered or given.titles)
    if len(names) > MOST_LABELS:
        raise InputError(
            f"{keyword('label_names')} lists {len(names):,} labels, and a model from names alone takes at most "
            f"{MOST_LABELS:,}. List fewer, or label some rows first."
        )
    keep_case = options.keep_case or len(set(map(tag_key(keep_case=False), names))) < len(names)
    layout = LabelLayout(names, tag_column or "tags", keep_case=keep_case, numbered=bool(given.numbered), grammars=())
    labels = Labels.of(names, np.full((len(batch), len(names)), UNKNOWN, np.int8))
    batch = replace(batch, values=values, labels=labels).with_table(roles=roles, layout=layout, notes=notes)
    batch = with_label_files(batch, read_parents(options.hierarchy), False, given)
    if not are_in_words(batch.table.label_titles):
        raise InputError(
            f"the labels {listing(names, 4)} are not words, so a text cannot be compared with them. "
            f"Give {keyword('label_names')} a table with the columns label and description."
        )
    return batch


def _refuse_descriptions_in_names(lines: list[str]) -> None:
    """With no labelled row to show what the tags are, each whole line would become one."""
    matches = [match for match in map(_NAME_AND_SENTENCE.fullmatch, lines) if match]
    if 2 * len({match[1] for match in matches}) > len(lines):
        choices = [
            Choice("it is", "a table with the header label,description, or a tab between the two on each line"),
            Choice("the whole line is the label", "a table with the header label,name and no names"),
        ]
        raise refusal(keyword("label_names"), f'"{matches[0][0][:80]}" looks like a label and its description', choices)
