"""What an update takes over from the old model: its method, its settings, its encoders and its way of reading."""

from dataclasses import replace
from typing import Any

from sklearn.base import clone

from labelcost.columns.tag_column import tag_key
from labelcost.core.errors import InputError, listing
from labelcost.core.keywords import keyword
from labelcost.costs import Cost, CostLike, Overlay, Rules
from labelcost.costs.price_columns import PriceColumns
from labelcost.costs.renaming import Renamer
from labelcost.costs.settings import resolve_prices, resolve_settings
from labelcost.costs.spec import get_cost, get_overlay
from labelcost.features.batches import Batch
from labelcost.features.fingerprints import row_hashes
from labelcost.features.pretrained import FineTuned, PretrainedImage, PretrainedText
from labelcost.features.schema import Schema
from labelcost.features.scores import score_columns
from labelcost.features.table_info import TableInfo
from labelcost.features.tables import OldModel
from labelcost.io.names import NameIndex
from labelcost.io.options import ReadOptions
from labelcost.methods.base.estimator import Estimator
from labelcost.pipeline.choices import TrainingChoices
from labelcost.pipeline.pipeline import Pipeline
from labelcost.pretrained.repository import LOCAL_NAME

# The settings are taken over on their own. The others belong to one run, and holding rows must be asked for each time.
_NOT_TAKEN_OVER = ("cost", "rules", "random_state", "n_jobs", "verbose", "keep_rows")
_MANY_MISSING_ROWS = 0.1  # As a share of the old model's rows. A few may have been corrected or deleted.


class Update:
    """The `old` model, and any `cost` that is laid over its saved settings."""

    def __init__(self, old: Pipeline, cost: CostLike | None = None) -> None:
        if old.schema is None:
            raise InputError(
                f"{keyword('from_model')} needs a model that was trained on a table, by `labelcost train` or a Tagger. "
                "This one is a bare estimator, which knows no columns."
            )
        self.old = old
        self._schema: Schema = old.schema
        self._choices = old.choices or TrainingChoices({})
        self._saved = old.predictor.settings()
        self._given: Cost | Overlay = Overlay() if cost is None else get_overlay(cost)

    def estimator(self) -> Estimator:
        """The old model's method with its parameters, not fitted."""
        old = self.old.estimator.restore()
        parameters = clone(old).get_params(deep=False)
        return type(old)(**{name: value for name, value in parameters.items() if name not in _NOT_TAKEN_OVER})

    def named_columns(self) -> dict[str, str | None]:
        return {"group": self._choices.group, "time": self._choices.time, "weight": self._schema.weight}

    def encoders(self, encoder: Any, image_encoder: Any, fine_tune: bool) -> dict[str, Any]:
        """Those that are given, or else the old model's. Its own networks are used, so nothing is fetched."""
        encoders = self._schema.encoders
        text = next((each.model for each in encoders if isinstance(each, PretrainedText)), None)
        image = next((each.model for each in encoders if isinstance(each, PretrainedImage)), None)
        if encoder is None and text is not None:
            fine_tune = fine_tune or any(isinstance(each, FineTuned) for each in encoders)
            if fine_tune and text.name == LOCAL_NAME:
                raise InputError(
                    "fine-tuning starts from the encoder's folder, whose path a model file does not hold. "
                    f"Name the folder again with {keyword('encoder')}, and add {keyword('fine_tune', True)}."
                )
            encoder = text.name if fine_tune else text
        return {"encoder": encoder, "image_encoder": image_encoder or image, "fine_tune": fine_tune}

    def reading(self, given: ReadOptions) -> ReadOptions:
        """The options that were given, and the old model's for the rest."""
        schema = self._schema
        layout = schema.labels
        missing = (schema.missing or {}).get("", ())
        return replace(
            given,
            header=given.header and schema.header,
            keep_case=given.keep_case or layout.keep_case,
            long=given.long or (layout.long if layout.long in schema.ids else None),
            missing=tuple(dict.fromkeys([*missing, *(given.missing or ())])) or None,
            label_values={**(layout.values or {}), **(given.label_values or {})} or None,
        )

    def old_model(self) -> OldModel:
        schema = self._schema
        roles = dict.fromkeys(schema.columns, "ignore") | dict.fromkeys(schema.ids, "id")
        roles |= {name: encoder.role for name, encoder in schema.inputs.items()}
        table = TableInfo(
            "the old model",
            roles | dict.fromkeys(schema.labels.columns, "labels"),
            schema.labels,
            titles=list(self._choices.titles) or None,
            decimal=schema.decimal,
            date_order=schema.date_order,
            missing=schema.missing,
        )
        unused = [schema.labels.names[label] for label in self.old.predictor.model.labels_without_rows]
        return OldModel(table, self.old.renames or {}, self._choices.file_form, self._choices.late_labels, unused)

    def notes(self, batch: Batch) -> list[str]:
        """What the new model will not learn from, though a person may expect it to."""
        is_first_model = self.old.provenance is not None and not self.old.provenance.n_rows
        return self._notes_on_unread_columns(batch) if is_first_model else self._notes_on_missing_rows(batch)

    def _notes_on_unread_columns(self, batch: Batch) -> list[str]:
        old_columns = NameIndex(self._schema.columns)
        ignored = [name for name, role in batch.table.roles.items() if role == "ignore"]
        unread = [name for name in ignored if old_columns.get(name) is not None]
        if not unread:
            return []
        return [
            f"The first model did not read the columns {listing(unread)}, so this model ignores them too. "
            f"To learn from one, give its role, as in {keyword('roles', {unread[0]: 'category'})}."
        ]

    def _notes_on_missing_rows(self, batch: Batch) -> list[str]:
        columns = columns_for_old_model(self.old, batch)
        if not self._schema.fingerprints or len(columns) < len(self._schema.inputs):
            return []
        hashes = row_hashes({name: batch.values[own] for name, own in columns.items()})
        share = self._schema.fingerprints.missing_share(hashes)
        if share < _MANY_MISSING_ROWS:
            return []
        amount = "All" if share == 1 else f"At least {int(100 * share)}%"
        return [
            f"{amount} of the rows that the old model learnt from are missing here, or have changed. "
            "The new model learns only from the tables that you give now. To keep those rows, give the old tables too."
        ]

    def price_columns(self) -> PriceColumns | None:
        return PriceColumns.for_training(resolve_prices(self._saved, self._given))

    def settings(self, renamer: Renamer, rules: Rules | None, names: tuple[str, ...]) -> Cost:
        """The saved settings with the given ones laid over them, for the labels of these new `names`."""
        given = renamer.overlay(self._given) if isinstance(self._given, Overlay) else renamer.cost(self._given)
        overlay = given if isinstance(given, Overlay) else given.overlay
        saved = self._saved
        if not (given.inherit and (overlay is None or overlay.inherit)):
            saved = get_cost("f1")
        try:
            saved = renamer.cost(saved).bind(names)
        except InputError as error:
            raise InputError(
                f"the old model's settings do not fit these labels: {error} To discard the old settings, give a cost "
                "file with inherit = false."
            ) from None
        return resolve_settings(saved, given, renamer.rules(rules))


def columns_for_old_model(old: Pipeline, batch: Batch) -> dict[str, str]:
    """The batch's name for each column that the old model needs, if it has that column in the same role."""
    assert old.schema is not None
    index = NameIndex(list(batch.values))
    found = {name: index.names[place] for name in old.schema.inputs if (place := index.get(name)) is not None}
    return {name: own for name, own in found.items() if batch.table.roles[own] == old.schema.inputs[name].role}


def with_updated_settings(estimator: Estimator, batch: Batch, old_labels: list[str], update: Update | None) -> Batch:
    """Give the `estimator` its cost and rules for the labels of the batch, which gets notes on any merged settings."""
    if update is None and not batch.table.renames:
        return batch
    if estimator.learns_from_scores:
        _refuse_scores_under_old_names(batch)
    notes: list[str] = []
    key = tag_key(batch.table.require_layout().keep_case)
    renamer = Renamer(batch.table.renames or {}, old_labels, key, notes)
    if update:
        estimator.set_params(cost=update.settings(renamer, estimator.rules, batch.labels.names), rules=None)
    else:
        estimator.set_params(cost=renamer.cost(get_cost(estimator.cost)), rules=renamer.rules(estimator.rules))
    return batch.with_notes(*dict.fromkeys(notes))


def _refuse_scores_under_old_names(batch: Batch) -> None:
    """A label finds its column of scores by name, so such a column would be left out."""
    columns = list(batch.table.roles)
    renames = batch.table.renames or {}
    names = [*batch.labels.names, *renames]
    found = dict(zip(names, score_columns(columns, names), strict=True))
    for old, new in renames.items():
        if found[old] >= 0 > found.get(new, 0):
            raise InputError(
                f'{batch.table.name}: the column "{columns[found[old]]}" holds the scores of "{old}", which is now '
                f'"{new}". Name that column "p_{new}".'
            )
