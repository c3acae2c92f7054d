import json

import pytest

import labelcost as lc
from labelcost.demo.tickets import COST_FILE, make_tickets
from tests.serving.calls import loaded


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Two models of synthetic tickets, the first with rules and a review, and some new rows."""
    folder = tmp_path_factory.mktemp("serving")
    (folder / "costs.toml").write_text(COST_FILE + "\n[review]\nprice = 3\n")
    (folder / "new.jsonl").write_text("".join(json.dumps(row) + "\n" for row in make_tickets(12, 2)))
    for name, cost in ("first", folder / "costs.toml"), ("second", "9*fn + fp"):
        tagger = lc.Tagger(cost, estimator=lc.BinaryRelevance(C=3))
        lc.save(tagger.fit(make_tickets(150, 1), "tags"), folder / f"{name}.lcm")
    return folder


@pytest.fixture(scope="session")
def pipeline(folder):
    return loaded(folder / "first.lcm")[0]
