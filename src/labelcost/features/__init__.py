"""Files and frames to matrices: labels, column roles, and the schema that a model keeps."""

from labelcost.data.options import ROLES, ReadOptions
from labelcost.features.probabilities import ProbabilityBlock, read_probabilities
from labelcost.features.reading import read_training, summarise
from labelcost.features.schema import Batch, Schema
from labelcost.features.training import Training

__all__ = [
    "ROLES",
    "Batch",
    "ProbabilityBlock",
    "ReadOptions",
    "Schema",
    "Training",
    "read_probabilities",
    "read_training",
    "summarise",
]
