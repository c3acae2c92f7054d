import numpy as np
import pytest

import labelcost as lc
from tests.tables import features, fitted

HEAD = "@relation 'r: -C 1'\n@attribute a {0,1}\n"
HEAD += "@attribute x numeric\n@attribute kind {u,v,w}\n@attribute on {0,1}\n@data\n"
DENSE = HEAD + "1,0.5,u,1\n0,?,w,0\n1,-2,?,?\n"
SPARSE = HEAD + "{0 1,1 0.5}\n{2 w,3 1}\n{}\n"
LIBSVM = "0 1:0.5 3:2\n1 2:1\n"


@pytest.mark.parametrize(
    ("name", "content", "rows"),
    [
        (
            "a.arff",
            DENSE,
            [
                {"x": 0.5, "kind": "u", "on": True, "note": "x"},
                {"on": 0, "kind": "w", "x": None},
                {"x": "-2", "kind": None, "on": None},
            ],
        ),
        ("a.arff", SPARSE, [{"x": 0.5, "a": 1}, {"kind": "w", "on": 1}, {"kind": "u"}]),
        ("a.svm", LIBSVM, [{"1": 0.5, 3: 2}, {"2": 1, "99": 5}]),
    ],
)
def test_dicts_have_the_features_of_the_file(write, name, content, rows):
    path = write(content, name)
    schema = fitted(path, None)[0]
    assert np.array_equal(features(schema, rows), features(schema, path))


@pytest.mark.parametrize(
    ("name", "content", "row", "message"),
    [
        ("a.arff", DENSE, {"x": 1, "on": 1}, 'row 1 has no column "kind"'),
        ("a.arff", DENSE, {"x": "much", "kind": "u", "on": 1}, 'row 1, column "x": "much" is not a finite number'),
        ("a.arff", SPARSE, {"kinds": "u"}, 'column "kinds": the model has no such feature. Did you mean "kind"'),
        ("a.arff", SPARSE, {"kind": ["u"]}, 'column "kind": expected one value'),
        ("a.svm", LIBSVM, {"text": "hello"}, "Features go by number, from 1"),
    ],
)
def test_a_wrong_feature_is_named(write, name, content, row, message):
    with pytest.raises(lc.InputError, match=message):
        features(fitted(write(content, name), None)[0], [row])
