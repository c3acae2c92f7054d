"""The workers open a folder's parts, and the client reads a sample of their rows as it would read a whole table."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from distributed import Future

from labelcost.core.arrays import Array
from labelcost.core.errors import InputError
from labelcost.core.progress import meter
from labelcost.features.fingerprints import row_hashes
from labelcost.features.reading import ColumnUses, TableRows, open_for_training, read_open_table
from labelcost.features.table_info import TableInfo
from labelcost.io.cells import Cells
from labelcost.io.label_spec import LabelSpec
from labelcost.io.names import caseless
from labelcost.io.options import ReadOptions
from labelcost.io.parts import named_like, open_parts, parts_of_one_table
from labelcost.io.sources import source_format
from labelcost.io.table import Chunk, Table, concatenate_chunks
from labelcost.parallel.task_graph import TaskGraph

SAMPLE_ROWS = 20_000
N_HASHES = 2**32
_MOST_OVER_ITS_SHARE = 2  # A value that very many rows have may fill only so much of a sample.
_SPARE_ROWS = 5


@dataclass(frozen=True)
class Reading:
    """How every part is read. `listed_names` name any numbered tags, and `file_format` is that of the parts."""

    spec: LabelSpec
    options: ReadOptions
    uses: ColumnUses
    listed_names: list[str]
    file_format: str

    def read(self, table: Table, earlier: TableInfo | None = None) -> TableRows:
        return read_open_table(table, self.file_format, self.spec, self.options, self.uses, self.listed_names, earlier)


class WrittenPart(NamedTuple):
    """The `cells` and `places` of a part's rows, and its table, which has no rows left to give."""

    empty: Table
    cells: list[Cells]
    places: Array

    @property
    def chunk(self) -> Chunk:
        return Chunk(self.cells, self.places)

    def table(self) -> Table:
        chunks = [self.chunk] if len(self.places) else []
        return replace(self.empty, chunks=iter(chunks), notes=list(self.empty.notes), empty_rows=[])


@dataclass(frozen=True)
class OpenFolder:
    """For each of the folder's `paths`, its `WrittenPart` on a worker and its number of rows."""

    name: str
    reading: Reading
    paths: list[Path]
    parts: list[Future]
    sizes: list[int]

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)


def open_folder(
    cluster: TaskGraph, name: str, spec: LabelSpec, options: ReadOptions, uses: ColumnUses, listed_names: list[str]
) -> OpenFolder:
    paths, _ = parts_of_one_table(name)
    reading = Reading(spec, options, uses, listed_names, source_format(paths[0]))
    parts = [
        cluster.submit(_open_part, str(path.absolute()), path.stat().st_size, reading, worker=number)
        for number, path in enumerate(paths)
    ]
    with meter("Opening the parts", True, len(parts)) as advance:
        sizes = cluster.results([cluster.submit(_count_rows, part) for part in parts], advance)
    first = cluster.submit(_header, parts[int(np.argmax(np.array(sizes) > 0))])
    parts = [cluster.submit(_named_like, part, first) for part in parts]
    return OpenFolder(name, reading, paths, parts, sizes)


def read_sample(cluster: TaskGraph, folder: OpenFolder) -> tuple[TableRows, int]:
    """A sample in the table's order, and how many rows it had as it was written.

    Rows that share an id or a text may lie in different parts, and a random sample would seldom hold two of them. So a
    first sample only finds those columns. The second takes all the rows that have certain values in them.
    """
    first, _ = _read_sample_by(cluster, folder, [None])
    roles = first.batch.table.roles
    keys: list[str | None] = [name for name, role in roles.items() if role in ("id", "text")]
    if not keys or "text" not in roles.values():
        keys.append(None)
    return _read_sample_by(cluster, folder, keys)


def value_hashes(cells: Sequence[str]) -> Array:
    """32 bits for each cell, whatever its letter case. An empty cell has 0, which joins no rows."""
    values = list(map(caseless, cells))
    return np.where(np.fromiter(map(bool, values), bool, len(values)), row_hashes({"": values}), np.uint32(0))


def _read_sample_by(cluster: TaskGraph, folder: OpenFolder, keys: list[str | None]) -> tuple[TableRows, int]:
    share = SAMPLE_ROWS / len(keys) / folder.n_rows
    samples = cluster.results([cluster.submit(_sample_part, part, keys, share) for part in folder.parts])
    by_path = dict(zip(folder.paths, samples, strict=True))

    def open_part(path: Path) -> Table:
        if path not in by_path:
            raise InputError(f"{path} was added while the folder was being read. Try again once it is complete.")
        return replace(by_path[path].table(), name=str(path), notes=[])

    rows = folder.reading.read(open_parts(folder.name, open_part))
    return rows, sum(len(sample.places) for sample in samples)


def _open_part(path: str, n_bytes: int, reading: Reading) -> WrittenPart:
    if not os.path.isfile(path):
        raise InputError(f"a worker cannot find {path}. Every worker must see the folder at the same path.")
    if os.path.getsize(path) != n_bytes:
        raise InputError(f"{path} has changed since training began, or a worker has another file at this path.")
    table = open_for_training(path, reading.spec, reading.options, reading.uses, None)
    chunks = list(table.chunks)
    whole = concatenate_chunks(chunks) if chunks else Chunk([[] for _ in table.names], np.zeros(0, np.intp))
    return WrittenPart(replace(table, chunks=iter(())), whole.cells, whole.places)


def _count_rows(part: WrittenPart) -> int:
    return len(part.places)


def _header(part: WrittenPart) -> Table:
    return part.empty


def _named_like(part: WrittenPart, first: Table) -> WrittenPart:
    """A part with no rows may not say rightly what its columns are, so it is not checked."""
    return part._replace(empty=named_like(first, part.empty)) if len(part.places) else part


def _sample_part(part: WrittenPart, keys: Sequence[str | None], share: float) -> WrittenPart:
    """For each key, the rows whose value has a hash among the lowest `share`. None stands for the whole row."""
    if not len(part.places):
        return part
    columns = part.empty.columns(part.chunk)
    of_rows = row_hashes({name: column.texts for name, column in columns.items()})
    most = int(_MOST_OVER_ITS_SHARE * share * len(of_rows)) + _SPARE_ROWS
    chosen = []
    for number, key in enumerate(keys):
        hashes = value_hashes(columns[key].texts) if key in columns else np.zeros_like(of_rows)
        # Each key has a range of hashes of its own, so that the keys do not choose the same rows.
        hashes = np.where(hashes > 0, hashes, of_rows) - np.uint32(number * N_HASHES // len(keys))
        rows = np.flatnonzero(hashes < share * N_HASHES)
        chosen.append(rows[np.lexsort((of_rows[rows], hashes[rows]))[:most]])
    sample = part.chunk.take(np.unique(np.concatenate(chosen)))
    return WrittenPart(part.empty, sample.cells, sample.places)
