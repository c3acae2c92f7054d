"""Methods that encode label sets, learn to predict the code, and decode the prediction."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from labelcost.core.arrays import Array
from labelcost.methods.base.base_learner import Learner, LearnerMixin
from labelcost.methods.base.estimator import Estimator
from labelcost.methods.base.model import Model
from labelcost.methods.base.parameters import one_of
from labelcost.methods.base.task import Task
from labelcost.methods.embedding.blend import NONLINEAR_LEARNERS, fit_nonlinear
from labelcost.methods.embedding.model import CodedLabels, LabelCode


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """A code, and each row's target in it, (n, dimension)."""

    code: LabelCode
    targets: Array


class CodingEstimator(LearnerMixin, Estimator):
    """The base of the methods that regress on a code. A subclass says how to `_encode` a task.

    With no `estimator`, the built-in `learner` is "linear" (ridge, with C), "forest", "kernel" or their "blend".
    """

    learner: str
    keep_rows: bool

    def _fit(self, task: Task) -> Model:
        return self._fit_regressor(task, cache(self._encode))  # Each fold is encoded once for all values of C.

    def _encode(self, task: Task) -> EncodedRows:
        raise NotImplementedError

    def _fit_regressor(self, task: Task, encode: Callable[[Task], EncodedRows]) -> CodedLabels:
        learner_name = one_of("learner", self.learner, ("linear", *NONLINEAR_LEARNERS))
        if learner_name != "linear" and self.estimator is None:
            self.C_ = None
            encoded = encode(task)
            regressor = fit_nonlinear(learner_name, replace(task, keep_rows=bool(self.keep_rows)), encoded.targets)
            return CodedLabels(regressor, encoded.code, task.fixed)

        def fit(train: Task, learner: Learner) -> CodedLabels:
            encoded = encode(train)
            return CodedLabels(learner.regress(train.inputs, encoded.targets), encoded.code, train.fixed)

        return fit(task, self._learner(task, fit, "squared"))
