"""The one fitted object behind the command line, `Tagger` and `compare`. It imports no scikit-learn."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from labelcost.costs import FormulaCost
from labelcost.features.batches import Batch, Request, read_batches
from labelcost.features.schema import Schema
from labelcost.io.files import PathLike
from labelcost.methods.base.predictor import Predictor
from labelcost.methods.base.record import EstimatorRecord
from labelcost.parts import Part
from labelcost.store import read_part
from labelcost.tagger.bare import bare_schema


@dataclass(frozen=True, eq=False)
class Pipeline(Part, kind="tagger.record"):
    """A `schema` that turns rows into features, and the `estimator` that was fitted on them.

    An estimator that was saved alone has no schema, and takes the features of a data set file by position.
    """

    schema: Schema | None
    estimator: EstimatorRecord

    def __post_init__(self) -> None:
        if self.schema is not None:
            same_features = self.schema.n_features == self.predictor.n_features
            self.require(same_features, "its schema and estimator differ in features")
            self.require(self.schema.labels.names == self.label_names, "its schema and estimator differ in labels")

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
        return self.schema or bare_schema(self.predictor, request)

    def batches(self, request: Request, n_jobs: int | None = None) -> Iterator[Batch]:
        return read_batches(self.schema_for(request), request, n_jobs)

    def for_sharing(self) -> Self:
        """Whoever loads the model has another machine, and wants no progress bars."""
        params = self.estimator.params | {"n_jobs": None, "verbose": False}
        return replace(self, estimator=replace(self.estimator, params=params))

    def describe(self) -> dict[str, Any]:
        cost, prices = self.predictor.cost, None
        if isinstance(cost, FormulaCost) and cost.prices:
            table = zip(self.label_names, *(side[0].tolist() for side in cost.price_table), strict=True)
            prices = {name: {"miss": miss, "false_alarm": false_alarm} for name, miss, false_alarm in table}
        return self.estimator.describe() | {"prices": prices, "columns": self.schema.describe() if self.schema else []}
