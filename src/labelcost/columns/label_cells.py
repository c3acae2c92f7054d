"""Label cells to 0, 1 and UNKNOWN: a column of tags, or one column a label."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from labelcost.arrays import Array
from labelcost.columns.labels import UNKNOWN, Labels
from labelcost.columns.tags import SEPARATORS, find_separators, listed_tags, split_tags
from labelcost.errors import InputError, listing
from labelcost.io.cells import LISTS, MISSING, as_list, cell_text, floats, is_nan
from labelcost.io.files import PathLike
from labelcost.io.label_spec import NO, YES, check_label_count
from labelcost.io.names import fold, tidy
from labelcost.io.streams import read_label_file
from labelcost.io.table import Column

_UNKNOWN_TAGS = ("?", "nan", "NaN", "#N/A")
_BLANK = 2
_MEANINGS = dict.fromkeys(MISSING, UNKNOWN) | dict.fromkeys(YES, 1) | dict.fromkeys(NO, 0)
_MEANINGS |= dict.fromkeys(("", "-", "–", "—"), _BLANK)


def tag_key(keep_case: bool) -> Callable[[str], str]:
    return cache(tidy if keep_case else lambda tag: fold(tag).removesuffix(".") or tag)


def looks_like_flags(column: Column) -> bool:
    if column.kind in ("list", "date", "bundle"):
        return False
    values = {
        cell_text(cell).casefold() for cell in set(column.texts if column.kind == "text" else as_list(column.cells))
    }
    words = {value for value in values if not value[:1].isdigit()}
    # `x` beside `y` is two tags, not two ways to say yes.
    return values <= _MEANINGS.keys() and bool(values & (YES | NO)) and len(words & YES) < 2 and len(words & NO) < 2


class FlagReader:
    """A blank means no, as in a sheet of `x` and blanks, unless the table also writes no out: then it is unknown."""

    def __init__(self, no_is_written: bool = False) -> None:
        self._no_is_written = no_is_written

    def read(self, columns: Sequence[Column]) -> Array:
        Y = np.stack([self._flags(column) for column in columns], axis=1)
        self._no_is_written |= bool((Y == 0).any())
        Y[Y == _BLANK] = UNKNOWN if self._no_is_written else 0
        return Y

    def _flags(self, column: Column) -> Array:
        if column.kind in ("number", "flag"):
            values = floats(column.cells)
            if ((values == 0) | (values == 1) | np.isnan(values)).all():
                return np.nan_to_num(values, nan=_BLANK).astype(np.int8)
        cells = column.texts
        meanings = {cell: _MEANINGS.get(cell.casefold()) for cell in dict.fromkeys(cells)}
        for cell, meaning in meanings.items():
            if meaning is None:
                raise column.fault(
                    cell,
                    "is not a yes or a no (1/0, true/false, yes/no, x/blank). For a column of tags, name that one "
                    "column with --labels; if the file has no header, add --no-header.",
                )
        return np.array([meanings[cell] for cell in cells], np.int8)


def learn_tags(column: Column, separator: str | None, keep_case: bool) -> tuple[list[str], list[str], list[str]]:
    """The labels that a tag column holds, in order; the separators that it uses; and notes."""
    counts = Counter(cell for cell in _tag_cells(column) if cell not in _UNKNOWN_TAGS)
    key = tag_key(keep_case)
    plain = [cell for cell in counts if isinstance(cell, str) and _tags(column, cell, listed_tags) is None]
    separators = [separator] if separator else list(find_separators(plain, key))
    spellings: dict[str, Counter[str]] = {}
    for cell, count in counts.items():
        for tag in split_tags(cell, separators) if isinstance(cell, str) else cell:
            spellings.setdefault(key(tag), Counter())[" ".join(tag.split())] += count
    spellings.pop("?", None)
    place = f'{column.source.rpartition(",")[0]}, column "{column.name}"'
    if not spellings:
        raise InputError(f"{place}: no row has a tag. Name the column of tags with --labels.")
    check_label_count(len(spellings), place, len(column.places))
    names = [max(sorted(each, reverse=True), key=each.__getitem__) for each in spellings.values()]
    notes = []
    if merged := [" = ".join(sorted(each)) for each in spellings.values() if len(each) > 1]:
        notes.append(
            f"Tags that differ only in letter case or a final dot are one label: {listing(merged, 4)} (--keep-case)."
        )
    if not separator and (joined := [name for name in names if "," in name or ";" in name]):
        notes.append(f"Each of these is read as one tag: {listing(joined, 4)} (--tag-separator).")
    if any(map(is_nan, as_list(column.cells))):
        notes.append('A NaN among the tags counts as unknown. If it means "no tags", fill it with "" first.')
    single = {key(name) for name in names}
    if not separators and any(" " in name and set(key(name).split()) <= single for name in names):
        notes.append("Tags are not split at spaces. If they should be, give --tag-separator space.")
    return sorted(names, key=_natural), separators, notes


def read_tags(
    column: Column, index: dict[str, int], names: tuple[str, ...], separators: Sequence[str], keep_case: bool
) -> Labels:
    """`index` gives each known tag's label. Text that is no known tag is also split at the usual separators."""
    cells, key = _tag_cells(column), tag_key(keep_case)
    distinct = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    codes = np.array([distinct[cell] for cell in cells])
    table = np.zeros((len(distinct), len(names)), np.int8)
    others: dict[str, tuple[str, list[int]]] = {}
    every = [*separators, *SEPARATORS]
    parse = partial(split_tags, separators=every, is_whole=lambda text: key(text) in index)
    for cell, code in distinct.items():
        tags = (_tags(column, cell, parse) or []) if isinstance(cell, str) else cell
        if cell in _UNKNOWN_TAGS or "?" in tags:
            table[code] = UNKNOWN
            continue
        for tag in tags:
            if key(tag) in index:
                table[code, index[key(tag)]] = 1
            else:
                others.setdefault(key(tag), (tag, []))[1].append(code)
    check_label_count(len(others), column.where(0))
    Y = table[codes]
    return Labels(names, Y, {tag: np.isin(codes, found).astype(np.int8) for tag, found in others.values()})


def read_label_names(source: PathLike | Sequence[str]) -> list[str]:
    is_file = isinstance(source, str | os.PathLike)
    lines = read_label_file(source).strip().split("\n") if isinstance(source, str | os.PathLike) else source
    names, place = [str(line).strip() for line in lines], str(source) if is_file else "label_names"
    check_label_count(len(names), place)
    if not names or "" in names or len(set(names)) < len(names):
        raise InputError(f"{place}: --label-names needs one name a line, with none empty and none twice.")
    return names


def _tag_cells(column: Column) -> list[str | tuple[str, ...]]:
    """Each cell's text, or the items of its list. A gap that means "unknown" is "?"."""
    cells = [
        _items(column, cell) if isinstance(cell, LISTS) else "?" if is_nan(cell) else cell_text(cell)
        for cell in as_list(column.cells)
    ]
    # A column of lists has [] to say "no tags", so there a null says something else.
    if any(isinstance(cell, tuple) or cell[:1] == "[" for cell in cells):
        return ["?" if own is None else cell for own, cell in zip(as_list(column.cells), cells, strict=True)]
    return cells


def _items(column: Column, cell: Any) -> tuple[str, ...]:
    if any(issubclass(each, (dict, *LISTS)) for each in set(map(type, cell))):
        raise column.fault(cell_text(cell), "is not a plain list of tags.")
    return tuple(filter(None, map(cell_text, cell)))


def _tags(column: Column, cell: str, parse: Callable[[str], list[str] | None]) -> list[str] | None:
    try:
        return parse(cell)
    except ValueError as error:
        raise column.fault(cell, f'{error}. Write it as a|b or ["a", "b"].') from None


def _natural(name: str) -> tuple[list[str], str]:
    """Sorts tag 2 before tag 10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name.casefold())], name
