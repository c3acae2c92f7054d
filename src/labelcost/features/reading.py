"""Any supported file or frame, read for training or summed up."""

from typing import Any

from labelcost.features.dataset_examples import arff_examples, libsvm_examples
from labelcost.features.table_examples import table_examples
from labelcost.features.training import Training
from labelcost.io.arff.file import UNKNOWN
from labelcost.io.label_spec import LabelSpec
from labelcost.io.options import ReadOptions
from labelcost.io.sources import source_format

_READERS: dict[str, Any] = {"arff": arff_examples, "libsvm": libsvm_examples}


def read_training(
    source: Any, labels: LabelSpec = None, options: ReadOptions | None = None, group: str | None = None
) -> Training:
    """`group` names a column whose rows must stay on one side of a split. It is passed through as an id."""
    read = _READERS.get(source_format(source), table_examples)
    return Training(read(source, labels, options or ReadOptions(), group, True))


def summarise(source: Any, labels: LabelSpec = None, options: ReadOptions | None = None) -> dict[str, Any]:
    """Counts for `labelcost inspect`. "features" counts columns or attributes as the file has them, before encoding."""
    kind = source_format(source)
    examples = _READERS.get(kind, table_examples)(source, labels, options or ReadOptions(), None, False)
    Y, columns = examples.Y, examples.columns
    known = Y[(Y != UNKNOWN).all(axis=1)]
    counts = (Y == 1).sum(axis=0).tolist()
    unknown = len(Y) - len(known)
    return {
        "format": kind,
        "rows": len(Y),
        "features": sum(each["features"] or each["role"] not in ("id", "ignore", "labels") for each in columns),
        "labels": examples.label_names,
        "positives": sum(counts),
        "label_counts": dict(zip(examples.label_names, counts, strict=True)),
        "label_sets": len({row.tobytes() for row in known}) if counts else 0,
        "rows_without_labels": int((~known.any(axis=1)).sum()) if counts else 0,
        "rows_with_unknown_labels": unknown,
        "columns": [{"name": each["name"], "role": each["role"]} for each in columns],
        "notes": examples.notes + ([f"{unknown:,} of {len(Y):,} rows have an unknown label."] if unknown else []),
    }
