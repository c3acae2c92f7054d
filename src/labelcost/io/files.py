"""Writing a file whole or not at all."""

import os
import re
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from labelcost.errors import InputError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> None:
    """Refuse an output path now, rather than after the work that it was to hold."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {target.parent} does not exist.")
    if not _is_stream(target) and not os.access(target.parent, os.W_OK):
        raise InputError(f"cannot write {path}: the folder {target.parent} is read-only.")


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Give a file that takes the place of `path` once the block ends well. Until then the old file stays as it is."""
    check_writable(path)
    if _is_stream(Path(path)):
        # Opening /dev/stdout anew would empty the file that the shell is appending to.
        with open(path if (number := _descriptor(path)) is None else os.dup(number), "wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    # A name may have 255 bytes, and a character may take four.
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """A pipe or a device must be written in place: a rename would destroy it."""
    return path.exists() and (not path.is_file() or _descriptor(path) is not None)


def _descriptor(path: PathLike) -> int | None:
    """The number of the open file that a name such as /dev/stdout or /dev/fd/3 stands for."""
    match = re.fullmatch(r"/dev/std(out|err)|/(?:dev|proc/self)/fd/(\d+)", os.path.abspath(path))
    if match is None:
        return None
    return {"out": 1, "err": 2}[match[1]] if match[1] else int(match[2])
