"""A column of tags to labels: 0, 1 and UNKNOWN."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from labelcost.columns.labels import UNKNOWN, Labels
from labelcost.columns.numbers import spelling
from labelcost.columns.tag_lists import listed_tags, tags_of
from labelcost.columns.tags import SEPARATORS, find_separators, inseparable, split_tags
from labelcost.errors import InputError, listing
from labelcost.io.cells import ERRORS, LISTS, as_list, cell_text, is_nan
from labelcost.io.label_spec import check_label_count
from labelcost.io.names import fold, tidy
from labelcost.io.table import Column
from labelcost.label_sets import sets_at, widened

# Text that is yet to be split, the items of a list, or None where the tags are unknown.
TagCell: TypeAlias = str | tuple[str, ...] | None

_UNKNOWN_TAGS = frozenset({"?", "nan", "NaN", "<NA>", *map(str.upper, ERRORS)})
_R_VECTORS = ('c("', "character(0)", "integer(0)", *(f"c({digit}" for digit in range(10)))


def tag_key(keep_case: bool) -> Callable[[str], str]:
    return cache(tidy if keep_case else lambda tag: fold(tag).removesuffix(".") or tag)


def tag_cells(column: Column, values: Mapping[str, str]) -> list[TagCell]:
    """`values` are the meanings that a person gave to some cells, by `spelling`."""
    text, own = cache(cell_text), as_list(column.cells)
    if set(map(type, own)) == {list} and set(map(type, chain.from_iterable(own))) == {int}:  # As in LIBSVM: quickly.
        return [tuple(map(text, cell)) for cell in own]

    @cache
    def written(cell: str) -> TagCell:
        if values and (meaning := values.get(spelling(cell))):
            return None if meaning == "unknown" else ()
        if cell in _UNKNOWN_TAGS:
            return None
        return cell if (listed := listed_tags(cell)) is None else tuple(listed)

    def read(cell: Any) -> TagCell:
        try:
            if isinstance(cell, (dict, *LISTS)):
                is_plain = not isinstance(cell, dict) and set(map(type, cell)) <= {str, int}
                return tuple(filter(None, map(text, cell)) if is_plain else tags_of(cell))
            return None if is_nan(cell) and "" not in values else written(cell_text(cell))
        except ValueError as error:
            raise column.fault(cell_text(cell), f'{error}. Write it as a|b or ["a", "b"].') from None

    cells = list(map(read, own))
    # A column of lists has [] to say "no tags", so there a null says something else.
    if "" not in values and any(isinstance(cell, LISTS) or (isinstance(cell, str) and cell[:1] == "[") for cell in own):
        cells = [None if raw is None else cell for raw, cell in zip(own, cells, strict=True)]
    if any(isinstance(cell, str) and cell.startswith(_R_VECTORS) for cell in own):
        cells = [_r_word(cell) if isinstance(cell, str) else cell for cell in cells]
    return cells


def _r_word(cell: str) -> TagCell:
    if run := re.fullmatch(r"([0-9]{1,4}):([0-9]{1,4})", cell):
        return tuple(map(str, range(int(run[1]), int(run[2]) + 1)))
    return () if cell == "NULL" else None if cell == "NA" else cell


def learn_tags(
    column: Column, cells: list[TagCell], separator: str | None, keep_case: bool
) -> tuple[list[str], list[str], list[str]]:
    """The labels that the `cells` of a tag column hold, in order; the separators that it uses; and notes."""
    counts, key, notes = Counter(cells), tag_key(keep_case), []
    whole = {key(tag) for cell in counts if isinstance(cell, tuple) for tag in cell}
    plain = {cell: n for cell, n in counts.items() if isinstance(cell, str) and key(cell) not in whole}
    separators = [separator] if separator else list(find_separators(plain, key))
    if separators == [","]:
        runs = inseparable(plain)
        names_have_capitals = not any(cell[:1].islower() for cell in plain) and any(map(str.isupper, "".join(plain)))
        whole |= {key(run) for run in runs if names_have_capitals and run.rpartition(", ")[2][:1].islower()}
        if split := [run for run in runs if key(run) not in whole]:
            notes.append(
                f"These never come apart: {listing(split, 4)}. If each is one tag, list all tags in --label-names."
            )
    spellings: dict[str, Counter[str]] = {}
    for cell, count in counts.items():
        for tag in split_tags(cell, separators, lambda t: key(t) in whole) if isinstance(cell, str) else cell or ():
            spellings.setdefault(key(tag), Counter())[" ".join(tag.split())] += count
    spellings.pop("?", None)
    place = f'{column.table_name}, column "{column.name}"'
    if not spellings:
        raise InputError(f"{place}: no row has a tag. Name the column of tags with --labels.")
    check_label_count(len(spellings), place)
    names = [max(sorted(each, reverse=True), key=each.__getitem__) for each in spellings.values()]
    if merged := [" = ".join(sorted(each)) for each in spellings.values() if len(each) > 1]:
        notes.append(
            f"Tags that differ only in letter case or a final dot are one label: {listing(merged, 4)} (--keep-case)."
        )
    if not separator and (joined := [name for name in names if re.search(r"[,;]|\w#\w", name)]):
        notes.append(f"Each of these is read as one tag: {listing(joined, 4)} (--tag-separator).")
    if None in counts and any(map(is_nan, as_list(column.cells))):
        notes.append('A NaN among the tags counts as unknown. If it means "no tags", give --label-value blank=no.')
    single = {key(name) for name in names}
    if not separators and any(" " in name and set(key(name).split()) <= single for name in names):
        notes.append("Tags are not split at spaces. If they should be, give --tag-separator space.")
    return sorted(names, key=natural), separators, notes


def read_tags(
    column: Column,
    cells: list[TagCell],
    index: dict[str, int],
    names: tuple[str, ...],
    separators: Sequence[str],
    keep_case: bool,
) -> Labels:
    """`index` gives each known tag's label, or UNKNOWN. Other text is also split at the usual separators."""
    key, every, distinct = tag_key(keep_case), [*separators, *SEPARATORS], dict[TagCell, int]()
    codes = np.array([distinct.setdefault(cell, len(distinct)) for cell in cells], np.intp)

    def tags_in(cell: TagCell) -> Sequence[str]:
        if cell is None:
            return ("?",)
        return split_tags(cell, every, lambda text: key(text) in index) if isinstance(cell, str) else cell

    lists = list(map(tags_in, distinct))
    tags, places, others = list(chain.from_iterable(lists)), {"?": UNKNOWN}, list[str]()
    for tag in dict.fromkeys(tags):
        if key(tag) not in places:
            places[key(tag)] = index.get(key(tag), len(names) + len(others))
            if key(tag) not in index:
                others.append(tag)
    check_label_count(len(others), column.where(0))
    found = np.fromiter(map(places.__getitem__, map(key, tags)), np.intp, len(tags))
    rows = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    labelled = ~np.isin(np.arange(len(lists)), rows[found == UNKNOWN])
    sets = sets_at(rows[labelled[rows]], found[labelled[rows]], (len(lists), len(names) + len(others)))[codes]
    no_gaps, own = widened(sets[:, :0], len(names)), sets[:, : len(names)]
    return Labels(names, own, no_gaps, labelled[codes], tuple(others), sets[:, len(names) :])


def natural(name: str) -> tuple[list[str], str]:
    """Sorts tag 2 before tag 10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name.casefold())], name
