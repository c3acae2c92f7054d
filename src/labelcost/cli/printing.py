"""Results go to stdout, and everything else to stderr."""

import json
import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING, Any, TextIO

from labelcost.core.keywords import with_flags

if TYPE_CHECKING:
    from labelcost.costs import Cost
    from labelcost.methods.base.predictor import Predictor


def say(*paragraphs: str) -> None:
    _write(sys.stdout, "\n\n".join(paragraphs))


def say_json(result: dict[str, Any]) -> None:
    if "notes" in result:
        result = result | {"notes": list(map(with_flags, result["notes"]))}
    _write(sys.stdout, json.dumps(result, indent=2, default=_plain))


def note(message: str) -> None:
    _write(sys.stderr, with_flags(message))


def report_written(n_rows: int, output: str | None) -> None:
    if output is not None:
        note(f"Wrote {count(n_rows, 'row')} to {output}.")


def settings_in_force(predictor: "Predictor", cost: str | None) -> "Cost | None":
    """Lay a --cost over the model's saved settings, and say what comes of it."""
    if cost is None:
        return None
    settings = predictor.settings(cost)
    note("\n  ".join(["In force:", *predictor.describe_settings(settings)]))
    return settings


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def showing_log(name: str, handler: logging.Handler) -> Iterator[None]:
    """Give the handler what the library logs under this name."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.setLevel(level)
        logger.removeHandler(handler)


def showing_slow_progress() -> AbstractContextManager[None]:
    return showing_log("labelcost.core.progress", logging.StreamHandler(sys.stderr))


def silence(stream: TextIO) -> None:
    """Send what is left for a stream that failed to nowhere, or Python would report the failure again at exit."""
    with suppress(OSError, ValueError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def flush_or_silence(stream: TextIO) -> None:
    try:
        stream.flush()
    except OSError:
        silence(stream)


def _write(stream: TextIO, text: str) -> None:
    # Names come from other people's files: a terminal obeys control characters, and may not have every letter.
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", text)
    encoding = stream.encoding or "utf-8"
    try:
        print(text.encode(encoding, "replace").decode(encoding), file=stream, flush=True)
    except BrokenPipeError:
        silence(stream)  # The reader has seen enough. The work, such as saving a model, goes on.


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
