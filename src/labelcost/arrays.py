"""Names for the array types that cross module borders."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]
# A 2-D numpy array or a scipy CSR matrix.
Matrix: TypeAlias = Any
# A `random_state`. None takes fresh entropy.
Seed: TypeAlias = "int | np.random.RandomState | np.random.Generator | None"
