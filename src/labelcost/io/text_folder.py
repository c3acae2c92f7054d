"""A folder of documents, as Annif reads them: `NAME.txt` holds a text, and `NAME.tsv` or `NAME.key` its subjects."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from labelcost.core.errors import InputError, listing
from labelcost.core.keywords import keyword
from labelcost.io.fasttext import LABEL_COLUMN, TEXT_COLUMN
from labelcost.io.files import PathLike
from labelcost.io.label_spec import LabelSpec
from labelcost.io.options import ReadOptions
from labelcost.io.streams import numbered_lines
from labelcost.io.table import Table, chunks_of_rows

ID_COLUMN = "document_id"
_MOST_NOTES = 3  # Each of thousands of files may be in an old encoding.
_SUBJECT_SUFFIXES = (".tsv", ".key")  # The first wins, if a text has both.
# A name, and a notation or a score, may follow an address. A spreadsheet may have added quotes, or replaced the tabs.
_ADDRESS = re.compile(r'"?(?:<(?P<in_brackets>[^<>\s]+)>"?(?=[\s,;]|$)|(?P<bare>\w+://[^\s"]+)"?(?= *\t|$))')
_FURTHER_ADDRESS = re.compile(r"<(\w+://[^<>\s]+)>")


def holds_texts(folder: PathLike) -> bool:
    return bool(_files(folder, ".txt"))


def holds_texts_with_subjects(folder: PathLike) -> bool:
    return not _files(folder, ".txt").keys().isdisjoint(_subject_files(folder))


def open_text_folder(folder: PathLike, options: ReadOptions, labels: LabelSpec, with_subjects: bool) -> Table:
    """A row for each text. The subjects of a text with no file of subjects are unknown."""
    if labels not in (None, LABEL_COLUMN):
        raise InputError(
            f"{folder} is a folder of texts, whose labels are in the NAME.tsv or NAME.key files. "
            f"Leave out {keyword('labels')}."
        )
    texts = _files(folder, ".txt")
    subjects = _subject_files(folder) if with_subjects else {}
    if with_subjects and texts.keys().isdisjoint(subjects):
        raise InputError(
            f"{folder} is a folder, but no NAME.txt in it has a NAME.tsv or NAME.key file with its subjects. "
            "Add those files, or name a file in the folder."
        )
    notes: list[str] = []
    if strays := [path.name for name, path in subjects.items() if name not in texts]:
        notes.append(f"These files have no .txt file of the same name, so they are not read: {listing(strays, 4)}.")

    def lines_of(path: Path) -> list[str]:
        own_notes: list[str] = []
        lines = [line for _, line in numbered_lines(path, options.encoding, own_notes)]
        if own_notes and len(notes) < _MOST_NOTES:
            notes.append(f"{path.name}: {own_notes[0]}")
        return lines

    def rows() -> Iterator[tuple[int, list[Any]]]:
        for number, (name, path) in enumerate(texts.items(), 1):
            own = _read_subjects(lines_of(subjects[name]), subjects[name]) if name in subjects else None
            yield number, [name, "\n".join(lines_of(path)), own]

    names = [ID_COLUMN, TEXT_COLUMN, LABEL_COLUMN]
    chunks = chunks_of_rows(rows(), len(names))
    return Table(str(folder), names, chunks, "text", notes=notes, labels=(LABEL_COLUMN,), id_columns=(ID_COLUMN,))


def _read_subjects(lines: list[str], path: Path) -> list[str]:
    """The lines all start with an address, which a name may follow, or else each is only a name."""
    has_addresses = any(_ADDRESS.match(line.strip()) for line in lines)
    subjects = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or (has_addresses and line.startswith("#")):
            continue
        if address := _ADDRESS.match(line):
            subjects.append(address["in_brackets"] or address["bare"])
            subjects += _FURTHER_ADDRESS.findall(line, address.end())
        elif has_addresses or "\t" in line:
            problem = "unlike other lines" if has_addresses else "and has several cells"
            raise InputError(
                f'{path}, line {number}: "{line[:60]}" does not start with a <URI>, {problem}. '
                "Write one subject per line: all as <URI> TAB name, or all as a name alone."
            )
        else:
            subjects.append(line)
    return subjects


def _subject_files(folder: PathLike) -> dict[str, Path]:
    return {name: path for suffix in reversed(_SUBJECT_SUFFIXES) for name, path in _files(folder, suffix).items()}


def _files(folder: PathLike, suffix: str) -> dict[str, Path]:
    """The files with this suffix, by their names without it. Hidden files are left out."""
    try:
        paths = [Path(folder, name) for name in sorted(os.listdir(folder)) if not name.startswith(".")]
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}.") from error
    return {path.stem: path for path in paths if path.suffix.lower() == suffix}
