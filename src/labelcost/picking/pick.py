"""`pick`, for Python and for the command line."""

import os
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from labelcost.core.errors import InputError
from labelcost.core.keywords import keyword
from labelcost.costs import CostLike
from labelcost.features.embedding import Embedder
from labelcost.features.request import Request
from labelcost.io.files import PathLike
from labelcost.io.label_spec import LabelSpec
from labelcost.io.options import ReadOptions
from labelcost.io.sources import TableLike, source_format, source_name
from labelcost.picking.choosing import choose
from labelcost.picking.output import PickedRows
from labelcost.picking.pool import plain_rows, predicted_rows
from labelcost.pipeline.pipeline import Pipeline

if TYPE_CHECKING:
    import polars as pl


def pick(
    table: TableLike,
    n: int,
    *,
    model: Any = None,
    encoder: PathLike | None = None,
    image_encoder: PathLike | None = None,
    cost: CostLike | None = None,
    labels: LabelSpec = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    **reading: Any,
) -> "pl.DataFrame":
    """Choose the rows that are most worth labelling.

    It prefers rows for which the model is unsure and a mistake is costly, and rows that differ from each other.

    A fifth of them are drawn at random, so that training can estimate the cost on those.

    Parameters
    ----------
    table : path, data frame or list of dicts
        The rows to pick from. Those that have labels in it, or that the model has learnt from, are not picked.
    n : int
        How many rows to pick.
    model : Tagger or path, optional
        The model so far. Without one, the rows are chosen to cover the table.
    encoder, image_encoder : str or path, optional
        In place of a model, pretrained networks that tell which texts or photos are alike.
    cost : str, path, Prices, Cost or callable, optional
        It overrides the model's saved settings.
    labels : str or list of str, optional
        The table's columns of labels, or a name for the new column of tags. By default the model's, or "tags".
    random_state : int, default=0
        The seed.
    n_jobs : int, optional
        The number of threads. -1 means all cores.
    **reading
        As for `Tagger.predict`. Without a model, also `roles`.

    Returns
    -------
    polars.DataFrame
        The rows with all their columns, and with `row` if they have no id. Then come an empty column for the tags,
        the model's `suggested` ones, and `picked`, which is "random" or "chosen". Fill in the tags, with ``[]`` where
        none applies, and give the frame to `Tagger.fit`.

    Examples
    --------
    >>> import labelcost as lc
    >>> rows = [{"amount": amount} for amount in (1.5, 2.5, 2.0, 80.5, 81.5, 81.0)]
    >>> picked = lc.pick(rows, 2)
    >>> picked.columns, sorted(picked["amount"])
    (['row', 'amount', 'tags', 'suggested', 'picked'], [1.5, 81.5])
    """
    if isinstance(model, str | os.PathLike):
        model = Pipeline.read(model)
    elif model is not None:
        if not hasattr(type(model), "pipeline"):
            raise InputError(f"model must be a fitted Tagger or a model file's path, not a {type(model).__name__}.")
        model = model.pipeline
    embedder = Embedder(encoder, image_encoder, n_jobs=n_jobs)
    return pick_rows(Request(table, ReadOptions(**reading)), n, model, embedder, cost, labels, random_state).frame()


def pick_rows(
    request: Request,
    n_rows: int,
    pipeline: Pipeline | None,
    embedder: Embedder,
    cost: CostLike | None,
    labels: LabelSpec,
    seed: int,
) -> PickedRows:
    if not isinstance(n_rows, Integral) or isinstance(n_rows, bool) or n_rows < 1:
        raise InputError(f"the number of rows to pick must be a whole number, 1 or more, not {n_rows!r}.")
    if source_format(request.source) in ("arff", "libsvm"):
        raise InputError(
            f"pick gives rows for a person to read, and {source_name(request.source)} holds only features. "
            "Give a table, such as a CSV file."
        )
    rng = np.random.default_rng(seed)
    if pipeline is None:
        if cost is not None:
            raise InputError(f"{keyword('cost')} applies to a model's mistakes, so it needs {keyword('model')}.")
        pool = plain_rows(request, labels)
        embedder.require_columns([pool.batch])
        return PickedRows(*choose([pool], n_rows, rng, None, lambda batch: embedder.embedded(batch).with_features()))

    if embedder.encoder or embedder.image_encoder or request.options.roles:
        raise InputError(
            f"a model brings its own encoders and roles. With {keyword('model')}, leave out {keyword('encoder')}, "
            f"{keyword('image_encoder')} and {keyword('roles')}."
        )
    if pipeline.schema is None:
        raise InputError(
            "pick needs a model that was trained on a table, by `labelcost train` or a Tagger. "
            "This is a bare estimator."
        )
    parts = predicted_rows(pipeline, request, labels, cost, embedder.n_jobs)
    return PickedRows(*choose(parts, n_rows, rng, pipeline.schema.fingerprints))
