"""Checks of the paths on a command line, made before any work."""

import os
from shlex import quote

from labelcost.errors import InputError, suggestion
from labelcost.io.files import check_writable


def check_exists(path: str) -> None:
    if os.path.exists(path):
        return
    folder, name = os.path.split(path)
    close = suggestion(name, os.listdir(folder or ".") if os.path.isdir(folder or ".") else [])
    hint = close if "Did you mean" in close else f" Give its path from here, {os.getcwd()}."
    raise InputError(f"{path}: no such file.{hint}")


def check_data(path: str, command: str) -> None:
    from labelcost.store import is_model_file

    check_exists(path)
    if os.path.isfile(path) and is_model_file(path):
        raise InputError(
            f"{path} is a model, and {command} needs data. To use it: labelcost predict {quote(path)} DATA"
        )


def check_model_and_data(model: str, data: str, command: str) -> None:
    from labelcost.store import is_model_file

    if os.path.isfile(data) and is_model_file(data) and not (os.path.isfile(model) and is_model_file(model)):
        raise InputError(
            f"the model comes first, then the data. Type: labelcost {command} {quote(data)} {quote(model)}"
        )
    check_exists(model)
    check_data(data, command)


def check_output(path: str | None, *inputs: str | None) -> None:
    if path is None:
        return
    check_writable(path)
    for other in inputs:
        if other and os.path.isfile(other) and os.path.isfile(path) and os.path.samefile(other, path):
            raise InputError(f"{path} is an input of this command, and would be overwritten. Name another file.")
