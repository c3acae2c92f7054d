"""Opening a file, compressed or not, and reading it as chunks of whole lines within the limits."""

import bz2
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from labelcost.core import limits
from labelcost.core.errors import InputError, suggestion
from labelcost.io.encodings import decode_chunks, decode_text
from labelcost.io.files import PathLike

Line: TypeAlias = tuple[int, str]  # A line's number, from 1, and its text without its end.

CHUNK_BYTES = 2**19
_LINE_END_BYTES = 2**16  # How far past its size a chunk may go to end with a line.
_OPENERS_BY_MAGIC: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY|\x17rE)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


def is_compressed(head: bytes) -> bool:
    return _opener(head) is not None


def uncompressed_name(path: PathLike) -> Path:
    """`data/yeast.arff.xz` gives `data/yeast.arff`."""
    file = Path(path)
    return file.with_suffix("") if file.suffix.lower() in (".gz", ".bz2", ".xz") else file


@contextmanager
def open_bytes(path: PathLike) -> Iterator[Any]:
    """The file's uncompressed bytes. The compression is known by the content, since a name may be wrong."""
    _check_is_file(Path(path))
    try:
        with open(path, "rb") as file:
            opener = _opener(file.read(8))
            file.seek(0)
            if opener is None:
                yield file
            else:
                with opener(file) as stream:
                    yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or f"the compressed file is damaged or cut short ({error})"
        raise InputError(f"cannot read {path}: {reason}.") from error


def byte_chunks(path: PathLike) -> Iterator[bytes]:
    is_measured = False
    for chunk, may_be_too_large in _size_checked_chunks(path):
        # Parsing up to the limit would take minutes and all the memory, so such a file is measured first.
        if may_be_too_large and not is_measured:
            is_measured = True
            for _ in _size_checked_chunks(path):
                pass
        yield chunk


def check_uncompressed_size(size: int, compressed_size: int, path: PathLike, advice: str) -> None:
    by_ratio = max(limits.ALWAYS_UNPACKED_BYTES, limits.MAX_PACKING_RATIO * compressed_size)
    # A file that is not compressed may have any size.
    max_size = max(compressed_size, min(by_ratio, limits.MAX_UNPACKED_BYTES))
    if size > max_size:
        raise InputError(
            f"{path} unpacks to more than {max_size:,} bytes, which is the limit for a compressed file of its size. "
            f"{advice}"
        )


def numbered_lines(path: PathLike, encoding: str | None = None, notes: list[str] | None = None) -> Iterator[Line]:
    for first, lines in line_chunks(path, encoding, notes):
        yield from enumerate(lines, first)


def line_chunks(
    path: PathLike, encoding: str | None = None, notes: list[str] | None = None
) -> Iterator[tuple[int, list[str]]]:
    """For each chunk, the number of its first line, and its lines without their ends."""
    texts = decode_chunks(byte_chunks(path), str(path), encoding, notes)
    return split_lines(texts, str(path))


def split_lines(texts: Iterable[str], name: str) -> Iterator[tuple[int, list[str]]]:
    """Like `line_chunks`, from pieces of text that may end within a line."""
    number = 1
    unfinished = ""
    for text in texts:
        lines = text.split("\n")
        unfinished += lines[0]
        if len(unfinished) > limits.MAX_LINE_BYTES:
            raise InputError(
                f"{name}, line {number}: the line is longer than {limits.MAX_LINE_BYTES:,} characters, which is the "
                "limit."
            )
        if len(lines) > 1:
            lines[0] = unfinished
            unfinished = lines.pop()
            yield number, lines
            number += len(lines)
    if unfinished:
        yield number, [unfinished]


def read_label_file(path: PathLike) -> str:
    """The text of a file that lists labels."""
    with open_bytes(path) as stream:
        raw = stream.read(limits.MAX_LABEL_FILE_BYTES + 1)
    if len(raw) > limits.MAX_LABEL_FILE_BYTES:
        raise InputError(f"{path} is larger than {limits.MAX_LABEL_FILE_BYTES:,} bytes, the limit for a label file.")
    return decode_text(raw, str(path))


def _opener(head: bytes) -> Any:
    return next((opener for magic, opener in _OPENERS_BY_MAGIC.items() if re.match(magic, head)), None)


def _size_checked_chunks(path: PathLike) -> Iterator[tuple[bytes, bool]]:
    """Each chunk, and whether the file is compressed so well that the whole of it may pass a limit."""
    size = 0
    with open_bytes(path) as stream:
        compressed_size = Path(path).stat().st_size
        while chunk := stream.read(CHUNK_BYTES):
            chunk += stream.readline(_LINE_END_BYTES)  # Half a character would mislead the guess at the encoding.
            size += len(chunk)
            check_uncompressed_size(size, compressed_size, path, "Decompress it first.")
            n_packed_read = os.lseek(stream.fileno(), 0, os.SEEK_CUR)
            projected_size = size * compressed_size / n_packed_read
            is_large = projected_size > max(compressed_size, limits.MAX_UNPACKED_BYTES)
            yield chunk, is_large or _is_repetitive(chunk)


def _is_repetitive(chunk: bytes) -> bool:
    return len(chunk) >= CHUNK_BYTES and len(zlib.compress(chunk[-8192:], 1)) < 200


def _check_is_file(path: Path) -> None:
    try:
        if path.is_file():
            return
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file in it.")
        if path.exists():
            raise InputError(f"{path} is a pipe or a device, which cannot be read twice. Save the data to a file.")
        neighbours = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error
    hint = suggestion(path.name, neighbours)
    raise InputError(f"{path}: no such file.{hint if hint.endswith('?') else ' Check the name and the folder.'}")
