import numpy as np
import pytest

from labelcost.costs import Rules
from labelcost.methods.embedding.binary_codes import BCHCode, HammingOnRepetition, RepetitionCode


@pytest.mark.parametrize(
    ("code", "promise"),
    [
        (RepetitionCode(4, 28), 3),
        (HammingOnRepetition(4, 7), 1),
        (HammingOnRepetition(6, 63), 5),
        (HammingOnRepetition(1, 21), 3),
        # The textbook codes (15, 7), (15, 5), (31, 6), (63, 16) and (127, 15).
        (BCHCode(7, 15), 2),
        (BCHCode(5, 15), 3),
        (BCHCode(6, 31), 7),
        (BCHCode(14, 63), 11),
        (BCHCode(14, 127), 27),
    ],
)
def test_a_code_corrects_as_many_flipped_bits_as_it_promises(code, promise):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, (2000, code.n_labels))
    legal = Rules().bind([str(j) for j in range(code.n_labels)])

    def survives(n_flips):
        flips = rng.random((len(labels), code.dimension)).argsort(axis=1) < n_flips
        decoded = code.decode(code.encode(labels) * np.where(flips, -1, 1), legal, legal.barred(slice(0, len(labels))))
        return np.array_equal(decoded > 0, labels)

    assert all(survives(n) for n in {0, 1, promise - 1, promise})
    assert not survives(code.dimension // 2)
