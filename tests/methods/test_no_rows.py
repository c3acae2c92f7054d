"""Someone who has a model file tries to read the training rows from it."""

from dataclasses import fields, is_dataclass

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import labelcost as lc


def contents(value):
    """Everything that is stored in a value, at any depth."""
    yield value
    if is_dataclass(value):
        value = [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from contents(item)


def stored(model, folder):
    lc.save(model, folder / "model.lcm")
    return list(contents(lc.load(folder / "model.lcm").to_record()))


def of_kind(found, kind):
    return [each for each in found if is_dataclass(each) and getattr(each, "kind", None) == kind]


def numbers(n_rows=120, width=9):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, width))
    return X, (X[:, :3] + rng.standard_normal((n_rows, 3)) > 0).astype(int)


def texts():
    rng = np.random.default_rng(0)
    X = np.zeros((120, 150))
    for row in X:
        row[rng.choice(150, 12, replace=False)] = 1
    return sparse.csr_matrix(X), (X[:, :45].reshape(120, 3, 15).sum(axis=2) > 1).astype(int)


def rows_read(found, X):
    """How many rows of X are in any matrix: as they are, scaled, viewed, or turned as the angle member turns them."""
    forms = [X, *(scaling.points(X).dense for scaling in of_kind(found, "learners.scaling"))]
    viewed = [view.points(X).dense for view in of_kind(found, "learners.view")]
    for member in of_kind(found, "models.angle_member"):
        turned = (viewed[0] - member.centre) @ member.whitening
        forms.append(turned / np.linalg.norm(turned, axis=1, keepdims=True))
    is_read = np.zeros(len(X), bool)
    for matrix in (each for each in found if isinstance(each, np.ndarray) and each.ndim == 2):
        for form in forms + viewed:
            for candidates in (matrix, matrix.T):
                if candidates.shape[1] == form.shape[1] and candidates.size:
                    is_read |= cdist(form, candidates).min(axis=1) < 0.1 * np.linalg.norm(form, axis=1)
    return is_read.sum()


def texts_read(found, X):
    """How many rows of X have most of their words, and few others, in one row of any sparse matrix."""
    is_read = np.zeros(X.shape[0], bool)
    for matrix in (each for each in found if sparse.issparse(each) and each.shape[1] == X.shape[1]):
        is_read |= cdist(X.toarray() != 0, matrix.toarray() != 0, "jaccard").min(axis=1) < 0.5
    return is_read.sum()


def common_box(forest, group):
    """The bounds on each feature that all leaves of this group have in common."""
    lows = np.full(forest.width, -np.inf)
    highs = np.full(forest.width, np.inf)
    splits = np.flatnonzero(forest.feature >= 0)
    parents = dict(zip([*forest.child[splits], *forest.child[splits] + 1], [*splits, *splits], strict=True))
    leaves = forest.leaves[:, group].nonzero()[0]
    for node in np.flatnonzero((forest.feature < 0) & np.isin(forest.child, leaves)):
        while node in parents:
            parent = parents[node]
            feature = forest.feature[parent]
            if node == forest.child[parent]:
                highs[feature] = min(highs[feature], forest.threshold[parent])
            else:
                lows[feature] = max(lows[feature], forest.threshold[parent])
            node = parent
    return lows, highs


def with_a_label_set_of_its_own(Y):
    """The first row gets labels that no other row has together."""
    extra = np.arange(len(Y))[:, None] % 2 == [0, 1]
    extra[0] = True
    return np.hstack([Y[:, :1], extra])


def box_of_the_first_row(found):
    (member,) = of_kind(found, "models.forest_member")
    (group,) = np.flatnonzero(member.sets.toarray()[:, 1:].all(axis=1))
    return common_box(member.forest, group)


@pytest.mark.parametrize(
    "model",
    [lc.AutoClassifier(random_state=0), lc.CLEMS(random_state=0), lc.PLST(learner="kernel", random_state=0)],
    ids=lambda model: type(model).__name__,
)
def test_no_row_of_numbers_and_no_text_is_in_the_file(model, tmp_path):
    X, Y = numbers()
    assert rows_read(stored(model.fit(X, Y), tmp_path), X) == 0
    X, Y = texts()
    assert texts_read(stored(model.fit(X, Y), tmp_path), X) == 0
    assert model.to_record().describe()["holds_rows"] is False


@pytest.mark.parametrize(("n_rows", "n_groups"), [(1, 1), (2, 2), (4, 4), (7, 7), (60, 3), (60, 12)])
def test_nor_is_a_row_of_a_tiny_table_or_of_a_few_groups_of_near_copies(n_rows, n_groups, tmp_path, recwarn):
    X, Y = numbers(n_rows)
    groups = np.arange(n_rows) % n_groups
    X = X[groups] + 0.01 * X
    model = lc.AutoClassifier(effort="fast", random_state=0).fit(X, Y, groups=groups if n_groups < n_rows else None)
    assert rows_read(stored(model, tmp_path), X) == 0


def test_a_heavy_row_is_not_in_the_file(tmp_path, recwarn):
    X, Y = numbers()
    model = lc.AutoClassifier(effort="fast", random_state=0).fit(X, Y, sample_weight=[50] + [1] * 119)
    assert rows_read(stored(model, tmp_path), X) == 0


def test_a_calibrator_holds_no_score(tmp_path):
    X, Y = numbers(40, 3)
    found = stored(lc.Calibrator(effort="fast", random_state=0).fit(X, Y), tmp_path)
    (calibrated,) = of_kind(found, "models.calibrated")
    assert rows_read(found, calibrated.transforms.overall(X)) < 20  # With three columns, some are near by chance.
    assert np.abs(X.reshape(-1, 1) - [calibrated.source.lowest, *calibrated.transforms.overall.knots]).min() > 1e-6
    assert not calibrated.holds_rows


@pytest.mark.parametrize(
    "model", [lc.AutoClassifier(effort="fast"), lc.CLEMS(learner="kernel")], ids=lambda model: type(model).__name__
)
def test_a_model_that_may_keep_its_rows_does_and_says_so(model, tmp_path):
    X, Y = numbers()
    model.set_params(keep_rows=True, random_state=0).fit(X, Y)
    assert rows_read(stored(model, tmp_path), X) == len(X)
    assert model.to_record().describe()["holds_rows"] is True


@pytest.mark.parametrize("method", [lc.PLST, lc.FaIE, lc.ErrorCorrectingCode])
@pytest.mark.parametrize("keep_rows", [False, True])
def test_a_forest_says_whether_it_was_grown_on_the_rows(method, keep_rows):
    model = method(learner="forest", keep_rows=keep_rows, random_state=0).fit(*numbers(20))
    assert model.to_record().describe()["holds_rows"] is keep_rows


def test_ml_knn_says_that_it_holds_rows():
    assert lc.MLkNN().fit(*numbers()).to_record().describe()["holds_rows"] is True


def test_the_forest_does_not_enclose_the_numbers_of_a_row_with_rare_labels(tmp_path):
    X, Y = numbers(width=5)
    found = stored(lc.AutoClassifier(random_state=0).fit(X, with_a_label_set_of_its_own(Y)), tmp_path)
    lows, highs = box_of_the_first_row(found)
    row = of_kind(found, "learners.scaling")[0].points(X).dense[0]
    assert np.linalg.norm((lows + highs) / 2 - row) > 0.3


def confidence_of_the_forest(model, folder):
    """A function that gives the weight of each label set in the leaves that some points reach."""
    found = stored(model, folder)
    (forest,) = of_kind(found, "learners.forest")
    scaling = of_kind(found, "learners.scaling")[0]
    return lambda points: forest.leaf_weights(scaling.points(points)).toarray()


@pytest.mark.parametrize(("keep_rows", "n_labels", "share"), [(False, 3, 0.2), (False, 6, 0.06), (True, 3, 0.4)])
@pytest.mark.parametrize(
    "model", [lc.AutoClassifier(), lc.PLST(learner="forest")], ids=lambda model: type(model).__name__
)
def test_a_climb_on_the_forest_seldom_finds_a_training_row_unless_they_are_kept(
    model, keep_rows, n_labels, share, tmp_path
):
    rng = np.random.default_rng(1)
    X, _ = numbers(200, width=8)
    Y = X[:, :n_labels] + rng.logistic(size=(200, n_labels)) > 0
    weights = confidence_of_the_forest(model.set_params(keep_rows=keep_rows, random_state=0).fit(X, Y), tmp_path)
    label_sets = rng.integers(weights(X[:1]).shape[1], size=60)

    def confidence(points):
        return weights(points)[np.arange(60), label_sets]

    points = rng.standard_normal((60, 8))
    best = confidence(points)
    for step in range(400):
        moved = points + 0.5 * rng.standard_normal((60, 1)) * np.eye(8)[step % 8]
        found = confidence(moved)
        points[found > best] = moved[found > best]
        best = np.maximum(best, found)
    share_near_a_row = np.mean(cdist(points, X).min(axis=1) / np.sqrt(8) < 0.2)
    assert (share_near_a_row > share) == keep_rows


@pytest.mark.parametrize("keep_rows", [False, True])
def test_a_climb_on_the_forest_spells_out_training_texts_only_if_they_are_kept(keep_rows, tmp_path):
    X, Y = texts()
    confidence = confidence_of_the_forest(lc.AutoClassifier(keep_rows=keep_rows, random_state=0).fit(X, Y), tmp_path)
    each_word = np.eye(X.shape[1])
    guesses = each_word[:32].copy()
    for number, guess in enumerate(guesses):
        for _ in range(20):
            with_one_word_changed = np.abs(guess - each_word)
            weights = confidence(sparse.csr_matrix(with_one_word_changed))
            guess[:] = with_one_word_changed[weights[:, number % weights.shape[1]].argmax()]
    assert (texts_read([sparse.csr_matrix(guesses)], X) > 0) == keep_rows


def test_a_climb_on_the_boosted_trees_ends_no_nearer_to_training_rows_than_to_others(tmp_path):
    X, others = np.split(numbers(600, width=6)[0], 2)
    rng = np.random.default_rng(1)
    is_rare = X[:, :3].sum(axis=1) + 0.5 * rng.standard_normal(len(X)) > 2.5
    model = lc.AutoClassifier(random_state=0).fit(X, is_rare[:, None])
    (trees,) = of_kind(stored(model, tmp_path), "learners.boosted_trees")
    assert len(trees.roots) > 50 and not np.isin(trees.value[trees.column >= 0], X.astype(np.float32)).any()
    points = rng.standard_normal((200, 6))
    for step in range(120):
        moved = points + 0.3 * rng.standard_normal((200, 1)) * np.eye(6)[step % 6]
        is_higher = trees.log_odds(moved) > trees.log_odds(points)
        points[is_higher] = moved[is_higher]
    to_training, to_others = (np.quantile(cdist(points, rows).min(axis=1), 0.1) for rows in (X, others))
    assert to_training > 0.8 * to_others


def test_the_forest_does_not_spell_out_a_text_with_rare_labels(tmp_path):
    X, Y = texts()
    found = stored(lc.AutoClassifier(random_state=0).fit(X, with_a_label_set_of_its_own(Y)), tmp_path)
    words = np.flatnonzero(box_of_the_first_row(found)[0] >= 0)
    assert np.isin(X[0].indices, words).mean() < 0.4


def test_a_value_that_one_row_alone_has_is_not_in_the_scaling(tmp_path):
    X, Y = numbers()
    X[:, -2:] = [0, np.nan]
    X[7, -2:] = [5300, 730]
    scaling = of_kind(stored(lc.AutoClassifier(effort="fast").fit(X, Y), tmp_path), "learners.scaling")[0]
    means, scales = scaling.mean[-2:], scaling.scale[-2:]
    guesses = np.array([means, scales, means * len(X), scales * len(X) / (len(X) - 1) ** 0.5])
    assert np.abs(guesses / X[7, -2:] - 1).min() > 0.05


def with_unknown_cells_of_its_own(Y, rare_labels):
    """The first row alone has unknown cells. With `rare_labels`, it also has three labels that no other row has."""
    extra = np.zeros((len(Y), 3))
    extra[0] = rare_labels
    Y = np.hstack([Y, extra])
    Y[0, 1:3] = np.nan
    return Y


@pytest.mark.parametrize("rare_labels", [False, True])
def test_unknown_cells_do_not_mark_a_text_in_the_forest(rare_labels, tmp_path, recwarn):
    X, Y = texts()
    model = lc.AutoClassifier(effort="fast", random_state=0).fit(X, with_unknown_cells_of_its_own(Y, rare_labels))
    (member,) = of_kind(stored(model, tmp_path), "models.forest_member")
    assert member.unknown is None
    for group in range(member.sets.shape[0]):
        words = np.flatnonzero(common_box(member.forest, group)[0] >= 0)
        assert np.isin(X[0].indices, words).sum() < 0.4 * len(np.union1d(X[0].indices, words))


def test_no_class_of_the_forest_encloses_a_row_when_many_cells_are_unknown(tmp_path):
    X, Y = numbers(width=5)
    Y = np.hstack([Y, X > 0.5]).astype(float)
    Y[np.random.default_rng(1).random(Y.shape) < 0.3] = np.nan
    found = stored(lc.AutoClassifier(random_state=0).fit(X, Y), tmp_path)
    (member,) = of_kind(found, "models.forest_member")
    rows = of_kind(found, "learners.scaling")[0].points(X).dense
    boxes = np.array([common_box(member.forest, group) for group in range(member.sets.shape[0])])
    middles = np.clip(boxes, rows.min(axis=0), rows.max(axis=0)).mean(axis=1)
    assert cdist(middles, rows).min() > 0.2
