"""The base learner of a method: a scikit-learn estimator of the user's, or the built-in linear one."""

from collections.abc import Callable
from typing import Any

from labelcost.core.errors import InputError
from labelcost.learners.linear.learner import LinearLearner
from labelcost.learners.sklearn_learner import SklearnLearner
from labelcost.methods.base.model import Model
from labelcost.methods.base.parameters import is_auto, number
from labelcost.methods.base.selection import choose_C
from labelcost.methods.base.task import Task

Learner = LinearLearner | SklearnLearner


class LearnerMixin:
    """For estimators with a base learner: a scikit-learn `estimator`, or else the built-in linear one with its `C`."""

    estimator: Any
    C: float | str

    @property
    def _is_built_in(self) -> bool:
        return self.estimator is None

    def _looks_for_near_copies(self, task: Task) -> bool:
        chooses_C = self._is_built_in and is_auto(self.C)
        return chooses_C or super()._looks_for_near_copies(task)  # type: ignore[misc]

    def _given_C(self) -> float | str | None:
        """The checked `C`, which may be "auto". It is None beside a scikit-learn estimator."""
        if not self._is_built_in:
            return None
        if is_auto(self.C):
            return "auto"
        return number('C, unless it is "auto",', self.C, 1e-12, 1e12)

    def _learner(self, task: Task, fit: Callable[[Task, Learner], Model], loss: str) -> Learner:
        """The base learner. If C is to be chosen, `fit` gives the models that are compared. This sets `C_`."""
        self.C_: float | None = None
        C = self._given_C()
        if C is None:
            return SklearnLearner(self.estimator, task.seed, task.n_jobs)
        if isinstance(C, str):
            C = choose_C(task, lambda train, tried: fit(train, LinearLearner(tried, loss, task.n_jobs)), loss)
        self.C_ = C
        return LinearLearner(C, loss, task.n_jobs)

    def _fit_with_learner(self, task: Task, fit: Callable[[Task, Learner], Model], loss: str) -> Model:
        return fit(task, self._learner(task, fit, loss))

    def _require_probabilities(self) -> None:
        if self.estimator is not None and not hasattr(self.estimator, "predict_proba"):
            raise InputError(
                f"this method needs probabilities, and {type(self.estimator).__name__} has no predict_proba. "
                "Wrap it in scikit-learn's CalibratedClassifierCV."
            )
