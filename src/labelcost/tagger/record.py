"""A fitted Tagger as the model file holds it. This module imports no scikit-learn."""

from dataclasses import dataclass
from typing import Any

from labelcost.features.schema import Schema
from labelcost.methods.base.record import EstimatorRecord
from labelcost.parts import Part


@dataclass(frozen=True, eq=False)
class TaggerRecord(Part, kind="tagger.record"):
    schema: Schema
    estimator: EstimatorRecord

    def __post_init__(self) -> None:
        self.require(isinstance(self.schema, Schema), "schema is not a schema")
        self.require(isinstance(self.estimator, EstimatorRecord), "estimator is not an estimator")
        predictor = self.estimator.predictor
        self.require(self.schema.n_features == predictor.n_features, "its schema and estimator differ in features")
        same_labels = tuple(self.schema.label_names) == tuple(predictor.label_names)
        self.require(same_labels, "its schema and estimator differ in labels")

    def restore(self) -> Any:
        from labelcost.tagger.tagger import Tagger

        return Tagger.of(self.schema, self.estimator.restore())
