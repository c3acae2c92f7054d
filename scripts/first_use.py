"""One step of a new user's, with the labelcost that lies beside this Python. Each uses the files of those before it.

python first_use.py demo | commands | serve | encoders
"""

import csv
import json
import re
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

LABELCOST = str(Path(sys.executable).with_name("labelcost"))
TICKETS, NEW = "labelcost-demo/tickets.csv", "labelcost-demo/last-month.csv"
ENCODER = "Xenova/all-MiniLM-L6-v2"  # It ships ONNX, and so needs no PyTorch.


def run(line):
    done = subprocess.run([LABELCOST, *line.split()], capture_output=True, text=True)
    assert done.returncode == 0, f"labelcost {line}\n{done.stderr}"
    return done.stdout


def predictions(model):
    return [json.loads(line) for line in run(f"predict {model} {NEW} --json").splitlines()]


def learnt(model):
    scores = json.loads(run(f"evaluate {model} {NEW} --json"))
    assert len(predictions(model)) == scores["rows"] and scores["cost"] < scores["constant_cost"], scores
    return f"cost {scores['cost']:.3f}, against {scores['constant_cost']:.3f} for a constant answer"


def demo():
    run("demo")
    return learnt("labelcost-demo/demo.lcm")


def commands():
    run(f"train {TICKETS} --labels tags --cost labelcost-demo/costs.toml -o model.lcm")
    return learnt("model.lcm")


def serve():
    with open(NEW, newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))[:20]
    command = [LABELCOST, "serve", "model.lcm", "--host", "127.0.0.1", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            while not (serving := re.search(r"^Serving .*:(\d+)$", line := server.stderr.readline())):
                assert line, "labelcost serve has ended"
                print(line, end="", file=sys.stderr)
            connection = HTTPConnection("127.0.0.1", int(serving[1]), timeout=60)
            connection.request("POST", "/predict", json.dumps({"rows": rows}), {"Content-Type": "application/json"})
            answer = json.load(connection.getresponse())
        finally:
            server.terminate()
    assert answer == {"predictions": predictions("model.lcm")[: len(rows)]}, answer
    return f"{len(rows)} rows get the answers of predict"


def encoders():
    run(f"train {TICKETS} --labels tags --encoder {ENCODER} --effort fast -o encoder.lcm")
    assert ENCODER in run("inspect encoder.lcm --json")
    return learnt("encoder.lcm")


if __name__ == "__main__":
    step = {each.__name__: each for each in (demo, commands, serve, encoders)}[sys.argv[1]]
    print(f"  ok: {step.__name__}: {step()}")
