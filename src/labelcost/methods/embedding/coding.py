"""Methods that encode label sets, learn to predict the code, and decode the prediction."""

from collections.abc import Callable

from labelcost.arrays import Array
from labelcost.methods.base.estimator import Estimator, Learner, LearnerMixin
from labelcost.methods.base.model import Model
from labelcost.methods.base.parameters import one_of
from labelcost.methods.base.task import Task
from labelcost.methods.embedding.model import CodedLabels, LabelCode
from labelcost.methods.embedding.regressors import LEARNERS, fit_nonlinear


class CodingEstimator(LearnerMixin, Estimator):
    """With no `estimator`, the built-in `learner` is "linear" (ridge, with C), "forest", "kernel" or their "blend"."""

    learner: str

    def _fit(self, task: Task) -> Model:
        return self._learn(task, self._encode)

    def _encode(self, task: Task) -> tuple[LabelCode, Array]:
        """The code, and each row's target in it."""
        raise NotImplementedError

    def _learn(self, task: Task, encode: Callable[[Task], tuple[LabelCode, Array]]) -> CodedLabels:
        if one_of("learner", self.learner, ("linear", *LEARNERS)) != "linear" and self.estimator is None:
            code, targets = encode(task)
            self.C_ = None
            regressor = fit_nonlinear(self.learner, task.inputs, targets, task.seed, task.n_jobs, task.verbose)
            return CodedLabels(regressor, code, task.fixed)

        encoded: dict[Task, tuple[LabelCode, Array]] = {}

        def fit(train: Task, learner: Learner) -> CodedLabels:
            code, targets = encoded[train] = encoded.get(train) or encode(train)
            return CodedLabels(learner.regress(train.inputs, targets), code, train.fixed)

        return fit(task, self._learner(task, fit, "squared"))
