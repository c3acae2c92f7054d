"""The few rows of an evaluation that its report looks into, kept as their batches go by."""

import numpy as np

from labelcost.arrays import Array
from labelcost.costs import Cost
from labelcost.evaluation.assessment import Insight
from labelcost.features.occlusion import Rows
from labelcost.methods.base.predictor import Predictor
from labelcost.tagger.reasons import explain, leaning

_SAMPLE_OF_A_BATCH = 250


class Exhibits:
    def __init__(self) -> None:
        self._costliest: list[Rows] = []
        self._samples: list[Rows] = []
        self._numbers: list[int] = []
        self._n_rows = 0

    def add(self, rows: Rows, costliest: Array) -> None:
        n_rows = rows.X.shape[0]
        self._costliest.append(rows.take(costliest))
        self._samples.append(rows.take(np.arange(0, n_rows, -(-n_rows // _SAMPLE_OF_A_BATCH))))
        self._numbers += (self._n_rows + costliest).tolist()
        self._n_rows += n_rows

    def insight(self, predictor: Predictor, shown: Array, cost: Cost | None, n_jobs: int | None) -> Insight:
        """With reasons for those of the rows `shown` that were kept."""
        places, reasons = np.flatnonzero(np.isin(self._numbers, shown)), {}
        if len(places) and predictor.has_probabilities:
            explained = explain(predictor, Rows.joined(self._costliest).take(places), cost, None, n_jobs)
            reasons = {self._numbers[place]: own for place, own in zip(places.tolist(), explained, strict=True)}
        sample = Rows.joined(self._samples)
        return Insight(reasons, sample.schema.describe(), leaning(predictor, sample, n_jobs))
