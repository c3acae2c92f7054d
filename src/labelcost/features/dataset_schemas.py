"""The schemas of ARFF, LIBSVM and XMC files, whose numbers go to the learner as they are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from labelcost import limits
from labelcost.arrays import Array, Matrix
from labelcost.columns.checks import require_names
from labelcost.columns.label_cells import Labels
from labelcost.errors import InputError
from labelcost.features.encoders import Featuriser, side_by_side
from labelcost.features.one_hot import OneHot
from labelcost.features.schema import Batch, Schema, described
from labelcost.features.table_schema import require_encoders
from labelcost.io.arff.file import ArffFile
from labelcost.io.arff.rows import ArffChunk
from labelcost.io.label_spec import LabelSpec
from labelcost.io.libsvm import LibsvmFile, window
from labelcost.io.names import NameIndex
from labelcost.io.options import ReadOptions
from labelcost.io.sources import source_format


@dataclass(frozen=True, eq=False)
class ArffSchema(Schema, kind="features.arff"):
    """`levels` are each attribute's one-hot columns, `means` stand in for missing cells, `strings` encode text."""

    labels: tuple[str, ...]
    attributes: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]
    means: Array
    strings: tuple[Featuriser, ...]
    ids: tuple[str, ...]
    is_sparse: bool

    def __post_init__(self) -> None:
        require_names(self, "labels", "attributes", "ids")
        require_encoders(self, self.strings)
        self.require(all(each.role in ("text", "category") for each in self.strings), "a string is not read as text")
        self.require(isinstance(self.levels, tuple) and len(self.levels) == len(self.attributes), "levels do not fit")
        named = all(isinstance(each, tuple) and all(isinstance(v, str) for v in each) for each in self.levels)
        self.require(named, "levels are not names")
        self.require_array("means", np.float32, sum(max(1, len(each)) for each in self.levels))

    @property
    def label_names(self) -> tuple[str, ...]:
        return self.labels

    @property
    def n_features(self) -> int:
        return len(self.means) + sum(each.width for each in self.strings)

    @property
    def id_columns(self) -> tuple[str, ...]:
        return self.ids

    def describe(self) -> list[dict[str, Any]]:
        return [
            *(described(name, "id") for name in self.ids),
            *(described(each.name, each.role, each.width) for each in self.strings),
            *(
                described(name, "category" if levels else "number", max(1, len(levels)))
                for name, levels in zip(self.attributes, self.levels, strict=True)
            ),
        ]

    def encode(self, values: Sequence[Any]) -> Matrix:
        numbers = filled(values[0], self.means)
        strings = [encoder.encode(each) for encoder, each in zip(self.strings, values[1:], strict=True)]
        return side_by_side([numbers, *strings], self.is_sparse)

    def batches(
        self, source: Any, options: ReadOptions | None = None, *, labels: LabelSpec = None, with_labels: bool = False
    ) -> Iterator[Batch]:
        _require_format(source, "arff", "an ARFF")
        file = ArffFile(source)
        index = NameIndex(file.names)
        one_hot = OneHot(file, self.attributes, self.levels)
        strings = [index.find(each.name, file.path, "for a feature of the model") for each in self.strings]
        ids = {name: column for name in self.ids if (column := index.get(name)) is not None}
        own: list[int] = []
        others: list[int] = []
        if with_labels or labels is not None:
            own = [index.find(name, file.path, "for a label of the model") for name in self.labels]
            others = [] if labels is None else sorted(set(file.label_columns(labels)).difference(own))
        n_rows = 0
        for chunk in file.chunks():
            X = self.encode([one_hot.encode(chunk.cells), *(file.texts(chunk, column) for column in strings)])
            passed = {name: file.texts(chunk, column) for name, column in ids.items()}
            preview = file.texts(chunk, strings[0]) if strings else [f"line {line}" for line in chunk.lines]
            truth = _arff_labels(file, chunk, own, others) if own else None
            yield Batch.of(X, passed, n_rows, [text[:200] for text in preview], truth)
            n_rows += X.shape[0]
        if not n_rows:
            raise InputError(f"{file.path} has no rows after its @data line.")


@dataclass(frozen=True, eq=False)
class LibsvmSchema(Schema, kind="features.libsvm"):
    """Features are counted from `first_index`. Those beyond the training file's are dropped: they have no weight."""

    labels: tuple[str, ...]
    first_index: int
    width: int

    def __post_init__(self) -> None:
        require_names(self, "labels")
        sizes = self.first_index, self.width
        self.require(all(isinstance(n, int) and 0 <= n <= limits.MAX_FEATURES for n in sizes), "a size is out of range")

    @property
    def label_names(self) -> tuple[str, ...]:
        return self.labels

    @property
    def n_features(self) -> int:
        return self.width

    def describe(self) -> list[dict[str, Any]]:
        return [described(f"{self.first_index} to {self.first_index + self.width - 1}", "number", self.width)]

    def encode(self, values: Sequence[Any]) -> Matrix:
        return side_by_side(values, True)

    def batches(
        self, source: Any, options: ReadOptions | None = None, *, labels: LabelSpec = None, with_labels: bool = False
    ) -> Iterator[Batch]:
        _require_format(source, "libsvm", "a LIBSVM or XMC")
        if labels is not None:
            raise InputError(
                f"{source} is a LIBSVM or XMC file, whose rows begin with their labels. Leave out --labels."
            )
        n_rows, n_labels = 0, len(self.labels)
        for chunk in LibsvmFile(source).chunks():
            truth = None
            if with_labels:
                beyond = np.unique(chunk.labels.indices[chunk.labels.indices >= n_labels])
                unseen = {str(k): chunk.labels[:, k].toarray().ravel().astype(np.int8) for k in beyond}
                truth = Labels(window(chunk.labels, 0, n_labels).toarray().astype(np.int8), unseen)
            X = self.encode([window(chunk.features, self.first_index, self.width)])
            yield Batch.of(X, {}, n_rows, [f"line {line}" for line in chunk.lines], truth)
            n_rows += X.shape[0]
        if not n_rows:
            raise InputError(f"{source} has no rows.")


def column_means(X: Matrix) -> Array:
    """The mean of each column's cells that are not NaN."""
    if sparse.issparse(X):
        gone = np.isnan(X.data)
        sums = np.bincount(X.indices[~gone], X.data[~gone], X.shape[1])
        missing = np.bincount(X.indices[gone], minlength=X.shape[1])
    else:
        sums, missing = np.nansum(X, axis=0), np.isnan(X).sum(axis=0)
    return (sums / np.maximum(1, X.shape[0] - missing)).astype(np.float32)


def filled(X: Matrix, means: Array) -> Matrix:
    if not sparse.issparse(X):
        return np.where(np.isnan(X), means, X)
    return sparse.csr_matrix((np.where(np.isnan(X.data), means[X.indices], X.data), X.indices, X.indptr), X.shape)


def _arff_labels(file: ArffFile, chunk: ArffChunk, own: list[int], others: list[int]) -> Labels:
    Y = file.labels(chunk, own + others)
    extra = {file.names[column]: (Y[:, k] == 1).astype(np.int8) for k, column in enumerate(others, len(own))}
    return Labels(Y[:, : len(own)], {name: rows for name, rows in extra.items() if rows.any()})


def _require_format(source: Any, kind: str, called: str) -> None:
    if (found := source_format(source)) != kind:
        name = "this frame" if found in ("pandas", "polars") else source
        raise InputError(f"the model was trained on {called} file, and {name} is not one. Give the same format.")
