"""A synthetic ticket table, and ways to save and to read it."""

import csv
import io
from datetime import date, timedelta

import numpy as np
from scipy import sparse

from labelcost.features.new_rows import read_batches
from labelcost.features.reading import read_training
from labelcost.features.request import Request
from labelcost.io.options import ReadOptions

HEADER = ["ticket_id", "created", "text", "plan", "amount", "tags"]
_TEXTS = [
    "charged twice, refund the café bill",
    'the "login" page is down; help',
    "parcel late\nand wet too",
    "=1+1 <script>",
]
_TAGS = ["billing|refund", "login", "", "billing", "machine learning|login"]
ROWS = [
    [
        f"T-{i}",
        date(2024, 1, 3) + timedelta(11 * i),
        _TEXTS[i % 4],
        ["free", "pro", "NA"][i % 3],
        90.25 * i,
        _TAGS[i % 5],
    ]
    for i in range(24)
]


def delimited(rows, separator=",", **dialect):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator="\n", **dialect).writerows(rows)
    return out.getvalue()


def with_column(name, change):
    at = HEADER.index(name)
    return [HEADER, *([*row[:at], change(row[at]), *row[at + 1 :]] for row in ROWS)]


CLEAN = delimited([HEADER, *ROWS])


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def encoded(examples):
    result = examples.with_features()
    return result.schema, result.X


def fitted(source, labels="tags", **options):
    return encoded(read_training(source, labels, ReadOptions(**options)))


def batches(schema, source, labels=None, with_labels=False, **options):
    return read_batches(schema, Request(source, ReadOptions(**options), with_labels or labels is not None, labels))


def features(schema, source, **options):
    return np.vstack([dense(batch.X) for batch in batches(schema, source, **options)])


def label_sets(training):
    return [
        {name for name, given in zip(training.label_names, row, strict=True) if given}
        for row in training.labels.to_matrix()
    ]
