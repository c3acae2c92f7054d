"""A schema for an estimator that was saved with none. It lays a file out as `read_dataset` would."""

from labelcost.columns.label_layout import LabelLayout
from labelcost.errors import InputError
from labelcost.features.batches import Request
from labelcost.features.bundles import Numbered
from labelcost.features.dataset import plain_encoder
from labelcost.features.reading import read_examples
from labelcost.features.schema import Schema
from labelcost.io.bundle import BUNDLE
from labelcost.io.libsvm import TAG_COLUMN
from labelcost.io.names import NameIndex
from labelcost.io.sources import open_table, source_format
from labelcost.methods.base.predictor import Predictor

_WAY_OUT = "A model from `labelcost train` or from a Tagger knows its columns by name."


def bare_schema(predictor: Predictor, request: Request) -> Schema:
    kind = source_format(request.source)
    if kind not in ("arff", "libsvm"):
        raise InputError(
            f"this model is a bare estimator, which reads ARFF and LIBSVM, but not {request.source}. {_WAY_OUT}"
        )
    return (_arff_schema if kind == "arff" else _libsvm_schema)(predictor, request)


def _libsvm_schema(predictor: Predictor, request: Request) -> Schema:
    bundles = (chunk.cells[-1] for chunk in open_table(request.source, request.options).chunks)
    first = min((Numbered.fit(BUNDLE, bundle).first for bundle in bundles), default=1)  # type: ignore[arg-type]
    labels = LabelLayout(predictor.label_names, TAG_COLUMN, (",",), keep_case=True, numbered=True)
    return Schema((BUNDLE,), (Numbered(BUNDLE, first, predictor.n_features),), (), labels)


def _arff_schema(predictor: Predictor, request: Request) -> Schema:
    names = predictor.label_names
    found = NameIndex(open_table(request.source, request.options, names, only_those=True).names)
    labels = names if request.labels is None and None not in map(found.get, names) else request.labels
    examples = read_examples(request.source, labels, request.options)
    encoder, n_labels = plain_encoder(examples), len(examples.labels.names)
    if encoder.width != predictor.n_features or (request.with_labels and n_labels != len(names)):
        raise InputError(
            f"{request.source} has {encoder.width} features and {n_labels} labels, "
            f"but the model was trained on {predictor.n_features} and {len(names)}. {_WAY_OUT}"
        )
    return Schema((BUNDLE,), (encoder,), (), examples.layout or LabelLayout(names))
