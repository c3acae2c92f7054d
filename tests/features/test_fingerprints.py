import numpy as np
import pytest

from labelcost.features.fingerprints import Fingerprints, row_hashes


def rows(numbers):
    return {"n": np.array(numbers) / 7, "t": [f"text {number % 50}" for number in numbers]}


@pytest.mark.parametrize("n_trained", [100, 40_000])
@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_the_share_of_training_rows_is_estimated(n_trained, share):
    start = round(n_trained * (1 - share))
    found = Fingerprints.of(rows(range(n_trained))).training_share(row_hashes(rows(range(start, start + n_trained))))
    assert found == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize("n_distinct", [10, 300, 1000, 5000])
def test_rows_that_repeat_by_nature_are_not_taken_for_training_s(n_distinct):
    trained, new = np.random.default_rng(0).integers(n_distinct, size=(2, 1000))
    assert Fingerprints.of(rows(trained)).training_share(row_hashes(rows(new))) == 0


def test_hashes_never_change_because_model_files_hold_them():
    assert row_hashes({"n": np.array([1.5, np.nan]), "t": ["é", ""], "v": np.eye(2)}).tolist() == [
        157455673,
        2700485224,
    ]
