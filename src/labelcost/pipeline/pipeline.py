"""The one fitted object behind the command line, `Tagger` and `compare`. It imports no scikit-learn."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from labelcost.columns.label_layout import LabelLayout
from labelcost.core.errors import InputError
from labelcost.core.parts import Part
from labelcost.costs import FormulaCost, Overlay
from labelcost.costs.goals import Goals
from labelcost.costs.price_columns import PriceColumns
from labelcost.costs.prices import SIDES
from labelcost.features.batches import Batch
from labelcost.features.dataset import plain_encoder
from labelcost.features.encoders import Encoder
from labelcost.features.matrix_columns import Attributes, Numbered
from labelcost.features.new_rows import read_batches
from labelcost.features.reading import read_all_rows
from labelcost.features.request import Request
from labelcost.features.schema import Schema
from labelcost.io.files import PathLike
from labelcost.io.libsvm import TAG_COLUMN
from labelcost.io.matrix_column import MATRIX_COLUMN
from labelcost.io.names import NameIndex
from labelcost.io.sources import open_table, source_format
from labelcost.methods.base.predictor import Predictor
from labelcost.methods.base.record import EstimatorRecord
from labelcost.pipeline.choices import TrainingChoices
from labelcost.pipeline.provenance import Provenance
from labelcost.pipeline.rates import UsualRates
from labelcost.store import read_part

_WAY_OUT = "A model from `labelcost train` or from a Tagger knows its columns by name."


@dataclass(frozen=True, eq=False)
class Pipeline(Part, kind="tagger.record"):
    """A `schema` that turns rows into features, and the `estimator` that was fitted on them.

    An estimator that was saved alone has no schema, and takes the features of a data set file by position.
    `renames` gives today's name of each tag that was renamed or merged, in this update or in an earlier one.
    The `provenance` and the labels' `usual_rates` are those of a pipeline from `train`, in this release or a later one.
    An update takes over the `choices`.
    """

    schema: Schema | None
    estimator: EstimatorRecord
    renames: dict[str, str] | None = None
    provenance: Provenance | None = None
    usual_rates: UsualRates | None = None
    choices: TrainingChoices | None = None

    def __post_init__(self) -> None:
        if self.schema is not None:
            same_features = self.schema.n_features == self.predictor.n_features
            self.require(same_features, "its schema and estimator differ in features")
            self.require(self.schema.labels.names == self.label_names, "its schema and estimator differ in labels")
        if self.choices:
            self.require(len(self.choices.titles) in (0, len(self.label_names)), "its titles are of other labels")
        if self.usual_rates:
            self.require(
                self.usual_rates.columns.max(initial=0) < len(self.label_names), "its rates are of other labels"
            )

    @classmethod
    def read(cls, path: PathLike) -> "Pipeline":
        part = read_part(path, (Pipeline, EstimatorRecord))
        return part if isinstance(part, Pipeline) else Pipeline(None, part)

    @property
    def predictor(self) -> Predictor:
        return self.estimator.predictor

    @property
    def label_names(self) -> tuple[str, ...]:
        return self.predictor.label_names

    def schema_for(self, request: Request) -> Schema:
        return self.schema or bare_schema(self.estimator, request)

    def price_columns(self, cost: Overlay | None = None) -> PriceColumns | None:
        """The columns that new rows need for the settings in force. A reduction has learnt its prices already."""
        return PriceColumns.of(self.predictor.settings(cost)) if self.predictor.has_probabilities else None

    def batches(self, request: Request, n_jobs: int | None = None) -> Iterator[Batch]:
        return read_batches(self.schema_for(request), request, n_jobs)

    def for_sharing(self) -> Self:
        """Whoever loads the model has another machine, and wants no progress bars."""
        params = self.estimator.params | {"n_jobs": None, "verbose": False}
        return replace(self, estimator=replace(self.estimator, params=params))

    def describe(self) -> dict[str, Any]:
        columns = self.schema.describe() if self.schema else []
        return (
            self.estimator.describe() | {"prices": self._describe_prices(), "columns": columns} | self._describe_goals()
        )

    def _describe_goals(self) -> dict[str, Any]:
        goals = self.predictor.cost.goals or Goals()
        return {
            "review": goals.review and {key: value for key, value in asdict(goals.review).items() if value is not None},
            "capacity": goals.capacity and "; ".join(goals.capacity.in_words()),
            "weight": self.schema and self.schema.weight,
        }

    def _describe_prices(self) -> dict[str, dict[str, float | str]] | None:
        cost = self.predictor.cost
        if not (isinstance(cost, FormulaCost) and cost.prices):
            return None
        tables = zip(SIDES, cost.stated_prices, strict=True)
        by_side = {side: table.as_stated() for side, table in tables if side != "hit" or not table.is_zero}
        return {
            name: {side: prices[column] for side, prices in by_side.items()}
            for column, name in enumerate(self.label_names)
        }


def bare_schema(record: EstimatorRecord, request: Request | None = None) -> Schema:
    """A schema for an estimator that was saved without one.

    For the file of a `request`, it lays out the features as `read_dataset` would. Without a request it is for dicts,
    whose keys are the columns of the frame that the estimator was fitted on, or else the features' numbers from 0.
    """
    predictor = record.predictor
    encoder: Encoder
    if request is None:
        encoder = _encoder_of_dicts(record)
        layout = LabelLayout(predictor.label_names)
    elif source_format(request.source) == "arff":
        encoder, layout = _arff_encoder_and_layout(predictor, request)
    elif source_format(request.source) == "libsvm":
        encoder = Numbered(MATRIX_COLUMN, _first_feature_number(request), predictor.n_features)
        layout = LabelLayout(predictor.label_names, TAG_COLUMN, (",",), keep_case=True, numbered=True)
    else:
        raise InputError(
            f"this model is a bare estimator, which reads ARFF and LIBSVM, but not {request.source}. {_WAY_OUT}"
        )
    return Schema((MATRIX_COLUMN,), (encoder,), (), layout)


def _encoder_of_dicts(record: EstimatorRecord) -> Encoder:
    names = tuple(record.fitted.get("feature_names_in_", ()))
    if not names:
        return Numbered(MATRIX_COLUMN, 0, record.predictor.n_features)
    return Attributes(MATRIX_COLUMN, names, levels=((),) * len(names), means=None, stays_sparse=False)


def _first_feature_number(request: Request) -> int:
    """A LIBSVM file numbers its features from 1, unless any row has a feature 0."""
    table = open_table(request.source, request.options)
    column = table.names.index(MATRIX_COLUMN)
    matrices: Iterator[Any] = (chunk.cells[column] for chunk in table.chunks)
    return min((Numbered.fit(MATRIX_COLUMN, matrix).first for matrix in matrices), default=1)


def _arff_encoder_and_layout(predictor: Predictor, request: Request) -> tuple[Encoder, LabelLayout]:
    names = predictor.label_names
    labels = request.labels
    attributes = NameIndex(open_table(request.source, request.options, names, only_those=True).names)
    if labels is None and None not in map(attributes.get, names):
        labels = names
    batch = read_all_rows(request.source, labels, request.options)
    encoder = plain_encoder(batch)
    n_labels = batch.labels.n_labels
    if encoder.width != predictor.n_features or (request.with_labels and n_labels != len(names)):
        raise InputError(
            f"{request.source} has {encoder.width} features and {n_labels} labels, "
            f"but the model was trained on {predictor.n_features} and {len(names)}. {_WAY_OUT}"
        )
    return encoder, batch.table.layout or LabelLayout(names)
