import contextlib
import errno
import hashlib
import http.client
import json
import os
import shutil
import signal
import socket
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psutil
import pytest
from click.testing import CliRunner

from labelcost.cli import main
from labelcost.serving import limits
from tests.serving.calls import ROWS, encoded, predicted
from tests.serving.running import running, until


def test_two_workers_answer_as_predict_does_and_are_counted_as_one(folder, tmp_path):
    expected = predicted(folder / "first.lcm", folder / "new.jsonl", "--expected-cost") * 5
    with running(folder / "first.lcm", tmp_path / "log", "--workers", "2", token="s3cret") as served:
        assert served.call("/health", token="") == (200, {"status": "ok"})
        for route in "/predict", "/model", "/metrics", "/openapi.json":
            assert served.call(route, token="")[0] == served.call(route, token="s3cre")[0] == 401
        assert served.call("/predict")[0] == 405 and served.call("/other")[0] == 404
        assert "order_value" in json.dumps(served.call("/openapi.json")[1])
        with ThreadPoolExecutor(12) as pool:
            replies = pool.map(lambda row: served.call("/predict", {"rows": [row], "expected_cost": True}), ROWS * 5)
            assert list(replies) == [(200, {"predictions": [each]}) for each in expected]
        assert served.call("/predict", {"rows": [ROWS[0] | {"order_value": "private"}]})[0] == 422

        with served.connect() as connection:
            connection.request("POST", "/other", b" " * 3 * limits.BODY_BYTES, {"Connection": "close"})
            assert connection.getresponse().status == 401
        # The server closes the connection after its refusal, perhaps while the header is still being sent.
        with served.connect() as connection, contextlib.suppress(ConnectionError):
            connection.request("GET", "/health", headers={"Cookie": "x" * 2**20})
            assert connection.getresponse().status == 431

        metrics = served.metrics()
        assert metrics["labelcost_rows_total",] == metrics["labelcost_requests_total", "/predict", "200"] == 60
        assert metrics["labelcost_request_seconds_count",] == 64
        assert metrics["labelcost_review_rows_total",] == sum(each["review"] for each in expected) > 0
        assert metrics["labelcost_expected_cost_sum",] == pytest.approx(sum(each["expected_cost"] for each in expected))
        given = {key[1]: count for key, count in metrics.items() if key[0] == "labelcost_label_rows_total"}
        assert given == Counter(label for each in expected for label in each["labels"])

        assert metrics["labelcost_changed_columns",] == 0
        for _ in range(60):
            served.call("/predict", {"rows": [ROWS[0] | {"channel": "private"}]})
        assert served.metrics()["labelcost_column_changed", "channel"] == 1
        assert served.metrics()["labelcost_unfamiliar_rows_total",] == 60 + metrics["labelcost_unfamiliar_rows_total",]
        assert metrics["labelcost_shifted_labels",] == 0
        assert served.metrics()["labelcost_unfamiliar_share",] >= 0.5 and "are unfamiliar" in served.log
        served.call("/predict", {"rows": [ROWS[0] | {"channel": "private"}] * 500, "allow_change": ["*"]})
        assert served.metrics()["labelcost_label_shifted", expected[0]["labels"][0]] == 1
        assert served.call("/model")[1]["changed_columns"] == ["channel"]
        assert 'the column "channel" has values that training did not see' in served.log
        assert "private" not in served.log and "s3cret" not in served.log

        for body in encoded({"rows": ROWS}), b"{}":
            with served.connect() as connection:
                connection.request("POST", "/predict", body, {"Authorization": "Bearer s3cret"})
                named = connection.getresponse().getheader("Labelcost-Model")
            assert named == hashlib.sha256((folder / "first.lcm").read_bytes()).hexdigest()

        workers = served.workers
        assert len(workers) == 2
        assert not any("sklearn" in each.path for worker in workers for each in worker.memory_maps())
    # The server has been killed outright.
    until(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in workers))


def test_a_new_file_takes_over_a_stuck_worker_is_replaced_and_sigterm_finishes_the_work(folder, tmp_path):
    model = shutil.copy(folder / "first.lcm", tmp_path / "model.lcm")
    old, new = ({"predictions": predicted(folder / name, folder / "new.jsonl")} for name in ("first.lcm", "second.lcm"))
    with running(model, tmp_path / "log", "--timeout", "3") as served, ThreadPoolExecutor(2) as pool:
        replies, enough = [], threading.Event()

        def keep_asking():
            while not enough.wait(0.05):
                replies.append(served.call("/predict", {"rows": ROWS}))

        asking, (first_worker,) = pool.submit(keep_asking), served.workers
        try:
            until(lambda: replies)
            os.replace(shutil.copy(folder / "second.lcm", tmp_path / "draft"), model)
            until(lambda: replies[-1] != (200, old) or asking.done())
        finally:
            enough.set()
        asking.result()
        n_old = replies.count((200, old))
        assert old != new and replies == [(200, old)] * n_old + [(200, new)] * (len(replies) - n_old)
        until(lambda: not first_worker.is_running())

        model.write_bytes(model.read_bytes()[:-100])
        until(lambda: served.call("/model")[1]["refused"])
        assert "the old model stays" in served.log and served.metrics()["labelcost_model_loads_total", "refused"] == 1

        # The next worker must start from the model that was loaded, for the file is still damaged.
        served.workers[0].suspend()
        status, body = served.call("/predict", {"rows": ROWS})
        assert status == 413 and "over 3 seconds" in body["error"]
        assert served.call("/predict", {"rows": ROWS}) == (200, new)

        with served.connect() as connection:
            body = encoded({"rows": ROWS})
            connection.request("POST", "/predict", body[:9], {"Content-Length": len(body)})
            assert served.call("/health")[0] == 200
            for process in served.process, *served.workers:
                process.send_signal(signal.SIGTERM)
            until(lambda: is_refused(served.port))
            connection.send(body[9:])
            assert json.loads(connection.getresponse().read()) == new
        assert served.process.wait(60) == 0 and "Traceback" not in served.log


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_it_serves_with_a_full_disk_under_its_log_and_few_files_allowed_until_ctrl_c(folder, tmp_path):
    model = shutil.copy(folder / "first.lcm", tmp_path / "model.lcm")
    with open("/dev/full", "w") as full, ExitStack() as stack:
        script = 'ulimit -Sn 64; unset PYTHONUNBUFFERED; exec "$@"'
        command = ["sh", "-c", script, "sh", sys.executable, "-m", "labelcost", "serve", model]
        process = stack.enter_context(psutil.Popen([*command, "--port", "0"], stdout=full, stderr=full))
        stack.callback(lambda: process.poll() is None and process.kill())
        until(lambda: process.net_connections())
        address = tuple(process.net_connections()[0].laddr)

        def described():
            with closing(http.client.HTTPConnection(*address, timeout=120)) as connection:
                connection.request("GET", "/model")
                return json.load(connection.getresponse())

        first = described()["sha256"]
        for _ in range(100):
            stack.enter_context(socket.create_connection(address))
        os.replace(shutil.copy(folder / "second.lcm", tmp_path / "draft"), model)
        until(lambda: (now := described())["sha256"] != first or now["refused"])
        assert not described()["refused"]

        waiting = stack.enter_context(closing(http.client.HTTPConnection(*address, timeout=120)))
        waiting.request("POST", "/predict", b"{", {"Content-Length": 9})
        described()
        process.send_signal(signal.SIGINT)
        until(lambda: is_refused(address[1]))
        process.send_signal(signal.SIGINT)
        assert waiting.getresponse().status == 503 and process.wait(60) == 0


def is_refused(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def serve(*arguments, **environment):
    return CliRunner().invoke(main, ["serve", *map(str, arguments)], env={"LABELCOST_TOKEN": None} | environment)


def test_a_port_in_use_an_empty_token_and_a_folder_stop_it_at_the_start(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = serve(folder / "first.lcm", "--port", taken.getsockname()[1])
    assert result.exit_code == 2 and "already in use" in result.stderr
    assert "set, but empty" in serve(folder / "first.lcm", "--port", 0, LABELCOST_TOKEN=" ").stderr
    assert "no model file" in serve(folder, "--port", 0).stderr


@pytest.fixture
def binds(monkeypatch):
    """The addresses that the server tries to bind. None is really bound, and no name is really looked up."""
    tried, look_up = [], socket.getaddrinfo
    names = {"office": "192.0.2.7", "localhost": "127.0.0.1"}

    def numeric(host, port, **options):
        return look_up(names.get(host, host), port, flags=socket.AI_NUMERICHOST, **options)

    def bind(address, **options):
        tried.append(address[0])
        raise OSError(errno.EADDRINUSE, "in use")

    monkeypatch.setattr(socket, "getaddrinfo", numeric)
    monkeypatch.setattr(socket, "create_server", bind)
    return tried


@pytest.mark.parametrize("host", ["0.0.0.0", "0", "0x0", "::", "::ffff:0.0.0.0", "192.0.2.7", "2001:db8::7", "office"])
def test_beyond_loopback_it_needs_a_token_or_the_option(tmp_path, binds, host):
    for token in None, "", " ":
        refused = serve(tmp_path, "--host", host, LABELCOST_TOKEN=token)
        assert refused.exit_code == 2 and not binds
        assert "LABELCOST_TOKEN" in refused.stderr and "--no-token" in refused.stderr
    serve(tmp_path, "--host", host, LABELCOST_TOKEN="s3cret")
    serve(tmp_path, "--host", host, "--no-token")
    serve(tmp_path, "--host", host, "--no-token", LABELCOST_TOKEN="")
    assert len(binds) == 3


def test_loopback_needs_no_token(tmp_path, binds):
    for host in "localhost", "127.1", "127.0.0.2", "::1":
        serve(tmp_path, "--host", host)
    assert binds == ["127.0.0.1", "127.0.0.1", "127.0.0.2", "::1"]


def test_a_token_together_with_no_token_is_refused(tmp_path, binds):
    refused = serve(tmp_path, "--no-token", LABELCOST_TOKEN="s3cret")
    assert "Leave out --no-token" in refused.stderr and not binds


def test_the_manual_states_the_limits(request):
    page = (request.config.rootpath / "docs" / "serving.md").read_text()
    for name, value in vars(limits).items():
        if name.isupper():
            assert (f"{value // 2**20} MB" if name.endswith("BYTES") else f"{value:,.0f}") in page, name
