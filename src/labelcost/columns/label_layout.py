"""Where a table keeps its labels, and what they are called."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from labelcost.columns.checks import require_names
from labelcost.columns.label_cells import (
    FlagReader,
    learn_tags,
    looks_like_flags,
    read_label_names,
    read_tags,
    tag_key,
)
from labelcost.columns.labels import Labels
from labelcost.errors import InputError, listing
from labelcost.io.cells import as_list, is_nan
from labelcost.io.label_spec import LabelSpec, check_label_count, label_columns
from labelcost.io.names import NameIndex
from labelcost.io.options import ReadOptions
from labelcost.io.table import Chunk, Column, Table
from labelcost.parts import Part


@dataclass(frozen=True, eq=False)
class LabelLayout(Part, kind="features.labels"):
    """The labels' `names`, in order. With no `tag_column`, each label is a column of its own name.

    Tags are split at `separators` and, unless `keep_case`, matched in any letter case. If `numbered`, the tag "3" is
    the fourth name.
    """

    names: tuple[str, ...]
    tag_column: str | None = None
    separators: tuple[str, ...] = ()
    keep_case: bool = False
    numbered: bool = False

    def __post_init__(self) -> None:
        require_names(self, "names", "separators")
        self.require(self.names and all(self.separators), "no label, or an empty separator")
        self.require(isinstance(self.tag_column, str | None), "tag_column is not a name")

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names if self.tag_column is None else (self.tag_column,)

    def reader(self, table: Table, spec: LabelSpec, options: ReadOptions) -> Callable[[Chunk], Labels]:
        """Reads these labels from another table, which may keep them elsewhere (`spec`), or in the other layout."""
        index = NameIndex(table.names)
        if table.labels:
            spec = table.labels
        if spec is None:
            found = [index.find(name, table.name, "for the true labels (--labels)") for name in self.columns]
        else:
            found = label_columns(spec, table.names, table.name)
        names = [table.names[i] for i in found]
        if len(found) == 1 and (self.tag_column is not None or len(self.names) > 1):
            return lambda chunk: self.tags(table.column(chunk, found[0]), options)
        own = [found[NameIndex(names).find(name, table.name, "among --labels")] for name in self.names]
        others, flags = [i for i in found if i not in own], FlagReader(bool(table.labels))

        def read(chunk: Chunk) -> Labels:
            Y = flags.read([table.column(chunk, i) for i in own + others])
            extra = {table.names[i]: (Y[:, k] == 1).astype(Y.dtype) for k, i in enumerate(others, len(own))}
            return Labels(self.names, Y[:, : len(own)], {name: rows for name, rows in extra.items() if rows.any()})

        return read

    def tags(self, column: Column, options: ReadOptions) -> Labels:
        key = tag_key(self.keep_case)
        index = {key(name): k for k, name in enumerate(self.names)}
        if self.numbered:
            index |= {str(k): k for k in range(len(self.names))}
        separators = [options.tag_separator] if options.tag_separator else self.separators
        return read_tags(column, index, self.names, separators, self.keep_case)


def learn_labels(
    columns: Sequence[Column], options: ReadOptions, notes: list[str], declared: bool
) -> tuple[LabelLayout, Labels]:
    """Labels that the source itself has `declared` hold no blanks: a gap in them is unknown."""
    column, numbered = columns[0], bool(options.label_names or columns[0].levels)
    if len(columns) > 1 or (not numbered and not options.tag_separator and looks_like_flags(column)):
        check_label_count(len(columns), column.source.rpartition(",")[0], len(column.places))
        if options.label_names is not None:
            raise InputError("--label-names names numbered tags, but these labels are columns, which have names.")
        Y = FlagReader(declared).read(columns)
        if not declared and Y.min() == 0 and any(is_nan(cell) for column in columns for cell in as_list(column.cells)):
            notes.append("The label columns hold only yeses and NaN, so NaN is read as a blank, which means no.")
        layout = LabelLayout(tuple(column.name for column in columns))
        return layout, Labels(layout.names, Y)
    names, separators = list(column.levels), [","]
    if not column.levels:
        names, separators, tag_notes = learn_tags(column, options.tag_separator, options.keep_case)
        notes += tag_notes
    if numbered:
        names = names if options.label_names is None else read_label_names(options.label_names)
        check_label_count(len(names), column.source.rpartition(",")[0], len(column.places))
    layout = LabelLayout(tuple(names), column.name, tuple(separators), options.keep_case, numbered)
    labels = layout.tags(column, options)
    if labels.unseen:
        raise InputError(
            f"{column.where(int(next(iter(labels.unseen.values())).argmax()))}: --label-names has no name for "
            f"{listing(labels.unseen)}. Its {len(names)} names are for the tags 0 to {len(names) - 1}."
        )
    if not numbered and labels.true.sum() < 1.2 * len(names) and len(names) >= 20:
        notes.append(f'Nearly every tag in "{column.name}" occurs only once. Check --labels and --tag-separator.')
    return layout, labels
