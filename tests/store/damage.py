"""Changing a model file in ways that its checksums would otherwise give away."""

import hashlib
import json
import zipfile
from pathlib import Path

import numpy as np

from labelcost.store.archive import read_array

VERSION_1 = Path(__file__).with_name("version-1")
SAMPLES = sorted(Path(__file__).parent.glob("version-*"))  # Each release adds a folder for its new kinds.
FEATURES = np.array(json.loads((VERSION_1 / "features.json").read_text()))


class Unpacked:
    def __init__(self, name, folder=VERSION_1):
        with zipfile.ZipFile(folder / f"{name}.lcm") as archive:
            self.manifest = json.loads(archive.read("manifest.json"))
            self.arrays = [read_array(archive, number, entry) for number, entry in enumerate(self.manifest["arrays"])]

    def parts(self, value=None):
        value = self.manifest["model"] if value is None else value
        if isinstance(value, dict) and "kind" in value:
            yield value
        for inner in value.values() if isinstance(value, dict) else value:
            if isinstance(inner, dict | list):
                yield from self.parts(inner)

    def fields(self, kind):
        return next(part["fields"] for part in self.parts() if part["kind"] == kind)

    def array(self, kind, field):
        return self.arrays[self.fields(kind)[field]["array"]]

    def write(self, path, describe_arrays=True, **members):
        if describe_arrays:
            self.manifest["arrays"] = [
                {"dtype": array.dtype.str, "shape": array.shape, "sha256": hashlib.sha256(array.tobytes()).hexdigest()}
                for array in self.arrays
            ]
        text = json.dumps(self.manifest).encode()
        contents = {f"arrays/{number}": array.tobytes() for number, array in enumerate(self.arrays)}
        contents |= {"manifest.json": text, "manifest.sha256": hashlib.sha256(text).hexdigest()}
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in contents.items():
                archive.writestr(name, members.get(name.replace(".", "_"), content))
        return path
