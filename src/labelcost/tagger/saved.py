"""A model file opened for prediction. It works from the record, so that scikit-learn is never imported."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from labelcost.costs import Prices
from labelcost.errors import InputError
from labelcost.features.schema import Batch, Schema
from labelcost.io.files import PathLike
from labelcost.io.options import ReadOptions
from labelcost.methods.base.predictor import Predictor
from labelcost.methods.base.record import EstimatorRecord
from labelcost.store import read_record
from labelcost.tagger.bare import bare_batches
from labelcost.tagger.record import TaggerRecord


@dataclass(frozen=True, eq=False)
class SavedModel:
    """`schema` is None for an estimator that was saved alone, with no Tagger round it."""

    estimator: EstimatorRecord
    schema: Schema | None

    @classmethod
    def read(cls, path: PathLike) -> "SavedModel":
        record = read_record(path)
        if isinstance(record, TaggerRecord):
            return cls(record.estimator, record.schema)
        if isinstance(record, EstimatorRecord):
            return cls(record, None)
        raise InputError(f"{path} holds no Tagger and no estimator.")

    @property
    def predictor(self) -> Predictor:
        return self.estimator.predictor

    def batches(
        self, data: PathLike, reading: dict[str, Any], labels: Any = None, with_labels: bool = False
    ) -> Iterator[Batch]:
        if self.schema is None:
            return bare_batches(data, self.predictor.label_names, self.predictor.n_features, labels, with_labels)
        return self.schema.batches(data, ReadOptions(**reading), labels=labels, with_labels=with_labels)

    def describe(self) -> dict[str, Any]:
        prices = getattr(self.predictor.cost, "prices", None)
        return self.estimator.describe() | {
            "prices": prices and _price_list(prices, self.predictor.label_names),
            "columns": [] if self.schema is None else self.schema.describe(),
        }


def _price_list(prices: Prices, names: tuple[str, ...]) -> dict[str, dict[str, float]]:
    miss, false_alarm = (side[0].tolist() for side in prices.table(names))
    return {name: {"miss": miss[k], "false_alarm": false_alarm[k]} for k, name in enumerate(names)}
