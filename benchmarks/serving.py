"""One row, a server's requests a second, a large pipe, and a minute of load with the model replaced twice.

python -m benchmarks.serving [row] [requests] [pipe] [soak]

The peer is `TfidfVectorizer` with one-vs-rest logistic regression, alone or within Starlette and uvicorn.
Both sides learn from the text column alone. Every server is on loopback, and is started and ended here.
"""

import asyncio
import csv
import json
import lzma
import os
import pickle
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from itertools import count, cycle
from pathlib import Path

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

import labelcost as lc
from benchmarks.public_data import FOLDER
from benchmarks.runs import RESULTS, print_table
from labelcost.demo.tickets import COST_FILE, make_tickets
from labelcost.experiments.keys import code_version

MODELS = Path(os.environ.get("LABELCOST_MODELS") or RESULTS / "serving" / code_version())
LABELCOST = sys.executable, "-m", "labelcost"
CLIENTS, ROUNDS, ROUND_SECONDS, SOAK_SECONDS, PIPED_ROWS = 50, 3, 2, 60, 100_000
DECIMAL = re.compile(rb"\d+\.\d+(?:e-\d+)?")
BAD_REQUESTS = [
    (b'{"rows": [', 400),
    (b'{"rows": [{"txt": "no such column"}]}', 422),
    (b'{"rows": [{"text": {"a": 1}}]}', 422),
    (b'{"rows": [], "cost": "costs.toml"}', 422),
    (json.dumps({"rows": [{}] * 10_001}).encode(), 413),
]


def data_sets():
    """Each one's rows to train on and texts to predict."""
    sets = {"tickets (synthetic)": make_tickets(2000, 1) + make_tickets(300, 2)}
    if (path := FOLDER / "text" / "nlupp-banking.csv.xz").exists():
        with lzma.open(path, "rt", encoding="utf-8") as file:
            sets["NLU++"] = list(csv.DictReader(file))
    if (path := FOLDER / "text" / "goemotions-train.tsv.xz").exists():
        with lzma.open(path, "rt", encoding="utf-8") as file:
            lines = list(csv.reader(file, delimiter="\t"))[:7300]
        sets["GoEmotions, 7,000 rows"] = [{"text": text, "tags": tags.replace(",", "|")} for text, tags, _ in lines]
    for name, rows in sets.items():
        rows = [{"text": row["text"], "tags": list(filter(None, row["tags"].split("|")))} for row in rows]
        yield name, rows[:-300], [row["text"] for row in rows[-300:]]


def trained(name, rows):
    """The paths of the default model and of the peer. They are kept until the source changes."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MultiLabelBinarizer

    ours, theirs = (MODELS / (re.match(r"\w+", name)[0] + suffix) for suffix in (".lcm", ".pickle"))
    if not ours.exists():
        MODELS.mkdir(parents=True, exist_ok=True)
        binarizer = MultiLabelBinarizer()
        peer = make_pipeline(TfidfVectorizer(sublinear_tf=True), OneVsRestClassifier(LogisticRegression(C=10)))
        peer.fit([row["text"] for row in rows], binarizer.fit_transform([row["tags"] for row in rows]))
        theirs.write_bytes(pickle.dumps((peer, binarizer.classes_)))
        lc.save(lc.Tagger(random_state=0).fit(rows, "tags"), ours)
    return ours, theirs


def peer_predictor(path):
    pipeline, names = pickle.loads(Path(path).read_bytes())
    return lambda rows: [names[flags > 0].tolist() for flags in pipeline.predict([row["text"] for row in rows])]


def one_row():
    table = []
    for name, rows, texts in data_sets():
        ours, theirs = trained(name, rows)
        sides, seconds = [lc.load(ours).predict, peer_predictor(theirs)], []
        with threadpool_limits(1):
            for predict in sides * (ROUNDS + 1):
                start = time.process_time()
                for text in texts:
                    predict([{"text": text}])
                seconds.append((time.process_time() - start) / len(texts))
        own, peer = np.median(np.reshape(seconds, (-1, 2))[1:], axis=0) * 1000
        start = time.process_time()
        lc.load(ours)
        loading = (time.process_time() - start) * 1000
        table.append([name, f"{own:.2f}", f"{peer:.2f}", f"{own / peer:.2f}", f"{loading:.0f}"])
    print_table(["One row, CPU", "labelcost, ms", "peer, ms", "ratio", "loading, ms"], table)


def serve_peer(path):
    """With no thread, which is quickest for so short a job, and with httptools and uvloop if they are installed."""
    import uvicorn
    from starlette.applications import Starlette
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    async def route(request):
        return JSONResponse({"predictions": [{"labels": each} for each in predict((await request.json())["rows"])]})

    predict, listener = peer_predictor(path), socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    app = Starlette(routes=[Route("/predict", route, methods=["POST"])])
    print(f"Serving at http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    with threadpool_limits(1):
        uvicorn.Server(uvicorn.Config(app, access_log=False, log_level="error")).run([listener])


@contextmanager
def started(*command):
    """The server's process and its port."""
    environment = {name: value for name, value in os.environ.items() if name != "LABELCOST_TOKEN"}
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            line = next(line for line in process.stderr if line.startswith("Serving"))
            yield psutil.Process(process.pid), int(line.rpartition(":")[2])
        finally:
            process.terminate()


def family(server):
    return [server, *server.children()]


async def load(port, n_clients, seconds, bodies, note):
    """Each client sends the next of the `bodies` as soon as it has a reply, which goes to `note` with the body."""

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while time.monotonic() < end:
            body, sent = next(bodies), time.monotonic()
            writer.write(
                b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
            )
            head = await reader.readuntil(b"\r\n\r\n")
            reply = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            note(body, int(head[9:12]), reply, sent)
        writer.close()

    end = time.monotonic() + seconds
    await asyncio.gather(*(client() for _ in range(n_clients)))


def throughput(server, port, n_clients, texts):
    """Requests a second of the clock, and a second of the CPU time of all the server's processes."""
    statuses, bodies = Counter(), cycle(json.dumps({"rows": [{"text": text}]}).encode() for text in texts)

    def clocks():
        return np.array([time.monotonic(), sum(sum(each.cpu_times()[:2]) for each in family(server))])

    before = clocks()
    asyncio.run(load(port, n_clients, ROUND_SECONDS, bodies, lambda body, status, *_: statuses.update([status])))
    assert list(statuses) == [200], statuses
    return statuses[200] / (clocks() - before)


def requests():
    table = []
    for name, rows, texts in data_sets():
        ours, theirs = trained(name, rows)
        with (
            started(*LABELCOST, "serve", ours, "--port", 0) as first,
            started(sys.executable, "-m", "benchmarks.serving", "--peer", theirs) as second,
        ):
            for n_clients in 1, CLIENTS:
                rounds = [[throughput(*side, n_clients, texts) for side in (first, second)] for _ in range(ROUNDS)]
                own, peer = np.median(rounds, axis=0)
                table.append([name, n_clients, f"{own[0]:,.0f}", f"{peer[0]:,.0f}", *(f"{x:.2f}" for x in own / peer)])
    print_table(["Requests a second", "clients", "labelcost", "peer", "ratio", "ratio per second of CPU"], table)


def pipe():
    name, rows, _ = next(data_sets())
    command, table = [*LABELCOST, "predict", str(trained(name, rows)[0]), "--jobs", "1"], []
    with tempfile.TemporaryDirectory() as folder:
        paths, tickets = [Path(folder, f"rows.{suffix}") for suffix in ("csv", "jsonl")], make_tickets(PIPED_ROWS, 3)
        with paths[0].open("w", newline="") as file:
            csv.writer(file).writerows([tickets[0], *(row.values() for row in tickets)])
        paths[1].write_text("".join(json.dumps(row) + "\n" for row in tickets))
        for path in paths:
            outputs, seconds = [], []
            for data, content in (path, b""), ("-", path.read_bytes()):
                start = sum(os.times()[2:4])
                outputs.append(subprocess.run([*command, data], input=content, capture_output=True, check=True).stdout)
                seconds.append(sum(os.times()[2:4]) - start)
            assert outputs[0] == outputs[1]
            table.append([path.suffix[1:], f"{seconds[1]:.1f}", f"{seconds[0]:.1f}", f"{seconds[1] / seconds[0]:.2f}"])
    print_table([f"{PIPED_ROWS:,} rows, CPU", "piped, s", "as a file, s", "ratio"], table)


def soak():
    """Each answer must be that of `labelcost predict` with a model that was in place, or about to go, at the time."""
    with tempfile.TemporaryDirectory() as folder:
        folder, rows = Path(folder), make_tickets(500, 9)
        (folder / "costs.toml").write_text(COST_FILE)
        (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        answers = []
        for number in range(3):
            tagger = lc.Tagger(folder / "costs.toml", estimator=lc.AutoClassifier(effort="fast"), random_state=number)
            lc.save(tagger.fit(make_tickets(1000, number), "tags"), model := folder / f"{number}.lcm")
            answers.append({})
            for options, flags in ({}, []), ({"cost": "f1", "runner_up": True}, ["--cost", "f1", "--runner-up"]):
                command = [*LABELCOST, "predict", model, folder / "rows.jsonl", "--json", "--expected-cost", *flags]
                lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
                for row, line in zip(rows[: 25 if options else None], lines, strict=False):
                    body = json.dumps({"rows": [row], "expected_cost": True} | options).encode()
                    answers[-1][body] = b'{"predictions": [%s]}' % line
        served = shutil.copy(folder / "0.lcm", folder / "served.lcm")
        with started(*LABELCOST, "serve", served, "--port", 0) as (server, port):
            tally, waits, memory = asyncio.run(_soak(server, port, answers, served))
    print_table(["Soak", "requests"], [[what, f"{n:,}"] for what, n in sorted(tally.items())])
    print_table(
        ["Latency, ms", "median", "99%", "longest"], [["", *(np.quantile(waits, [0.5, 0.99, 1]) * 1000).round()]]
    )
    print_table(["Second", *memory], [["Memory of all processes, MB", *memory.values()]])
    if tally["wrong"] or not all(tally[f"right, by model {number + 1}"] for number in range(3)):
        raise SystemExit("The soak failed.")


def is_same(expected, reply):
    """Sums differ by 1e-15 between batches of other sizes, which now and then tips the last of a cost's 8 digits."""
    if expected == reply:
        return True
    texts, numbers = [DECIMAL.sub(b"", each) for each in (expected, reply)], map(DECIMAL.findall, (expected, reply))
    return texts[0] == texts[1] and np.allclose(*(list(map(float, own)) for own in numbers), rtol=1.1e-7, atol=1.1e-12)


async def _soak(server, port, answers, served):
    tally, waits, memory, bad = Counter(wrong=0), [], {}, dict(BAD_REQUESTS)
    placed, first_seen = [0], {}  # The models so far, and when each first answered.

    def note(body, status, reply, sent):
        waits.append(time.monotonic() - sent)
        if body in bad:
            tally["bad, and refused" if status == bad[body] else "wrong"] += 1
            return
        oldest = max((number for number, when in first_seen.items() if when < sent), default=0)
        fitting = [number for number in placed[oldest:] if status == 200 and is_same(answers[number][body], reply)]
        tally[f"right, by model {fitting[0] + 1}" if fitting else "wrong"] += 1
        if fitting:
            first_seen.setdefault(fitting[0], time.monotonic())
            tally["of the right ones, off in a last digit"] += answers[fitting[0]][body] != reply

    async def meddle():
        for second in range(5, SOAK_SECONDS + 1, 5):
            await asyncio.sleep(5)
            memory[second] = round(sum(each.memory_info().rss for each in family(server)) / 2**20)
            if second in (SOAK_SECONDS // 4, SOAK_SECONDS * 7 // 12):
                placed.append(len(placed))
                os.replace(served.with_name(f"{placed[-1]}.lcm"), served)

    good, others = cycle(answers[0]), cycle(bad)
    bodies = (next(good if number % 20 else others) for number in count())
    await asyncio.gather(load(port, CLIENTS, SOAK_SECONDS, bodies, note), meddle())
    return tally, waits, memory


if __name__ == "__main__":
    parts = {"row": one_row, "requests": requests, "pipe": pipe, "soak": soak}
    if sys.argv[1:2] == ["--peer"]:
        serve_peer(sys.argv[2])
    else:
        for part in sys.argv[1:] or parts:
            parts[part]()
