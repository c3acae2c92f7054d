"""An ARFF file: its attributes, which of them are labels, and its rows in chunks."""

import re
from collections.abc import Iterator

import numpy as np

from labelcost.arrays import Array
from labelcost.errors import InputError, listing
from labelcost.io.arff.header import Attribute, read_header
from labelcost.io.arff.rows import ArffChunk, RowParser
from labelcost.io.files import PathLike
from labelcost.io.label_spec import NO, YES, LabelSpec, label_columns
from labelcost.io.streams import line_chunks, numbered_lines, unpacked_name

UNKNOWN = -1
_CHUNK_ROWS = 4096


class ArffFile:
    def __init__(self, path: PathLike) -> None:
        self.path = str(path)
        lines = numbered_lines(path)
        self.relation, self.attributes, self._data_line = read_header(lines, self.path)
        self.names = [attribute.name for attribute in self.attributes]

    def chunks(self, rows: int = _CHUNK_ROWS) -> Iterator[ArffChunk]:
        parser = RowParser(self.attributes, self.path)
        for first, chunk in line_chunks(self.path):
            lines = [line.strip() for line in chunk]
            kept = [i for i, line in enumerate(lines) if line and line[0] != "%" and first + i > self._data_line]
            for start in range(0, len(kept), rows):
                some = kept[start : start + rows]
                yield parser.parse([lines[i] for i in some], [first + i for i in some])

    def label_columns(self, spec: LabelSpec) -> list[int]:
        """With no `spec`, a Mulan XML file beside this one says which they are, or else MEKA's -C option."""
        spec = self.declared_labels() if spec is None else spec
        if spec is None:
            raise InputError(
                f"{self.path} does not say which attributes are labels: there is no XML file beside it and no -C in "
                "its @relation line. Give --labels FILE.xml, --labels 6 (the first six) or --labels -6 (the last six)."
            )
        columns = label_columns(spec, self.names, self.path)
        for column in columns:
            self._meanings(self.attributes[column])
        return columns

    def declared_labels(self) -> LabelSpec:
        file = unpacked_name(self.path)
        # Mulan ships NAME-train.arff and NAME-test.arff with one NAME.xml.
        for stem in (file.stem, re.sub(r"[-_.](train|test)$", "", file.stem)):
            if (xml := file.with_name(f"{stem}.xml")).is_file():
                return xml
        option = re.search(r"(?:^|[\s:])-C\s*(-?\d{1,18})(.*)", self.relation)
        if option and re.search(r"weka\.filters\.\w+\.attribute\.(Reorder|Remove|Add)", option[2]):
            raise InputError(
                f"{self.path}: the @relation line says -C {option[1]}, but also that attributes were moved since. "
                f"Say where the labels are: --labels FILE.xml, --labels N (the first N) or --labels -N (the last N)."
            )
        return int(option[1]) if option else None

    def labels(self, chunk: ArffChunk, columns: list[int]) -> Array:
        """(n, K) int8 of 0, 1 and UNKNOWN."""
        cells = chunk.cells[:, columns].toarray()
        wrong = (cells != 0) & (cells != 1) & ~np.isnan(cells)
        if wrong.any():
            row, label = np.argwhere(wrong)[0]
            raise InputError(
                f'{self.path}, line {chunk.lines[row]}: the label "{self.names[columns[label]]}" is '
                f"{cells[row, label]:g}, not 0 or 1, so this is not multi-label data. Check --labels."
            )
        meanings = np.array([self._meanings(self.attributes[column]) for column in columns], np.int8).reshape(-1, 2)
        return np.where(np.isnan(cells), np.int8(UNKNOWN), np.where(cells == 1, meanings[:, 1], meanings[:, 0]))

    def texts(self, chunk: ArffChunk, column: int) -> list[str]:
        """One attribute's cells as text, empty where missing."""
        if column in chunk.strings:
            return chunk.strings[column]
        values, cells = self.attributes[column].values, chunk.cells[:, column].toarray().ravel().tolist()
        return ["" if cell != cell else values[int(cell)] if values else f"{cell:.15g}" for cell in cells]

    def _meanings(self, attribute: Attribute) -> tuple[int, int]:
        """What the first and the second declared value mean. The value counts, not its position."""
        if attribute.kind == "number":
            return 0, 1
        values = [value.casefold() for value in attribute.values]
        if len(values) in (1, 2) and all(value in YES or value in NO or value == "-1" for value in values):
            return int(values[0] in YES), int(values[-1] in YES)
        found = f"has the values {listing(attribute.values)}" if values else f"is a {attribute.kind}"
        raise InputError(
            f'{self.path}, line {attribute.line}: the target "{attribute.name}" {found}, so this is not multi-label '
            "data, where each label is 0 or 1. If these are the wrong attributes, give --labels."
        )
