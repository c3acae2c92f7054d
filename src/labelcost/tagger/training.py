"""From examples to a fitted pipeline."""

from collections.abc import Callable

from labelcost.decision import prepare
from labelcost.features.embedding import Embedder
from labelcost.features.examples import Encoded, Examples
from labelcost.features.schema import Schema
from labelcost.methods.base.estimator import Estimator
from labelcost.methods.base.record import record_of
from labelcost.tagger.learnt_scores import with_learnt_scores
from labelcost.tagger.pipeline import Pipeline


def embedded_for(estimator: Estimator, examples: Examples, embedder: Embedder) -> Examples:
    prepare(estimator.cost, estimator.rules, examples.label_names)  # A misspelt price is refused before any work.
    estimator.check_scale(len(examples), len(examples.label_names))
    embedder.require_columns([examples])
    return embedder.embedded(examples)


def train_pipeline(
    estimator: Estimator, examples: Examples, on_schema: Callable[[Schema], object] = lambda _: None
) -> Pipeline:
    """Fit `estimator` in place. `on_schema` is told what the columns became, before the long part."""
    encoded = examples.encoded()
    on_schema(encoded.schema)
    encoded = with_learnt_scores(encoded, estimator.random_state, estimator.n_jobs, estimator.verbose)
    return fit_pipeline(estimator, encoded)


def fit_pipeline(estimator: Estimator, encoded: Encoded) -> Pipeline:
    examples, schema = encoded.examples, encoded.schema
    estimator.fit_with(encoded.provenance, encoded.X, examples.Y, examples.weights, examples.label_names)
    return Pipeline(schema, record_of(estimator))
