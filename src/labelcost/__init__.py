"""Cost-sensitive multi-label classification: say what a mistake costs, get the label sets that cost least.

The names in ``__all__`` are the public interface. The modules below this one are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Imported on first use: scikit-learn takes about a second, which `labelcost --help` must not pay.
_HOMES = {
    "AutoClassifier": "auto.classifier",
    "BinaryRelevance": "methods.chains",
    "CLEMS": "methods.clems",
    "ClassifierChain": "methods.chains",
    "CondensedFilterTree": "methods.filter_trees",
    "Cost": "costs",
    "Dataset": "data",
    "Decision": "decision",
    "EnsembleClassifierChain": "methods.chains",
    "ErrorCorrectingCode": "methods.embeddings",
    "FaIE": "methods.embeddings",
    "GroupLabelKFold": "data.splits",
    "InputError": "errors",
    "LabelPowerset": "methods.powersets",
    "LabelcostWarning": "errors",
    "MLkNN": "methods.mlknn",
    "PLST": "methods.embeddings",
    "Prices": "costs",
    "ProbabilisticClassifierChain": "methods.chains",
    "RAkEL": "methods.powersets",
    "Rules": "costs",
    "StratifiedLabelKFold": "data.splits",
    "StratifiedLabelShuffleSplit": "data.splits",
    "Tagger": "tagger.tagger",
    "TopDownTree": "methods.filter_trees",
    "UniformFilterTree": "methods.filter_trees",
    "compare": "evaluation.comparison",
    "decide": "decision",
    "get_cost": "costs",
    "load": "store",
    "read_dataset": "data",
    "save": "store",
}

__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'labelcost' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"labelcost.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
