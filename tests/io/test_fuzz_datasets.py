import warnings
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from labelcost import InputError, read_dataset

NUMBERS = st.floats(width=32, allow_nan=False, allow_infinity=False) | st.just(0.0)
ROWS = st.lists(st.tuples(st.tuples(*[st.integers(0, 1)] * 2), st.tuples(*[NUMBERS] * 3)), min_size=1, max_size=6)
NAMES = st.lists(st.text("ab ,'\"\\%{}é\t", min_size=1, max_size=5), min_size=5, max_size=5, unique=True)
PIECES = [*"{},:'\"\\%#?-+.e 019\n\t\0é", "@data\n", "@attribute ", "nan", "1e99", "9" * 30, "date", "string", "-C 9"]
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 3), st.sampled_from(["", *PIECES])), min_size=1, max_size=4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


def arff_text(rows, names, is_sparse):
    quoted = ["'" + name.replace("\\", "\\\\").replace("'", "\\'") + "'" for name in names]
    lines = ["@relation 'r: -C 2'", *(f"@attribute {n} {'{0,1}' if i < 2 else 'real'}" for i, n in enumerate(quoted))]
    lines.append("@data")
    for y, x in rows:
        written = "{" + ",".join(f"{i} {value!r}" for i, value in enumerate(y + x) if value) + "}"
        lines.append(written if is_sparse else ",".join(map(repr, y + x)))
    return "\n".join(lines) + "\n"


def xmc_text(rows):
    lines = [
        ",".join(str(k) for k in range(2) if y[k]) + " " + " ".join(f"{i}:{v!r}" for i, v in enumerate(x) if v)
        for y, x in rows
    ]
    return "\n".join([f"{len(rows)} 3 2", *lines]) + "\n"


def read(path, text):
    path.write_bytes(text.encode())
    return read_dataset(path)


def assert_holds(data, rows):
    assert_array_equal(sparse.csr_matrix(data.X).toarray(), [x for _, x in rows])
    assert_array_equal(data.Y, [y for y, _ in rows])


def read_damaged(path, text, edits):
    for where, length, piece in edits:
        at = int(where * len(text))
        text = text[:at] + piece + text[at + length :]
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        data = read(path, text)
        assert data.X.shape == (len(data.Y), len(data.feature_names))
        assert (np.isin(data.Y, (0, 1)) | np.isnan(data.Y)).all()  # A question mark is an unknown label.
        assert not np.isinf(sparse.csr_matrix(data.X).data).any()


@given(ROWS, NAMES, st.booleans())
def test_arff_round_trips(folder, rows, names, is_sparse):
    data = read(folder / "d.arff", arff_text(rows, names, is_sparse))
    assert_holds(data, rows)
    assert data.label_names + data.feature_names == names


@given(ROWS)
def test_xmc_round_trips(folder, rows):
    assert_holds(read(folder / "d.svm", xmc_text(rows)), rows)


@given(ROWS, st.booleans(), EDITS)
def test_damaged_arff_is_read_or_refused(folder, rows, is_sparse, edits):
    read_damaged(folder / "d.arff", arff_text(rows, "abcde", is_sparse), edits)


@given(ROWS, st.booleans(), EDITS)
def test_damaged_libsvm_is_read_or_refused(folder, rows, has_sizes, edits):
    text = xmc_text(rows)
    read_damaged(folder / "d.svm", text if has_sizes else text.partition("\n")[2], edits)
