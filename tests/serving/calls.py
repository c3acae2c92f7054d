"""Ways to ask a model: as a worker does, and on the command line."""

import json

from click.testing import CliRunner

from labelcost.cli import main
from labelcost.demo.tickets import make_tickets
from labelcost.serving.answering import answer
from labelcost.serving.loading import load
from labelcost.serving.messages import Setup

ROWS = make_tickets(12, 2)


def loaded(path, cost=None):
    return load(Setup(str(path), path.read_bytes(), cost))


def encoded(body):
    return body if isinstance(body, bytes) else json.dumps(body).encode()


def ask(pipeline, body):
    reply, _ = answer(pipeline, encoded(body))
    return reply.status, json.loads(reply.body)


def predicted(model, data, *options):
    result = CliRunner().invoke(main, ["predict", *map(str, (model, data, *options)), "--json", "--jobs", "1"])
    assert result.exit_code == 0, result.output
    return list(map(json.loads, result.stdout.splitlines()))
