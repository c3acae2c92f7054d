import numpy as np

from labelcost.features.batches import Batch
from labelcost.features.new_rows import read_batches
from labelcost.features.reading import read_training
from labelcost.features.request import Request
from tests.tables import dense

TABLE = "id,size,note,tags\nA-1,1.5,late parcel,a\n,,,\nA-2,2.5,late bill,?\nA-3,4.5,no bill,b\nA-4,3.5,no parcel,a\n"


def test_training_rows_have_the_ids_and_numbers_that_prediction_gives_them(write):
    path = write(TABLE)
    training = read_training(path, "tags").with_features()
    (new,) = read_batches(training.schema, Request(path))
    assert training.row_numbers.tolist() == [1, 4, 5]
    same = new.take(training.row_numbers - 1)
    assert same.ids["id"].values == training.ids["id"].values == ["A-1", "A-3", "A-4"]
    assert np.array_equal(dense(same.X), dense(training.X))


def test_rows_that_are_taken_apart_and_concatenated_are_the_same_rows(write):
    path = write(TABLE)
    (whole,) = read_batches(read_training(path, "tags").with_features().schema, Request(path))
    order = np.array([4, 0, 3])
    together = Batch.concatenate([whole.take(order[:1]), whole.take(order[1:])])
    assert together.values["size"].tolist() == [3.5, 1.5, 4.5]
    assert together.row_numbers.tolist() == [5, 1, 4]
    assert np.array_equal(dense(together.X), dense(whole.X)[order])
    assert whole.take(order).preview == [whole.preview[row] for row in order]
