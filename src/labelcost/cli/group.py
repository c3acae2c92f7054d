"""The group of commands, and how a command ends when something goes wrong: with one message and an exit status."""

import errno
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from glob import glob
from typing import Any

import click

from labelcost.cli.printing import flush_or_silence, note, silence
from labelcost.core.errors import InputError, LabelcostWarning

_BAD_PATH = (errno.ENOENT, errno.EISDIR, errno.ENOTDIR, errno.EACCES, errno.ENAMETOOLONG, errno.ELOOP)
_CLOSED_PIPE = 141  # What a shell reports for a program ended by SIGPIPE.
# Beside Ctrl-C and `kill`, these come from a terminal that closes and from batch schedulers.
_ENDING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGXCPU", "SIGUSR1", "SIGUSR2")


class CommandGroup(click.Group):
    def main(self, args: Sequence[str] | None = None, *rest: Any, **named: Any) -> Any:  # type: ignore[override]
        if args is None and sys.platform == "win32":
            args = expand_wildcards(sys.argv[1:])
        return super().main(args, *rest, **named)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        with _buffered_stdout(), _stopping_on_signals(), _plain_warnings():
            try:
                return super().invoke(ctx)
            except InputError as error:
                _fail(str(error), 2)
            except BrokenPipeError:
                silence(sys.stdout)
                sys.exit(_CLOSED_PIPE)
            except OSError as error:
                place = "" if error.filename is None else f"{error.filename}: "
                _fail(f"{place}{error.strerror or error}", 2 if error.errno in _BAD_PATH else 1)
            except MemoryError:
                _fail("out of memory. Try fewer rows, fewer --jobs or a --method that needs less memory.", 1)


def _fail(message: str, status: int) -> None:
    note(f"Error: {message}")
    flush_or_silence(sys.stdout)
    sys.exit(status)


@contextmanager
def _buffered_stdout() -> Iterator[None]:
    """Under PYTHONUNBUFFERED a write may silently take only some of its bytes. A buffer writes all, or fails."""
    usual = sys.stdout
    if not isinstance(getattr(usual, "buffer", None), io.RawIOBase):
        yield
        return
    buffered = open(usual.fileno(), "w", encoding=usual.encoding, errors=usual.errors, closefd=False)  # noqa: SIM115
    with redirect_stdout(buffered):
        yield


@contextmanager
def _stopping_on_signals() -> Iterator[None]:
    """Unwind on a signal that would end the process, so that half-written files are removed.

    The signal is remembered, because the exception does not always arrive: compiled code turns it into another one,
    and a callback from the compiler swallows it.
    """
    received: list[int] = []
    usual_hook = sys.unraisablehook

    def stop(number: int, frame: Any) -> None:
        # A closing terminal sends SIGHUP twice, and the second must not cut the clearing up short.
        if received and signal.Signals(number).name == "SIGHUP" and sys.exception() is not None:
            return
        received.append(number)
        raise KeyboardInterrupt

    def send_again(swallowed: Any) -> None:
        if not (received and isinstance(swallowed.exc_value, KeyboardInterrupt)):
            usual_hook(swallowed)
            return
        timer = threading.Timer(0.05, signal.raise_signal, received[:1])
        timer.daemon = True
        timer.start()

    names = _ENDING_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    usual = {n: signal.signal(n, stop) for n in numbers if signal.getsignal(n) not in (signal.SIG_IGN, None)}
    sys.unraisablehook = send_again
    try:
        yield
    except BaseException as error:
        if not received and not isinstance(error, KeyboardInterrupt):
            raise
        with suppress(OSError):  # After SIGHUP there is no terminal to tell.
            note("Stopped.")
        sys.exit(128 + (received[0] if received else signal.SIGINT))
    finally:
        sys.unraisablehook = usual_hook
        for number, handler in usual.items():
            signal.signal(number, handler)


@contextmanager
def _plain_warnings() -> Iterator[None]:
    shown: set[str] = set()

    def show(message: Any, *place: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            note(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", LabelcostWarning)
        # joblib says this when it replaces a process whose memory has grown. No job is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given to the executor")
        warnings.showwarning = show  # type: ignore[assignment]
        yield


def expand_wildcards(arguments: Sequence[str]) -> list[str]:
    """The shells of Windows leave this to the program. click's own way would turn `--labels "is_*"` into file names."""
    found: list[str] = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        path = os.path.expandvars(os.path.expanduser(argument))
        found += [path] if before == "--labels" else sorted(glob(path, recursive=True)) or [path]
    return found
