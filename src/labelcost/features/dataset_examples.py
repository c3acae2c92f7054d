"""ARFF, LIBSVM and XMC files as training data."""

from typing import Any

import numpy as np
from scipy import sparse

from labelcost.columns.label_cells import read_label_names
from labelcost.columns.roles import chosen_roles, infer_role
from labelcost.errors import InputError
from labelcost.features.dataset import read_arff, read_libsvm
from labelcost.features.dataset_schemas import ArffSchema, LibsvmSchema, column_means
from labelcost.features.fitting import fit_encoders
from labelcost.features.schema import Schema, described
from labelcost.features.training import Examples
from labelcost.io.arff.file import ArffFile
from labelcost.io.files import PathLike
from labelcost.io.label_spec import LabelSpec
from labelcost.io.names import NameIndex
from labelcost.io.options import ReadOptions
from labelcost.io.table import Column


def arff_examples(
    path: PathLike, spec: LabelSpec, options: ReadOptions, group: str | None, need_labels: bool
) -> Examples:
    if options.label_names is not None:
        raise InputError(f"{path} names its own labels. Leave out --label-names.")
    file = ArffFile(path)
    unlabelled = not need_labels and spec is None and file.declared_labels() is None
    labelled = [] if unlabelled else file.label_columns(spec)
    chosen = chosen_roles(options.roles, file.names, file.path)
    grouped = None if group is None else NameIndex(file.names).find(str(group), file.path, "for --group")
    chosen = ({} if grouped is None else {grouped: "id"}) | chosen
    for index, role in chosen.items():
        if index in labelled or role not in ("id", "ignore", "text", "category"):
            raise InputError(
                f'{path}: "{file.names[index]}" cannot be given the role {role}. In ARFF, an attribute that is no '
                "label may be made id, ignore, text or category."
            )
    contents = read_arff(file, labelled, frozenset(chosen))
    roles = {file.names[index]: role for index, role in chosen.items()}
    for name, cells in contents.strings.items():
        if name not in roles:
            role = infer_role(Column(name, cells, f"{path}, line", contents.lines))
            roles[name] = role if role in ("id", "ignore", "text") else "category"
    strings = [name for name, role in roles.items() if role in ("text", "category")]
    if not strings and not contents.attributes:
        raise InputError(f"{path}: no attribute is left to learn from.")
    ids = tuple(name for name, role in roles.items() if role == "id")
    is_sparse = sparse.issparse(contents.X) or "text" in roles.values()
    names = tuple(contents.label_names), tuple(contents.attributes), tuple(contents.levels)

    def fit(values: list[Any]) -> Schema:
        encoders = fit_encoders(strings, [roles[name] for name in strings], values[1:])
        return ArffSchema(*names, column_means(values[0]), encoders, ids, is_sparse)

    kinds = {"nominal": "category", "number": "number", "date": "date"}
    taken = set(labelled)
    shown = [
        described(each.name, roles.get(each.name) or kinds[each.kind])
        for index, each in enumerate(file.attributes)
        if index not in taken
    ]
    notes = ["No labels are named. Give --labels FILE.xml, or a count such as 6 or -6."] if unlabelled else []
    values = [contents.X, *(contents.strings[name] for name in strings)]
    groups = None if grouped is None else contents.strings[file.names[grouped]]
    return Examples(file.path, contents.Y, contents.label_names, values, fit, shown, notes, contents.weights, groups)


def libsvm_examples(path: PathLike, spec: LabelSpec, options: ReadOptions, group: str | None, _: bool) -> Examples:
    if group is not None or options.roles:
        raise InputError(f"{path} is a LIBSVM or XMC file, which has no named columns for --group or --role.")
    contents = read_libsvm(path, spec)
    names, Y = contents.label_names, contents.Y
    if options.label_names is not None:
        names = read_label_names(options.label_names)
        if len(names) < Y.shape[1]:
            raise InputError(f"{path} has labels 0 to {Y.shape[1] - 1}, but --label-names has {len(names)} names.")
        Y = np.pad(Y, ((0, 0), (0, len(names) - Y.shape[1])))
    schema = LibsvmSchema(tuple(names), contents.first_index or 0, int(contents.X.shape[1]))
    return Examples(str(path), Y, names, [contents.X], lambda _: schema, schema.describe(), [])
