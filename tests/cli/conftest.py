import json
import shlex
import shutil

import pandas as pd
import pytest
from click.testing import CliRunner

from labelcost.cli import main
from labelcost.demo.tickets import COST_FILE, make_tickets


def _run(command, status=0):
    result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == status, result.output
    if "--json" in command and result.stdout:
        lines = command.startswith(("predict", "decide"))
        result.json = list(map(json.loads, result.stdout.splitlines())) if lines else json.loads(result.stdout)
    return result


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    pd.DataFrame(make_tickets(400, 1)).to_csv(folder / "tickets.csv", index=False)
    pd.DataFrame(make_tickets(60, 2)).to_csv(folder / "new.csv", index=False)
    (folder / "costs.toml").write_text(COST_FILE)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        _run("train tickets.csv --labels tags --cost costs.toml --method br --param C=1 --holdout 0 -o model.lcm")
        _run("train tickets.csv --labels tags --method cft --param C=1 --param n_rounds=2 --holdout 0 -o tree.lcm")
    return folder


@pytest.fixture
def run(prepared, tmp_path, monkeypatch):
    """Runs a command in this process, in a folder that holds synthetic tickets, a cost file and two models."""
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return _run
