import numpy as np

from labelcost.learners.forest.classes import find_classes, with_fewer_rare_classes

COMMON = [[1, 1, 0, 0, 0]] * 10 + [[0, 0, 0, 0, 0]] * 10


def shown(rows):
    """Each row's set and unknown cells as the forest stores them. A fraction is an unknown cell's probability."""
    targets = np.array(rows, np.float32)
    unknown = (targets > 0) & (targets < 1)
    classes = with_fewer_rare_classes(find_classes((targets > 0).astype(np.int8), unknown, targets))
    assert set(classes.of_rows) == set(range(len(classes.sets)))
    return classes.sets[classes.of_rows].tolist(), classes.unknown[classes.of_rows].tolist()


def test_a_rare_pattern_of_unknown_cells_is_filled_with_the_likelier_values():
    sets, unknown = shown([[1, 0.8, 0.1, 0, 0], [0, 0, 0.9, 0, 0.2]])
    assert sets == [[1, 1, 0, 0, 0], [0, 0, 1, 0, 0]]
    assert not np.any(unknown)


def test_a_pattern_that_ten_rows_share_stays_unknown():
    _, unknown = shown([[1, 0.3, 0, 0, 0]] * 10 + COMMON)
    assert unknown[:10] == [[False, True, False, False, False]] * 10


def test_a_row_that_is_still_rare_joins_a_common_set_with_half_of_its_labels():
    sets, _ = shown([[1, 1, 1, 0.1, 0], [0, 0.1, 1, 1, 1], *COMMON])
    assert sets == [[1, 1, 0, 0, 0], [0, 0, 1, 1, 1], *COMMON]


def test_a_row_whose_labels_are_all_known_keeps_its_rare_set():
    sets, _ = shown([[1, 1, 1, 0, 0], [1, 0.9, 0, 0, 0], *COMMON])
    assert sets[0] == [1, 1, 1, 0, 0]
