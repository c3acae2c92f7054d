"""Estimators and Taggers to model files, and back."""

from typing import Any

from labelcost.errors import InputError
from labelcost.io.files import PathLike
from labelcost.methods.base.estimator import Estimator
from labelcost.store import refusing_damage, write_part
from labelcost.tagger.pipeline import Pipeline
from labelcost.tagger.tagger import Tagger


def save(model: Estimator | Tagger, path: PathLike) -> None:
    """Write a model file. Whatever goes wrong, an old file there stays whole.

    Parameters
    ----------
    model : fitted estimator or Tagger
        The file holds no code, so neither a scikit-learn `estimator` as its learner nor a function as its cost.
    path : path
        By custom it ends in ``.lcm``.

    Examples
    --------
    >>> import labelcost as lc
    >>> lc.save(lc.BinaryRelevance(C=1).fit([[0], [1]], [[0], [1]]), "model.lcm")
    """
    if not isinstance(model, Estimator | Tagger):
        raise InputError(
            f"save(model, path) takes a labelcost estimator or Tagger, not a {type(model).__name__}. "
            "For a pipeline or a search, use joblib.dump(model, path)."
        )
    write_part(model.to_record(), path)


def load(path: PathLike) -> Any:
    """The estimator or `Tagger` in a model file. Loading runs no code from the file.

    Parameters
    ----------
    path : path
        A file from `save` or from ``labelcost train``, of this release or an earlier one.

    Examples
    --------
    >>> import labelcost as lc
    >>> lc.save(lc.BinaryRelevance(C=1).fit([[0], [1]], [[0], [1]]), "model.lcm")
    >>> lc.load("model.lcm")
    BinaryRelevance(C=1)
    """
    pipeline = Pipeline.read(path)
    with refusing_damage(path):
        return pipeline.estimator.restore() if pipeline.schema is None else Tagger.of(pipeline)
