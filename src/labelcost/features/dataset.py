"""A whole ARFF, LIBSVM or XMC file as matrices."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from labelcost.arrays import Array, Matrix
from labelcost.errors import InputError, listing, warn
from labelcost.features.one_hot import OneHot, column_levels, column_names
from labelcost.io.arff.file import UNKNOWN, ArffFile
from labelcost.io.files import PathLike
from labelcost.io.formats import file_format
from labelcost.io.label_spec import LabelSpec, check_label_count
from labelcost.io.libsvm import LibsvmFile, window


@dataclass(frozen=True, eq=False)
class Dataset:
    """`X` is (n, d), an array or CSR, with NaN for missing numbers. `Y` is (n, K) of 0 and 1."""

    X: Matrix
    Y: Array
    label_names: list[str]
    feature_names: list[str]
    sample_weight: Array | None = None

    def __repr__(self) -> str:
        return f"Dataset({self.X.shape[0]} rows, {self.X.shape[1]} features, {self.Y.shape[1]} labels)"


@dataclass(frozen=True, eq=False)
class Contents:
    """Every row of a file, those with UNKNOWN labels too, and how its features became columns."""

    X: Matrix
    Y: Array
    label_names: list[str]
    lines: Array
    weights: Array | None = None
    attributes: list[str] = field(default_factory=list)
    levels: list[tuple[str, ...]] = field(default_factory=list)
    strings: dict[str, list[str]] = field(default_factory=dict)
    first_index: int | None = None  # Only LIBSVM has one.


def read_dataset(path: PathLike, labels: LabelSpec = None) -> Dataset:
    """Read an ARFF, LIBSVM or XMC file, plain or packed as .gz, .bz2 or .xz.

    `labels` says which ARFF attributes are labels: a Mulan XML file, a count (6 for the first six, -6 for the last
    six), a list of names or a pattern. It is not needed where an XML file lies beside the data, or the relation has
    MEKA's ``-C`` option. Rows with an unknown label are left out, with a warning.
    """
    kind = file_format(path)
    if kind not in ("arff", "libsvm"):
        raise InputError(
            f"{path} is not an ARFF, LIBSVM or XMC file. For a table, use "
            f'labelcost.Tagger().fit("{path}", labels="COLUMN"), which turns its columns into features.'
        )
    if kind == "arff":
        file = ArffFile(path)
        contents = read_arff(file, file.label_columns(labels))
        names = column_names(contents.attributes, contents.levels)
    else:
        contents = read_libsvm(path, labels)
        first = contents.first_index or 0
        names = [str(index) for index in range(first, first + contents.X.shape[1])]
    if contents.strings:
        warn(f"{path}: the string attributes {listing(contents.strings)} are left out. labelcost.Tagger can use them.")
    known, note = known_rows(contents.Y, str(path))
    if note:
        warn(f"{path}: {note}")
    rows = known if note else slice(None)
    weights = None if contents.weights is None else contents.weights[rows]
    return Dataset(contents.X[rows], contents.Y[rows], contents.label_names, names, weights)


def known_rows(Y: Array, source: str) -> tuple[Array, str | None]:
    """The rows whose labels are all known, and a note if there are others."""
    known = np.flatnonzero(Y.min(axis=1, initial=0) != UNKNOWN)
    if not len(known):
        raise InputError(f"{source}: all {len(Y):,} rows have an unknown label, so there is nothing to learn from.")
    note = f"{len(Y) - len(known):,} of {len(Y):,} rows have an unknown label and are left out."
    return known, note if len(known) < len(Y) else None


def read_arff(file: ArffFile, labels: list[int], set_aside: frozenset[int] = frozenset()) -> Contents:
    chunks = list(file.chunks())
    if not chunks:
        raise InputError(f"{file.path} has no rows after its @data line.")
    lines = np.concatenate([chunk.lines for chunk in chunks])
    check_label_count(len(labels), file.path, len(lines))
    is_sparse = all(chunk.sparse for chunk in chunks)
    taken = set_aside.union(labels)
    features = [each for i, each in enumerate(file.attributes) if i not in taken and each.kind != "string"]
    names, levels = [each.name for each in features], [column_levels(each, is_sparse) for each in features]
    one_hot = OneHot(file, names, levels)
    X = sparse.vstack([one_hot.encode(chunk.cells) for chunk in chunks], format="csr")
    # A nominal attribute of thousands of values makes even a dense file too wide to hold densely.
    if not is_sparse and X.shape[0] * X.shape[1] <= max(10**7, 20 * sum(chunk.cells.nnz for chunk in chunks)):
        X = X.toarray()
    Y = np.concatenate([file.labels(chunk, labels) for chunk in chunks])
    weights = None
    if any(chunk.weights is not None for chunk in chunks):
        weights = np.concatenate([np.ones(len(b.lines)) if b.weights is None else b.weights for b in chunks])
    as_text = sorted(set_aside.union(chunks[0].strings))
    strings = {file.names[i]: [text for chunk in chunks for text in file.texts(chunk, i)] for i in as_text}
    return Contents(X, Y, [file.names[i] for i in labels], lines, weights, names, levels, strings)


def read_libsvm(path: PathLike, labels: LabelSpec = None) -> Contents:
    if labels is not None:
        raise InputError(f"{path} is a LIBSVM or XMC file, whose rows begin with their labels. Leave out --labels.")
    file = LibsvmFile(path)
    chunks = list(file.chunks())
    if not chunks:
        raise InputError(f"{path} has no rows.")
    X = sparse.vstack([chunk.features for chunk in chunks], format="csr")
    Y = sparse.vstack([chunk.labels for chunk in chunks], format="csr")
    if file.sizes:
        first, (_, width, n_labels) = 0, file.sizes
    else:
        first = int(X.indices.min(initial=1))
        width, n_labels = int(X.indices.max(initial=0)) + 1 - first, int(Y.indices.max(initial=-1)) + 1
    if not width or not n_labels:
        raise InputError(f"{path}: no row has a {'label' if width else 'feature'}.")
    check_label_count(n_labels, str(path), X.shape[0])
    lines = np.concatenate([chunk.lines for chunk in chunks])
    dense = window(Y, 0, n_labels).toarray().view(np.int8)
    return Contents(window(X, first, width), dense, [str(k) for k in range(n_labels)], lines, first_index=first)
