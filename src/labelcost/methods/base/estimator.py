"""What all estimators share: scikit-learn's contract, and the steps of a fit."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from labelcost.core.arrays import Array, Matrix, Seed
from labelcost.core.errors import InputError
from labelcost.core.feature_matrix import feature_matrix
from labelcost.core.keywords import keyword
from labelcost.core.limits import MAX_DENSE_LABELS, MAX_LABEL_CELLS
from labelcost.core.tensors import without_tensors
from labelcost.costs import Cost, CostLike, RowPrices, Rules, get_cost
from labelcost.costs.price_columns import PriceColumns
from labelcost.costs.row_prices import formula_values
from labelcost.decision import Decision, prepare
from labelcost.decision.held_out import fit_surrogates
from labelcost.decision.surrogates import needs_surrogate, with_surrogate
from labelcost.labels.labels import Labels
from labelcost.labels.sets import as_dense, fits_densely
from labelcost.metadata import Metadata
from labelcost.methods.base.certifying import certified_on, keeps_rows_out, split_for_certifying
from labelcost.methods.base.deciders import rules_under
from labelcost.methods.base.fitting import (
    GOALS_IN_WORDS,
    FittedModel,
    cross_validate,
    held_out_cost,
    make_predictor,
    on_fair_rows,
    require_fair_rows,
    stored_held_out,
)
from labelcost.methods.base.imputation import imputed
from labelcost.methods.base.inputs import (
    binary_column,
    cv_groups_of,
    learnable_rows,
    multilabel_classes,
    parse_targets,
    row_weights,
    warn_of_constant_labels,
    warn_of_illegal_rows,
)
from labelcost.methods.base.merging import canonical, with_copies_together
from labelcost.methods.base.model import Model
from labelcost.methods.base.parameters import seed_of
from labelcost.methods.base.predictor import Predictor
from labelcost.methods.base.record import EstimatorRecord, record_of, refuse_code
from labelcost.methods.base.selection import held_out_by_logistic_regression
from labelcost.methods.base.task import Task
from labelcost.parallel.executor import Executor
from labelcost.parallel.threads import one_blas_thread, thread_count
from labelcost.validation.groups import encode_groups


class TreeSettings(NamedTuple):
    """As the parameters of `LabelTree`."""

    n_trees: int
    C: float = 0.5
    beam: int = 10


class Estimator(ClassifierMixin, BaseEstimator):
    """The base of every method. It checks the input, makes a `Task` of it, and keeps the fitted `predictor_`.

    A method defines `_fit`, which gives a model. One that validates itself defines `_fit_and_validate` instead.
    """

    cost: CostLike
    rules: Rules | None
    random_state: Seed
    n_jobs: int | None
    verbose: bool

    # Whether `_fit` can take unknown cells. If it cannot, they are imputed first.
    learns_from_known_cells = False
    # Whether its features are another model's scores, which the pipeline must then read as such.
    learns_from_scores = False
    # Whether it can do without a dense matrix of the labels.
    scales_to_many_labels = False
    # Whether an encoder lets it give a label that has no example.
    gives_labels_by_name = False
    # Groups are asked for by default, so that those routed to a splitter are no error here, and protect the model too.
    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, label_names: Sequence[str] | None = None, groups: Any = None
    ) -> Self:
        """Train the model on features `X` and labels `y`.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, d)
            NaN is a missing value. If a price is a formula of columns, those must be columns of this data frame.
        y : array-like, data frame or sparse matrix of shape (n, K)
            0 and 1, with one column for each label. NaN is an unknown cell. A vector of two classes is a binary
            problem.
        sample_weight : array-like of shape (n,), optional
        label_names : sequence of K str, optional
            The names by which prices and rules refer to the labels. The default is a data frame's column names, or else
            the column numbers. A data frame's columns are matched to these names. If none of them matches, the columns
            are renamed in order.
        groups : array-like of shape (n,), optional
            Rows with equal values, such as one customer's, stay together in every internal split. So do near copies.

        Examples
        --------
        >>> import labelcost as lc
        >>> X, Y = [[0], [1], [4], [5]], [[1, 0], [1, 0], [0, 1], [0, 1]]
        >>> lc.BinaryRelevance(C=10).fit(X, Y, label_names=["low", "high"]).label_names_
        ['low', 'high']
        """
        features = self._start_fit(X)
        price_columns = PriceColumns.for_training(get_cost(self.cost))
        prices = price_columns.split_frame(X)[0] if price_columns else None
        X = features
        if label_names is None and not hasattr(y, "columns"):
            label_names = get_cost(self.cost).label_names
        labels, classes = parse_targets(y, label_names)
        metadata = Metadata(groups=None if groups is None else encode_groups(groups, X.shape[0]))
        task = self._make_task(X, labels, sample_weight, metadata, None, prices)
        sparse_output = sparse.issparse(y) and not fits_densely(*labels.shape)
        return self._finish_fit(self._fit_task(task), classes, sparse_output)

    def fit_labels(
        self,
        X: Matrix,
        labels: Labels,
        weights: Array | None = None,
        metadata: Metadata | None = None,
        executor: Executor | None = None,
        prices: RowPrices | None = None,
    ) -> Self:
        """Internal: `fit` for rows that came from a table. Their groups are in the `metadata`."""
        X = self._start_fit(X)
        task = self._make_task(X, labels, weights, metadata or Metadata(), executor, prices)
        sparse_output = not fits_densely(*labels.shape)
        return self._finish_fit(self._fit_task(task), multilabel_classes(labels.n_labels), sparse_output)

    def adopt(self, predictor: Predictor) -> None:
        """Internal: take a predictor that was made without labels, in place of a fit."""
        self._start_fit(sparse.csr_matrix((1, predictor.n_features), dtype=np.float32))
        self._finish_fit(predictor, multilabel_classes(predictor.model.n_labels), sparse_output=False)

    def check_scale(self, n_rows: int, n_labels: int) -> None:
        """Internal: refuse, before any work, more labels than the method can hold."""
        if not (self.scales_to_many_labels or fits_densely(n_rows, n_labels)):
            raise InputError(
                f"{type(self).__name__} takes at most {MAX_DENSE_LABELS:,} labels and {MAX_LABEL_CELLS:,} label cells "
                f"(rows times labels), but there are {n_labels:,} labels and {n_rows:,} rows. "
                f"Use the default method, or {keyword('method', 'plt')}."
            )

    def needs_label_trees(self, n_rows: int, n_labels: int) -> bool:
        """Internal: whether label trees will learn a table of this size, whatever its features are."""
        return False

    def prefers_label_trees(self, labels: Labels, features_are_sparse: bool) -> bool:
        """Internal: whether label trees will learn these labels from such features."""
        return self.needs_label_trees(*labels.shape)

    def label_tree_settings(self) -> TreeSettings:
        """Internal: the checked settings of a method that can fit label trees."""
        raise NotImplementedError

    def finish_with(self, held: Task, fitted: FittedModel) -> Self:
        """Internal: take on a model that was fitted elsewhere, whose held-out rows are those of the `held` task."""
        self._start_fit(held.X)
        predictor = self._predictor_of(replace(held, cost=held.cost.without_capacity()), fitted)
        sparse_output = not fits_densely(*held.labels.shape)
        return self._finish_fit(predictor.for_new_rows(held.cost), multilabel_classes(held.n_labels), sparse_output)

    def set_held_out_cost(self, cost: float, n_rows: int) -> None:
        """Internal: record the mean cost on so many rows that the model did not learn from."""
        self.held_out_cost_ = cost
        self.held_out_rows_ = n_rows

    def predict(self, X: Any, cost: CostLike | None = None, rules: Rules | None = None) -> Array:
        """Predict the allowed label set with the lowest expected cost for each row.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, d)
        cost : str, path, Prices, Cost or callable, optional
            It overrides the model's saved settings. Only a method with probabilities accepts another cost.
        rules : Rules, optional
            Each rule that you give replaces the saved rule of that name. False removes a saved rule.

        Returns
        -------
        ndarray of shape (n, K)
            It is a CSR matrix if `fit` got a sparse `y` with more than 20,000 labels or 4 billion cells.

        Examples
        --------
        >>> import labelcost as lc
        >>> X, Y = [[0], [1], [4], [5]], [[1, 0], [1, 0], [0, 1], [0, 1]]
        >>> model = lc.BinaryRelevance(C=10).fit(X, Y)
        >>> model.predict([[1]]).tolist(), model.predict([[1]], cost="1000*fn + fp").tolist()
        ([[1, 0]], [[1, 1]])
        """
        features = self._features(X)
        sets = self._output(
            self.predictor_.predict(features, self._settings_for(X, cost, rules), None, self.n_jobs)
        ).astype(np.intp)
        if self._is_multilabel:
            return sets
        positive = len(self.classes_) - 1  # Training may have seen only one class.
        return self.classes_[sets[:, 0] * positive]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean cost of the model's answers, negated so that higher is better.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, d)
        y : array-like, data frame or sparse matrix of shape (n, K)
            Cells that are NaN are not counted. A data frame's columns are matched by name.
        sample_weight : array-like of shape (n,), optional

        Examples
        --------
        >>> import labelcost as lc
        >>> X, Y = [[0], [1], [4], [5]], [[1, 0], [1, 0], [0, 1], [0, 1]]
        >>> lc.BinaryRelevance(C=10, cost="hamming").fit(X, Y).score([[0], [5]], [[1, 0], [1, 1]])
        -0.25
        """
        features = self._features(X)
        truth = y if self._is_multilabel else binary_column(y, self.classes_)
        cost = self._settings_for(X, None, None)
        predicted = self.predictor_.predict(features, cost, n_jobs=self.n_jobs)
        return -(cost or self.predictor_.cost).mean(truth, predicted, sample_weight)

    @property
    def label_names_(self) -> list[str]:
        return list(self.predictor_.label_names)

    def to_record(self) -> EstimatorRecord:
        """Internal: what a model file holds."""
        if not self.__sklearn_is_fitted__():
            raise InputError(f"this {type(self).__name__} is not fitted. Call fit before saving it.")
        refuse_code(self)
        return record_of(self)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self._is_built_in
        tags.target_tags.multi_output = True
        tags.target_tags.single_output = True
        tags.classifier_tags.multi_label = True
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True
        return tags

    # What a method defines.

    def _fit(self, task: Task) -> Model:
        """Fit the model. The task's cost is one of single rows, and has no goals."""
        raise NotImplementedError

    def _fit_and_validate(self, task: Task) -> FittedModel:
        """Fit the model, and predict held-out rows. By default those are predicted only if the goals need them."""
        # A reduction is trained for its cost, so the surrogate must be learnt first, from another model.
        surrogates = fit_surrogates(task.cost, lambda: held_out_by_logistic_regression(task))
        row_cost = replace(with_surrogate(task.cost, surrogates), goals=None)
        learning = replace(task, cost=row_cost)
        held_out = None
        if task.cost.goals and task.cost.goals.need_labelled_rows:
            held_out = cross_validate(learning, self._impute_and_fit)
        return FittedModel(self._impute_and_fit(learning), held_out, surrogates=surrogates)

    def _looks_for_near_copies(self, task: Task) -> bool:
        """Whether to look for near copies. They matter where anything is chosen on held-out rows."""
        goals = task.cost.goals
        return needs_surrogate(task.cost) or bool(goals and goals.need_labelled_rows)

    def _uses_label_trees(self, task: Task) -> bool:
        """Whether label trees are to learn this task. The answer becomes its `for_label_trees`."""
        return self.needs_label_trees(*task.labels.shape)

    @property
    def _takes_row_prices(self) -> bool:
        """Whether a mistake's price may differ from row to row. Probabilities do not depend on the prices."""
        return hasattr(self, "predict_proba")

    @property
    def _is_built_in(self) -> bool:
        """Whether all that learns is labelcost's own, and not a scikit-learn estimator of the user's."""
        return True

    # The steps of a fit.

    def _start_fit(self, X: Any) -> Matrix:
        """Forget any earlier fit, so that one which fails leaves no model, and return the checked features."""
        thread_count(self.n_jobs)
        for name in "predictor_", "sparse_output_", "held_out_cost_", "held_out_rows_":
            if hasattr(self, name):
                delattr(self, name)
        return self._features(X, reset=True)

    def _make_task(
        self,
        X: Matrix,
        labels: Labels,
        weights: Any,
        metadata: Metadata,
        executor: Executor | None,
        prices: RowPrices | None,
    ) -> Task:
        """The checked task, without the rows that can teach nothing."""
        n_rows = X.shape[0]
        if len(labels) != n_rows:
            raise InputError(
                f"X has {n_rows} rows but Y has {len(labels)}, so row {min(n_rows, len(labels))} is missing from one "
                "of them."
            )
        self.check_scale(*labels.shape)
        weights = row_weights(weights, n_rows)
        cost, rules = prepare(self.cost, self.rules, labels.names)
        if cost.n_rows is not None or (rules and rules.banned is not None):
            raise InputError(
                "prices and banned labels that differ by row cannot be given in training. Give them when you predict. "
                "To train with each row's own prices, write them as formulas of its columns."
            )
        for formula in cost.without_capacity().formulas:
            formula_values(formula, prices)  # It refuses rows that came without their prices.
        if cost.varies_by_row and not self._takes_row_prices:
            raise InputError(
                f"{type(self).__name__} learns one cost for all rows, so it cannot use prices from columns. "
                f"Use {keyword('method', 'auto')}, or give the prices as numbers."
            )
        task = Task(
            X,
            labels,
            weights,
            cost.with_prices(prices),
            rules,
            seed=seed_of(self.random_state),
            n_jobs=self.n_jobs,
            verbose=bool(self.verbose),
            metadata=metadata,
            cv_groups=cv_groups_of(metadata.groups, n_rows),
            executor=executor,
        )
        task = learnable_rows(replace(task, for_label_trees=self._uses_label_trees(task)))
        if metadata.hierarchy and rules:  # This refuses rules that contradict the hierarchy.
            prepare("hamming", rules_under(metadata.hierarchy, rules, labels.names), labels.names)
        if cost.goals and not hasattr(self, "predict_proba"):
            raise InputError(
                f"targets, review and caps need probabilities, and {type(self).__name__} has none. Use auto, pcc or br."
            )
        if cost.goals and cost.goals.need_labelled_rows:
            require_fair_rows(task.metadata.is_fair, GOALS_IN_WORDS)
        warn_of_constant_labels(task, self.gives_labels_by_name and not task.for_label_trees)
        warn_of_illegal_rows(task)
        return task

    def _fit_task(self, task: Task) -> Predictor:
        """A scikit-learn estimator of the user's gets the rows as they were given: in their order, and not merged."""
        cost = task.cost
        if cost.goals and cost.goals.capacity:
            task = replace(task, cost=cost.without_capacity())
        with one_blas_thread():
            if self._is_built_in:
                task = canonical(task)
            if keeps_rows_out(task):
                return self._fit_and_certify(task).for_new_rows(cost)
            if self._looks_for_near_copies(task):
                task = with_copies_together(task, merge=self._is_built_in)
            return self._fit_predictor(task).for_new_rows(cost)

    def _fit_predictor(self, task: Task) -> Predictor:
        return self._predictor_of(task, on_fair_rows(task, self._fit_and_validate(task)))

    def _predictor_of(self, task: Task, fitted: FittedModel) -> Predictor:
        predictor = make_predictor(task, fitted)
        estimate = held_out_cost(predictor, fitted, task.n_jobs)
        if estimate:
            self.set_held_out_cost(estimate.cost, estimate.n_rows)
        return predictor

    def _fit_and_certify(self, task: Task) -> Predictor:
        """Fit on some of the rows, and certify the targets on the others."""
        # New rows will not be merged with their near copies, so the certifying rows are not either.
        together = with_copies_together(task, merge=False) if self._looks_for_near_copies(task) else task
        has_copies = together is not task
        learning, certifying = split_for_certifying(together)
        if has_copies and self._is_built_in:
            learning = with_copies_together(learning)
        predictor = self._fit_predictor(learning)

        out_of_fold = stored_held_out(predictor)
        if out_of_fold is None:
            learning = replace(learning, cost=with_surrogate(learning.cost, predictor.surrogates))
            # A copy is fitted, because a fit sets attributes such as `C_`.
            out_of_fold = cross_validate(learning, copy(self)._impute_and_fit).under(predictor.hierarchy)
        predictor = certified_on(certifying, predictor, out_of_fold)
        assert predictor.policy is not None
        self.set_held_out_cost(predictor.policy.findings["cost"], predictor.policy.findings["rows"])
        return predictor

    def _impute_and_fit(self, task: Task) -> Model:
        """Cells are imputed this late so that held-out rows are scored on their known cells alone."""
        return self._fit(task if self.learns_from_known_cells else imputed(task))

    def _finish_fit(self, predictor: Predictor, classes: Array, sparse_output: bool) -> Self:
        self.classes_ = classes
        self.predictor_ = predictor
        if sparse_output:  # The attribute is absent otherwise, and so from the model file too.
            self.sparse_output_ = True
        return self

    # Input and output at prediction.

    def _features(self, X: Any, reset: bool = False) -> Matrix:
        if not reset:
            check_is_fitted(self)
        X = without_tensors(X)
        dtypes = [np.float64, np.float32]
        checked = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=dtypes, ensure_all_finite=False)
        return feature_matrix(checked)

    def _settings_for(self, X: Any, cost: CostLike | None, rules: Rules | None) -> Cost | None:
        """The settings in force, with the prices of the rows of `X` if they need any."""
        settings = self.predictor_.settings(cost, rules)
        if price_columns := PriceColumns.of(settings):
            return settings.with_prices(price_columns.split_frame(X)[0])
        return None if cost is None and rules is None else settings  # None keeps the cached decider.

    @property
    def _is_multilabel(self) -> bool:
        """Whether `fit` was given a matrix of labels, and not a vector of two classes."""
        return bool(self.classes_.ndim == 2)

    @property
    def _has_dense_output(self) -> bool:
        return not hasattr(self, "sparse_output_")

    def _output(self, sets: Matrix) -> Matrix:
        return as_dense(sets) if self._has_dense_output else sets


class DistributionEstimator(Estimator):
    """The base of the methods that give probabilities, and so can meet any cost at prediction."""

    def predict_proba(self, X: Any) -> Array:
        """The probability of each label.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, d)

        Returns
        -------
        ndarray of shape (n, K)
            If `predict` returns a CSR matrix, so does this. It then holds only each row's most likely labels.

        Examples
        --------
        >>> import labelcost as lc
        >>> X, Y = [[0], [1], [4], [5]], [[1, 0], [1, 0], [0, 1], [0, 1]]
        >>> lc.BinaryRelevance(C=10).fit(X, Y).predict_proba([[2.5]]).round(1)
        array([[0.5, 0.5]])
        """
        X = self._features(X)
        probabilities = self.predictor_.predict_proba(X, self.n_jobs, dense=self._has_dense_output)
        if self._is_multilabel:
            return probabilities
        of_both_classes = np.hstack([1 - probabilities, probabilities])
        return of_both_classes[:, -len(self.classes_) :]

    def decide(
        self, X: Any, cost: CostLike | None = None, rules: Rules | None = None, *, runner_up: bool = False
    ) -> Decision:
        """The label sets of `predict`, with their expected costs.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, d)
        cost, rules : optional
            As for `predict`.
        runner_up : bool, default=False
            Whether to also find each row's second cheapest set.

        Returns
        -------
        Decision

        Examples
        --------
        >>> import labelcost as lc
        >>> X, Y = [[0], [1], [4], [5]], [[1, 0], [1, 0], [0, 1], [0, 1]]
        >>> lc.BinaryRelevance(C=10).fit(X, Y).decide([[2.5]], "5*fn + fp").expected_cost.round(1)
        array([1.])
        """
        features = self._features(X)
        decision = self.predictor_.decide(features, self._settings_for(X, cost, rules), None, runner_up, self.n_jobs)
        return replace(decision, labels=self._output(decision.labels), runner_up=self._output(decision.runner_up))
