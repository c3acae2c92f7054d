"""The data sets of a comparison: their names, fingerprints and splits."""

import hashlib
import os
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from labelcost.arrays import Array, Matrix
from labelcost.columns.label_cells import read_label_names
from labelcost.errors import InputError, warn
from labelcost.experiments.keys import digest
from labelcost.features.dataset import Dataset, read_dataset
from labelcost.features.reading import read_training
from labelcost.features.training import Training
from labelcost.io.formats import file_format
from labelcost.io.options import ReadOptions
from labelcost.io.streams import unpacked_name


@dataclass(frozen=True, eq=False)
class Source:
    fingerprint: str
    data: Dataset | Training

    def features(self, train: Array, test: Array) -> tuple[Matrix, Matrix]:
        if isinstance(self.data, Dataset):
            return self.data.X[train], self.data.X[test]
        # A table's vocabulary and categories are learned, so they too must not see the test rows.
        schema, X = self.data.fit_schema(train)
        return X, self.data.transform(schema, test)

    def weights(self, rows: Array) -> Array | None:
        return None if self.data.sample_weight is None else self.data.sample_weight[rows]


@dataclass(frozen=True, eq=False)
class _TableSource(Source):
    """A `Training` cannot be pickled, so a table travels to a worker as the bytes of its file."""

    file_name: str
    content: bytes
    labels: Any
    options: ReadOptions

    def __reduce__(self) -> tuple[Any, ...]:
        return _read_again, (self.fingerprint, self.file_name, self.content, self.labels, self.options)


def _read_again(fingerprint: str, file_name: str, content: bytes, labels: Any, options: ReadOptions) -> Source:
    with tempfile.TemporaryDirectory(prefix="labelcost-") as folder:
        Path(folder, file_name).write_bytes(content)
        table = read_training(Path(folder, file_name), labels, options)
    return _TableSource(fingerprint, table, file_name, content, labels, options)


def read_sources(data: Any, labels: Any, options: ReadOptions) -> dict[str, Source]:
    if not isinstance(data, Mapping):
        items = list(data) if isinstance(data, list | tuple) else [data]
        stems = [unpacked_name(item).stem if _is_path(item) else f"data {i + 1}" for i, item in enumerate(items)]
        clash = len(set(stems)) < len(stems)
        data = {str(item) if clash and _is_path(item) else stem: item for stem, item in zip(stems, items, strict=True)}
    return {str(name): _read(item, labels, options) for name, item in data.items()}


def _read(item: Any, labels: Any, options: ReadOptions) -> Source:
    if _is_path(item) and file_format(item) not in ("arff", "libsvm"):
        return _read_table(Path(item), labels, options)
    if _is_path(item):
        item = read_dataset(item, labels)
    if not isinstance(item, Dataset):
        raise InputError(f"compare takes paths and labelcost.Dataset objects, not a {type(item).__name__}.")
    X = item.X.tocsr() if sparse.issparse(item.X) else np.asarray(item.X)
    Y = np.asarray(item.Y.toarray() if hasattr(item.Y, "toarray") else item.Y)
    if Y.ndim != 2 or X.shape[0] != len(Y) or not np.isin(Y, (0, 1)).all():
        raise InputError(f"Y must be a matrix of 0 and 1 with a row for each of the {X.shape[0]:,} rows of X.")
    weights = None if item.sample_weight is None else np.asarray(item.sample_weight, dtype=float)
    dataset = Dataset(X, Y.astype(np.int8), list(item.label_names), item.feature_names, weights)
    return Source(digest([X, dataset.Y, dataset.label_names, weights]), dataset)


def _read_table(path: Path, labels: Any, options: ReadOptions) -> Source:
    if options.label_names is not None:
        options = replace(options, label_names=read_label_names(options.label_names))
    table, content = read_training(path, labels, options), path.read_bytes()
    for note in table.notes:
        warn(f"{path}: {note}")
    reading = {name: value for name, value in asdict(options).items() if value != getattr(ReadOptions(), name)}
    fingerprint = digest([hashlib.sha256(content).hexdigest(), reading, list(table.label_names), table.Y])
    return _TableSource(fingerprint, table, path.name, content, labels, options)


def _is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike)
