"""Features from networks that are trained on the rows themselves."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from labelcost.arrays import Array
from labelcost.errors import InputError
from labelcost.features.examples import Encoded
from labelcost.features.pretrained import Embedded, FineTuned
from labelcost.methods.base.estimator import Estimator
from labelcost.methods.base.parameters import seed_of
from labelcost.methods.base.units import deal
from labelcost.pretrained.text_model import TextModel, as_words
from labelcost.pretrained.tuning.lessons import FEW_ROWS, Course, Rows
from labelcost.tagger.units import units_in

_FOLDS_OF_FEW, _FOLDS_OF_MANY = 4, 2
_MOST_LABELS = 2000  # Every label attends to every token, and is a dense feature.


def with_fine_tuning(encoded: Encoded, estimator: Estimator) -> Encoded:
    """With a block of scores for each column that asks for it. A row's are from a network that never saw its unit."""
    examples, schema, X = encoded.examples, encoded.schema, encoded.X
    columns = {name: each for name, each in examples.values.items() if isinstance(each, Embedded) and each.to_tune}
    if not columns:
        return encoded
    if len(examples.label_names) > _MOST_LABELS:
        raise InputError(f"{examples.name}: --fine-tune takes at most {_MOST_LABELS:,} labels. Use --encoder alone.")
    seed = seed_of(estimator.random_state)
    folds = _folds(encoded, seed)
    for name, column in columns.items():
        encoder, scores = _tuned(name, column, encoded, folds, seed, estimator)
        schema = replace(schema, encoders=(*schema.encoders, encoder))
        X = sparse.hstack([X, sparse.csr_matrix(scores)], format="csr")
    return Encoded(examples, schema, X)


def _folds(encoded: Encoded, seed: int) -> list[Array]:
    """The rows that each fold holds out, in random order."""
    n_rows, units, rng = len(encoded.examples), units_in(encoded), np.random.default_rng(seed)
    _, units, sizes = np.unique(np.arange(n_rows) if units is None else units, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise InputError(f"{encoded.examples.name}: --fine-tune needs at least two rows or groups, to hold one out.")
    order, fold = rng.permutation(len(sizes)), np.empty(len(sizes), np.intp)
    fold[order] = deal(sizes[order], _FOLDS_OF_FEW if n_rows <= FEW_ROWS else _FOLDS_OF_MANY)
    return [rng.permutation(np.flatnonzero(fold[units] == each)) for each in np.unique(fold)]


def _tuned(
    name: str, column: Embedded, encoded: Encoded, folds: list[Array], seed: int, estimator: Estimator
) -> tuple[FineTuned, Array]:
    from labelcost.pretrained.tuning.training import fine_tuned

    model, examples = column.model, encoded.examples
    assert isinstance(model, TextModel) and column.to_tune
    weights = np.ones(len(examples)) if examples.weights is None else examples.weights / examples.weights.mean()
    cells = (weights[:, None] * examples.labels.known).astype(np.float32)
    rows = Rows([model.tokens.numbers(text)[: model.tokens.most] for text in column], examples.labels.true, cells)
    taught = [rows.take(np.setdiff1d(np.arange(len(examples)), held)) for held in folds]
    if column.head is not None and len(examples) <= FEW_ROWS:
        names = Rows.of_names([model.tokens.numbers(as_words(label)) for label in examples.label_titles])
        taught = [each.followed_by(names) for each in taught]
    courses = [(Course(each, seed + i), rows.take(folds[i])) for i, each in enumerate(taught)]
    start = column.head or model.head_of_names(examples.label_titles)
    tuned, head, by_fold = fine_tuned(model, column.to_tune, start, courses, estimator.n_jobs, estimator.verbose)
    return FineTuned(name, tuned, head), np.vstack(by_fold)[np.argsort(np.concatenate(folds))]
