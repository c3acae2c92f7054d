"""Reading files: ARFF, LIBSVM and XMC data sets, and tables as text cells."""

from labelcost.data.dataset import Dataset, read_dataset
from labelcost.data.encodings import decode_text

__all__ = ["Dataset", "decode_text", "read_dataset"]
