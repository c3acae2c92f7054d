"""Rows for an estimator that has no schema. They are laid out as `read_dataset` would lay them out."""

from collections.abc import Iterator, Sequence
from typing import Any

from labelcost.columns.label_cells import Labels
from labelcost.errors import InputError
from labelcost.features.dataset import read_arff
from labelcost.features.dataset_schemas import LibsvmSchema
from labelcost.features.schema import Batch
from labelcost.io.arff.file import ArffFile
from labelcost.io.files import PathLike
from labelcost.io.formats import file_format
from labelcost.io.libsvm import LibsvmFile

_WAY_OUT = "A model from `labelcost train` or from a Tagger knows its columns by name."


def bare_batches(
    path: PathLike, label_names: Sequence[str], n_features: int, labels: Any, with_labels: bool
) -> Iterator[Batch]:
    kind = file_format(path)
    if kind == "libsvm":
        file = LibsvmFile(path)
        from_zero = any(file.sizes or (chunk.features.indices == 0).any() for chunk in file.chunks())
        schema = LibsvmSchema(tuple(label_names), 0 if from_zero else 1, n_features)
        return schema.batches(path, labels=labels, with_labels=with_labels)
    if kind != "arff":
        raise InputError(f"this model is a bare estimator, which reads ARFF and LIBSVM, but not {path}. {_WAY_OUT}")
    return iter([_arff_batch(ArffFile(path), label_names, n_features, labels, with_labels)])


def _arff_batch(file: ArffFile, label_names: Sequence[str], n_features: int, labels: Any, with_labels: bool) -> Batch:
    if labels is None and set(label_names) <= set(file.names):
        labels = list(label_names)
    if labels is None and not with_labels and file.declared_labels() is None:
        columns = []
    else:
        columns = file.label_columns(labels)
    contents = read_arff(file, columns)
    if contents.X.shape[1] != n_features or (with_labels and len(columns) != len(label_names)):
        raise InputError(
            f"{file.path} has {contents.X.shape[1]} features and {len(columns)} labels, "
            f"but the model was trained on {n_features} and {len(label_names)}. {_WAY_OUT}"
        )
    truth = Labels(contents.Y) if with_labels else None
    return Batch.of(contents.X, {}, 0, [f"line {line}" for line in contents.lines], truth)
