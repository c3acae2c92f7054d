"""A new model against an old one, on the same rows and under one cost."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from labelcost.columns.groups import group_codes
from labelcost.columns.tag_column import tag_key
from labelcost.core.arrays import Array, Matrix
from labelcost.core.errors import InputError, listing, warn
from labelcost.core.keywords import keyword
from labelcost.costs import Cost
from labelcost.costs.relabelling import for_other_labels
from labelcost.evaluation.answering import LabelledRows, cost_to_decide_for, group_cells, groups_of
from labelcost.evaluation.assessment import Assessment, ModelOutputs
from labelcost.features.fingerprints import row_hashes
from labelcost.features.request import Request
from labelcost.io.sources import source_name
from labelcost.labels.sets import as_sparse, column_sums, multiply, row_sums, sets_at, vstack
from labelcost.methods.base.predictor import Predictor
from labelcost.pipeline.outputs import label_lists
from labelcost.pipeline.pipeline import Pipeline

_OLD = "the old model"


@dataclass(frozen=True, eq=False)
class PairedAssessment:
    """Two assessments of the same truth, with the same cost, weights and groups. A gain above 0 is the `new` one's."""

    new: Assessment
    old: Assessment

    @cached_property
    def summary(self) -> dict[str, Any]:
        """As `evaluate` writes it in JSON, under "against"."""
        difference = self.old.net_cost.jackknife().minus(self.new.net_cost.jackknife())
        return {
            "cost": self.old.mean_cost,
            "gain": self.old.mean_cost - self.new.mean_cost,
            "interval": difference.interval(),
            "worse_labels": self._worse_labels(),
            "changed_rows": self._changed_rows(),
        }

    @cached_property
    def changed(self) -> Array:
        """The rows whose labels differ, or that only one model sends to review, from the largest loss on."""
        differs = (row_sums(self.new.predicted != self.old.predicted) > 0) | (self.new.reviewed != self.old.reviewed)
        rows = np.flatnonzero(differs)
        return rows[np.argsort(self._row_gains[rows], kind="stable")]

    @cached_property
    def _row_gains(self) -> Array:
        return np.asarray(self.old.net_row_costs - self.new.net_row_costs)

    def _worse_labels(self) -> list[dict[str, Any]]:
        """The labels whose mistakes now cost more, from the largest loss on."""
        old_mistakes, new_mistakes = (
            as_sparse(each.known_predictions != each.truth.true) for each in (self.old, self.new)
        )
        n_kept = column_sums(multiply(old_mistakes, new_mistakes))
        n_fixed = (column_sums(old_mistakes) - n_kept).tolist()
        n_broken = (column_sums(new_mistakes) - n_kept).tolist()
        lines = []
        for old, new, fixed, broken in zip(self.old.per_label, self.new.per_label, n_fixed, n_broken, strict=True):
            old_cost, cost = (each["miss_cost"] + each["false_alarm_cost"] for each in (old, new))
            # Where mistakes interact, a label's part can rise through the other labels' answers alone.
            if broken and cost > old_cost and not np.isclose(cost, old_cost, atol=0):
                line = {"label": new["label"], "gain": old_cost - cost, "fixed": fixed, "broken": broken}
                for score in "precision", "recall":
                    line |= {score: new[score], f"old_{score}": old[score]}
                lines.append(line)
        return sorted(lines, key=lambda line: line["gain"])

    def _changed_rows(self) -> list[dict[str, Any]]:
        rows = self.changed
        details = self.new.rows
        new = self.new.predicted[rows]
        old = self.old.predicted[rows]
        columns = {
            "row": [details.number(row) for row in rows.tolist()],
            "id": [details.names[row] or None if details.names else None for row in rows.tolist()],
            "added": label_lists(as_sparse(new > old), self.new.truth.names),
            "removed": label_lists(as_sparse(new < old), self.new.truth.names),
            "gain": self._row_gains[rows].tolist(),
        }
        if self.new.cost.review:
            columns |= {"review": self.new.reviewed[rows].tolist(), "old_review": self.old.reviewed[rows].tolist()}
        return [dict(zip(columns, line, strict=True)) for line in zip(*columns.values(), strict=True)]


def check_comparable(new: Pipeline, old: Pipeline) -> None:
    """Refuse two models whose answers cannot be set side by side."""
    later_names = {*_todays_names(old, new)} - {*new.label_names}
    if renamed := [name for name in old.label_names if name in later_names]:
        raise InputError(
            f"the model in {keyword('against')} is the newer one: it has renamed tags of the other to "
            f"{listing(renamed)}. Evaluate the newer model against the older one."
        )
    if (_columns_among(new.label_names, new, old) < 0).all():
        raise InputError(
            "the two models share no tag, so they cannot be compared. "
            f"One has {listing(new.label_names, 4)}, and the other has {listing(old.label_names, 4)}. "
            f"If tags were renamed, train the new model with {keyword('from_model')} and {keyword('rename')}."
        )


def assess_against(
    assessment: Assessment, new: Pipeline, old: Pipeline, request: Request, settings: Cost, n_jobs: int | None
) -> PairedAssessment:
    """Run the `old` model on the rows of the `new` one's `assessment`, which was made under these `settings`."""
    columns = _columns_among(assessment.truth.names, new, old)
    cost, cautions = _cost_for_old_model(old, settings, _columns_among(new.label_names, new, old))
    cautions += _differences_in_labels(new, old, columns, assessment.truth.n_true_by_label)
    request = replace(request, with_labels=True).for_cost(cost)
    # The labels are read as the new model reads them, so that both models get the same rows.
    schema = replace(old.schema_for(request), labels=new.schema_for(request).labels)
    source = source_name(request.source)

    answers, reviews, hashes, numbers, cells = [], [], [], [], []
    try:
        table = LabelledRows(schema, request, cost.n_rows is not None, n_jobs)
        for batch, prediction, _ in table.answered(old.predictor, cost, bool(cost.review)):
            answers.append(as_sparse(prediction.labels))
            if prediction.decision and prediction.decision.review is not None:
                reviews.append(prediction.decision.review)
            hashes.append(row_hashes(batch.values))
            numbers += batch.row_numbers.tolist()
            cells.append(group_cells(batch))
    except InputError as error:
        raise InputError(f"for {_OLD}: {error}") from None
    if numbers != [assessment.rows.number(row) for row in range(len(assessment))]:
        raise InputError(f"the two models read different rows from {source}, so they cannot be compared on it.")
    if schema.fingerprints and (share := schema.fingerprints.training_share(np.concatenate(hashes))):
        cautions.append(
            f"about {share:.0%} of these rows were used to train {_OLD}, which makes it look better than it is."
        )
    for caution in cautions:
        warn(f"{source}: {caution}")

    groups = _joined(assessment.rows.groups, groups_of(cells))
    assessment = replace(
        assessment, rows=replace(assessment.rows, groups=groups), cautions=[*assessment.cautions, *cautions]
    )
    predicted = _in_columns(vstack(answers), columns, assessment.truth.n_labels)
    outputs = ModelOutputs(reviewed=np.concatenate(reviews) if reviews else None)
    return PairedAssessment(assessment, replace(assessment, predicted=predicted, outputs=outputs, explanations=None))


def _todays_names(renaming: Pipeline, earlier: Pipeline) -> list[str]:
    """The labels of the `earlier` model, as the `renaming` one calls them."""
    key = tag_key(keep_case=False)
    # A rename that the earlier model has had is done. If it still has such a name, that is a later tag.
    renames = {name: today for name, today in (renaming.renames or {}).items() if name not in (earlier.renames or ())}
    by_key = {key(name): today for name, today in renames.items()}
    return [renames.get(name) or by_key.get(key(name), name) for name in earlier.label_names]


def _columns_among(names: tuple[str, ...], new: Pipeline, old: Pipeline) -> Array:
    """For each label of the old model, its column among these names of today, or -1."""
    key = tag_key(keep_case=new.schema is not None and new.schema.labels.keep_case)
    columns = {key(name): column for column, name in enumerate(names)}
    return np.array([columns.get(key(name), -1) for name in _todays_names(new, old)])


def _in_columns(sets: Matrix, columns: Array, n_labels: int) -> Matrix:
    """The sets with each label moved to its column. A merged label is given if any of its parts is."""
    rows, labels = sets.nonzero()
    is_kept = columns[labels] >= 0
    return sets_at(rows[is_kept], columns[labels[is_kept]], (sets.shape[0], n_labels))


def _differences_in_labels(new: Pipeline, old: Pipeline, columns: Array, n_true: Array) -> list[str]:
    shared = set(columns.tolist())
    found = []
    if lacking := [name for column, name in enumerate(new.label_names) if n_true[column] and column not in shared]:
        found.append(f"{_OLD} does not know {listing(lacking)}, so it misses such a tag wherever it is true.")
    if retired := [name for name, column in zip(old.label_names, columns, strict=True) if column < 0]:
        found.append(f"only {_OLD} has {listing(retired)}. No row has such a tag, so those answers are not scored.")
    return found


def _cost_for_old_model(old: Pipeline, settings: Cost, columns: Array) -> tuple[Cost, list[str]]:
    """As much as it can take of the new model's settings, so that the gain comes from the models alone.

    `columns` lead from its labels to the new model's. A caution says what it could not take.
    """
    predictor = old.predictor
    try:
        cost = cost_to_decide_for(predictor, for_other_labels(settings, old.label_names, columns), _OLD)
        if cost.goals and cost.goals.targets and not _can_decide(predictor, cost):
            cost = replace(cost, goals=replace(cost.goals, targets=()))
            predictor.decider(cost)
            return cost, [f"{_OLD} cannot certify the targets, so it answers without them. That may lower its cost."]
        predictor.decider(cost)
    except InputError as error:
        own = predictor.settings()
        return own, [f"{_OLD} answers by its own settings, because it cannot take those of the new one: {error}"]
    return cost, []


def _can_decide(predictor: Predictor, cost: Cost) -> bool:
    try:
        predictor.decider(cost)
    except InputError:
        return False
    return True


def _joined(first: Array | None, second: Array | None) -> Array | None:
    """Rows belong together if either model's training would have said so."""
    if first is None or second is None:
        return second if first is None else first
    return group_codes([first.tolist(), second.tolist()])
