"""What files say about the labels themselves: their names and their parents."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from labelcost.core import limits
from labelcost.core.errors import InputError, listing
from labelcost.core.keywords import keyword
from labelcost.io.arff.clus import class_links
from labelcost.io.arff.reader import find_labels
from labelcost.io.files import PathLike
from labelcost.io.label_spec import LabelSpec, check_label_count, read_label_xml
from labelcost.io.name_lists import read_name_list
from labelcost.io.names import NameIndex, caseless
from labelcost.io.options import ReadOptions
from labelcost.io.skos import Skos
from labelcost.io.sources import TableLike, file_format, open_table, source_format, source_name
from labelcost.io.streams import read_label_file
from labelcost.io.table import Table
from labelcost.io.vocabularies import bare_uri, has_uris_in_columns, ranked_languages, read_uri_list, read_vocabulary
from labelcost.labels.names import name_and_description, synonyms_in, title_of

_MAX_ROWS_PER_LABEL = 10
_LANGUAGES_OF_SYNONYMS = 3  # Names in languages that the texts hardly have would be found only by chance.
_HAS_CELL = r"""(?=(?:.*[,;\t|])? *"?({})"? *(?:[,;\t|\r]|$))"""
# One of the first lines has the cell `label`, and also `name`, `description`, `synonyms` or `parent`.
_TABLE_HEADER = re.compile(
    r"\A(?:.*\n){0,5}?" + _HAS_CELL.format("label|tag") + _HAS_CELL.format("name|description|synonyms|parent"),
    re.IGNORECASE | re.MULTILINE,
)


class LabelPair(NamedTuple):
    """A label, and its name or one of its parents, which may be empty. A vocabulary's labels are concepts."""

    label: str
    other: str
    where: str
    is_concept: bool = False


class GivenNames(NamedTuple):
    """What the option `label_names` says.

    `numbered` names the tags 0, 1, 2... in place of their numbers. `titles` only say what some labels are about. They
    hold every label that is listed, perhaps with "". A vocabulary has its titles `by_language` instead.
    """

    numbered: list[str]
    titles: dict[str, str]
    by_language: dict[str, dict[str, str]] | None = None

    def titles_of(
        self, labels: Sequence[str], notes: list[str], texts: Sequence[Sequence[str]] = ()
    ) -> list[str] | None:
        """Each label's title, or else the label itself. None if no titles are given.

        The table's columns of `texts` choose the language. A label with no title in it gets one in another. Its names
        in the next best languages become synonyms.
        """
        by_language = self.by_language or {"": self.titles}
        if not (labels and any(any(titles.values()) for titles in by_language.values())):
            return None
        found = {language: _find_titles(labels, titles) for language, titles in by_language.items()}
        names = {language: list(map(_name_in, titles.values())) for language, titles in found.items() if titles}
        option = keyword("label_names")
        if not names:
            if not self.by_language and _find_titles(labels, {label: label for label in self.titles}):
                return None  # They are listed, but only other labels have titles.
            raise InputError(f"{option} names {listing(self.titles, 3)}, but the labels are {listing(labels, 3)}.")
        languages = ranked_languages(names, texts)
        chosen: dict[str, str] = {}
        for language in reversed(languages):
            chosen |= found[language]
        for language in languages[1:_LANGUAGES_OF_SYNONYMS]:
            for label, title in found[language].items():
                chosen[label] = _with_synonyms(chosen[label], [_name_in(title), *synonyms_in(title)])
        if len(languages) > 1 and languages[0]:
            notes.append(f'{option} has names in several languages, and those in "{languages[0]}" are used first.')
        if untitled := [label for label in labels if label not in chosen]:
            notes.append(f"{option} has no name for {listing(untitled, 4)}.")
        return [chosen.get(label, label) for label in labels]


def _name_in(title: str) -> str:
    return name_and_description(title)[0]


def _with_synonyms(title: str, synonyms: Sequence[str]) -> str:
    return title_of(*name_and_description(title), [*synonyms_in(title), *synonyms])


def _find_titles(labels: Sequence[str], titles: Mapping[str, str]) -> dict[str, str]:
    """The title of each label that has one. A label is looked up as it is written, and then in any letter case."""
    by_key = {caseless(label): title for label, title in titles.items()}
    found = {label: titles.get(label) or by_key.get(caseless(bare_uri(label))) for label in labels}
    return {label: title for label, title in found.items() if title}


def read_label_names(source: PathLike | Sequence[str] | Mapping[str, str] | None) -> GivenNames:
    """From a list of names, a file with one a line, or a table of `label` and its `name` or `description`.

    On a line of such a file, a tab may be followed by a description. A dict maps labels to descriptions.
    """
    if source is None:
        return GivenNames([], {})
    if isinstance(source, Mapping):
        names = _checked_names(list(source))
        descriptions = (_tidy(str(each or "")) for each in source.values())
        return GivenNames([], {name: title_of(name, each) for name, each in zip(names, descriptions, strict=True)})
    if not isinstance(source, str | os.PathLike):
        return GivenNames(_checked_names(source), {})
    if _is_text_file(source):
        if vocabulary := read_vocabulary(source):
            return _names_in(vocabulary)
        text = read_label_file(source)
        if not _TABLE_HEADER.match(text[:10_000]):
            if has_uris_in_columns(text[:10_000]):  # This names the line that keeps it from being a vocabulary.
                return _names_in(read_uri_list(text, str(source)))
            listed = read_name_list(text, source)
            titles = {name: title_of(name, _tidy(description)) for name, description in listed.items()}
            return GivenNames(list(listed), titles if any(listed.values()) else {})
    return GivenNames([], _read_titles(source))


def read_parents(source: TableLike | None) -> list[LabelPair]:
    if source is None:
        return []
    if isinstance(source, str | os.PathLike) and _is_text_file(source) and (vocabulary := read_vocabulary(source)):
        return _concept_pairs(vocabulary.parents, str(source))
    pairs = list(_read_pairs(source, "parent"))
    if not any(pair.other for pair in pairs):
        raise InputError(f"{source_name(source)}: no label has a parent.")
    return pairs


def declared_parents(source: Any, labels: LabelSpec, encoding: str | None) -> list[LabelPair]:
    """The hierarchy that comes with a data file: in a nested Mulan XML file, or in a Clus attribute."""
    if source_format(source) == "arff":
        labels, clus_attribute = find_labels(source, encoding, labels)
        if clus_attribute:
            where = f"{source}, line {clus_attribute.line}"
            return [LabelPair(label, parent, where) for label, parent in class_links(clus_attribute, source, encoding)]
    if isinstance(labels, str | os.PathLike) and str(labels).lower().endswith(".xml") and os.path.isfile(labels):
        return [LabelPair(label, parent, str(labels)) for label, parent in read_label_xml(labels) if parent]
    return []


def _is_text_file(path: PathLike) -> bool:
    return file_format(path) not in ("xlsx", "parquet")


def _names_in(vocabulary: Skos) -> GivenNames:
    listed = (concept for concept in vocabulary.parents if concept not in vocabulary.unusable)
    return GivenNames([], dict.fromkeys(listed, ""), vocabulary.names)


def _concept_pairs(parents: dict[str, list[str]], source: str) -> list[LabelPair]:
    if not any(parents.values()):
        raise InputError(
            f"{source}: no label has a parent. Give this file as {keyword('label_names')}. For {keyword('hierarchy')}, "
            "give a SKOS file with skos:broader, or a table with the header label,parent."
        )
    return [LabelPair(concept, parent, source, True) for concept in parents for parent in parents[concept] or [""]]


def _checked_names(given: Sequence[str]) -> list[str]:
    names = [str(name).strip() for name in given]
    check_label_count(len(names), keyword("label_names"))
    if not names or "" in names or len(set(names)) < len(names):
        raise InputError(f"{keyword('label_names')} needs at least one name, and no name may be empty or repeated.")
    return names


def _read_titles(path: PathLike) -> dict[str, str]:
    """Every label that the table mentions, also as a parent, with its title or else with ""."""
    titles = {pair.other: "" for pair in _read_pairs(path, "parent", is_optional=True) if pair.other}
    for label, name, where, _ in _read_pairs(path, "name", is_optional=True):
        earlier = titles.get(label, "")
        if name and earlier and name != earlier:
            raise InputError(f'{where}: "{label}" has a second name, "{name[:60]}". Keep one.')
        titles[label] = name or earlier
    for label, description, _, _ in _read_pairs(path, "description", is_optional=True):
        if description:
            titles[label] = title_of(_name_in(titles[label]) or label, description)
    for label, synonyms, _, _ in _read_pairs(path, "synonyms", is_optional=True):
        if synonyms:
            titles[label] = _with_synonyms(titles[label] or label, [each.strip() for each in synonyms.split("|")])
    return titles


def _tidy(cell: str) -> str:
    return bare_uri(" ".join(cell.split()))


def _read_pairs(source: TableLike, column: str, is_optional: bool = False) -> Iterator[LabelPair]:
    """The rows of a table with the columns `label` and `column`."""
    table = open_table(source, ReadOptions(), ["label", column])
    index = NameIndex(table.names)
    label_column = next((at for at in map(index.get, ("label", "child", "tag")) if at is not None), None)
    other_column = index.get(column)
    if label_column is None or (other_column is None and not is_optional):
        raise InputError(f"{table.name} needs the header label,{column}, and has the columns {listing(table.names)}.")
    n_rows = 0
    for chunk in table.chunks:
        # The pairs up to the limit would take gigabytes, so a long table is counted before the rest of it is kept.
        if n_rows <= limits.MAX_LABELS < n_rows + len(chunk.places):
            _check_row_count(open_table(source, ReadOptions(), ["label", column]))
        n_rows += len(chunk.places)
        labels = table.column(chunk, label_column).texts
        others = [""] * len(labels) if other_column is None else table.column(chunk, other_column).texts
        for label, other, place in zip(labels, others, chunk.places.tolist(), strict=True):
            where = f"{table.name}, {table.unit} {place}"
            if label:
                yield LabelPair(_tidy(label), _tidy(other), where)
            elif other:
                raise InputError(f'{where}: the label is empty, beside the {column} "{other[:60]}".')


def _check_row_count(table: Table) -> None:
    max_rows = _MAX_ROWS_PER_LABEL * limits.MAX_LABELS
    if any(n_rows > max_rows for n_rows in accumulate(len(chunk.places) for chunk in table.chunks)):
        raise InputError(f"{table.name} has more than {max_rows:,} rows, which is the limit.")
