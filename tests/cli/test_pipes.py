"""`predict MODEL -` between real pipes."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from labelcost.demo.tickets import make_tickets

pytestmark = pytest.mark.skipif(os.name != "posix", reason="these use POSIX signals and devices")

JSON_LINES = [json.dumps(row).encode() + b"\n" for row in make_tickets(60, 2)]


@contextmanager
def piped(*options, **streams):
    """A process that waits for ever is killed, which ends its output."""
    command = [sys.executable, "-m", "labelcost", "predict", "model.lcm", "-", *options]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams
    with subprocess.Popen(command, bufsize=0, env=environment, **streams) as process:
        (timer := threading.Timer(120, process.kill)).start()
        try:
            yield process
        finally:
            timer.cancel()
            process.kill()


def test_each_line_of_csv_is_answered_before_the_next_is_sent(run):
    header, *lines = Path("new.csv").read_bytes().splitlines(keepends=True)
    expected = run("predict model.lcm new.csv --top 2").stdout_bytes.splitlines(keepends=True)
    with piped("--top", "2") as process:
        process.stdin.write(header + lines[0])
        assert [process.stdout.readline(), process.stdout.readline()] == expected[:2]
        for line, answer in zip(lines[1:], expected[2:], strict=True):
            process.stdin.write(line)
            assert process.stdout.readline() == answer
        assert process.communicate()[0] == b"" and process.returncode == 0


def test_json_lines_are_answered_as_they_come_until_a_bad_one(run):
    Path("new.jsonl").write_bytes(b"".join(JSON_LINES))
    expected = run("predict model.lcm new.jsonl --json --expected-cost").json
    with piped("--json", "--expected-cost") as process:
        for line, answer in zip(JSON_LINES[:5], expected, strict=False):
            process.stdin.write(line)
            assert json.loads(process.stdout.readline()) == answer
        process.stdin.write(JSON_LINES[5] + b"{oops\n")
        assert process.wait() == 2  # Though its input is still open.
        assert json.loads(process.stdout.read()) == expected[5]
        assert b"standard input, line 7" in process.stderr.read()


@pytest.mark.parametrize(("fault", "status", "message"), [("ctrl-c", 130, b"Stopped.\n"), ("no reader", 141, b"")])
def test_a_waiting_pipe_ends_quietly(run, fault, status, message):
    with piped("--json") as process:
        process.stdin.write(JSON_LINES[0])
        assert process.stdout.readline()
        if fault == "ctrl-c":
            process.send_signal(signal.SIGINT)
        else:
            process.stdout.close()
            process.stdin.write(JSON_LINES[1])
        assert process.wait() == status and process.stderr.read() == message


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_a_full_disk_ends_a_pipe_with_one_message(run):
    with open("/dev/full", "wb") as full, piped(stdout=full) as process:
        process.stdin.write(JSON_LINES[0])
        assert process.wait() == 1 and process.stderr.read() == b"Error: No space left on device\n"
