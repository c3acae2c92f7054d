"""Wildcards on Windows, whose shells leave them to the program."""

import os
import sys
from collections.abc import Sequence
from glob import glob
from typing import Any

from labelcost.cli.failures import GuardedGroup


class ExpandingGroup(GuardedGroup):
    """click's own expansion would turn `--labels "is_*"` into the names of files."""

    def main(self, args: Sequence[str] | None = None, *rest: Any, **named: Any) -> Any:  # type: ignore[override]
        if args is None and sys.platform == "win32":
            args = expanded(sys.argv[1:])
        return super().main(args, *rest, **named)


def expanded(arguments: Sequence[str]) -> list[str]:
    found: list[str] = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        path = os.path.expandvars(os.path.expanduser(argument))
        found += [path] if before == "--labels" else sorted(glob(path, recursive=True)) or [path]
    return found
