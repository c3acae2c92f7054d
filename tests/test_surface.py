"""The public interface only grows. After adding to it, run `python -m tests.test_surface >> tests/surface.txt`."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

import labelcost as lc
from labelcost.cli import main
from labelcost.costs.formula import AVERAGED, NAMES
from labelcost.methods.table import METHODS

RECORDED = set(Path(__file__).with_name("surface.txt").read_text().splitlines())
MEMBERS = "fit predict predict_proba decide evaluate score paired pairwise mean bind split get_n_splits"


def parameters(name, function):
    yield name
    for place, parameter in enumerate(p for p in inspect.signature(function).parameters.values() if p.name != "self"):
        by_place = f" at {place}" if parameter.kind == parameter.POSITIONAL_OR_KEYWORD else ""
        yield f"{name}: {parameter.name}{by_place}{'' if parameter.default is parameter.empty else ', optional'}"


def surface():
    for name in lc.__all__:
        thing = getattr(lc, name)
        is_opaque = isinstance(thing, type) and issubclass(thing, Exception | lc.Cost)
        yield from [name] if is_opaque else parameters(name, thing)
        for member in MEMBERS.split() if isinstance(thing, type) and thing is not lc.Rules else ():
            if hasattr(thing, member):
                yield from parameters(f"{name}.{member}", getattr(thing, member))
    context = click.Context(main)
    for command in main.list_commands(context):
        for parameter in main.get_command(context, command).params:
            yield from (f"labelcost {command} {flag}" for flag in parameter.opts)
    yield from (f"--method {name}" for name in METHODS)
    yield from (f"--cost {name}" for name in (*NAMES, *AVERAGED))


def test_nothing_public_has_gone():
    assert RECORDED - set(surface()) == set()


def test_everything_public_is_recorded():
    assert set(surface()) - RECORDED == set()


def test_a_type_checker_sees_every_public_name(tmp_path):
    pytest.importorskip("mypy")
    program = "import labelcost as lc\n" + "".join(f"reveal_type(lc.{name})\n" for name in lc.__all__)
    command = [sys.executable, "-m", "mypy", "--config-file=", f"--cache-dir={tmp_path}", "-c", program]
    revealed = re.findall(r'Revealed type is "(.*)"', subprocess.run(command, capture_output=True, text=True).stdout)
    assert len(revealed) == len(lc.__all__) and all(kind.startswith("def (") for kind in revealed)


def test_the_import_is_lazy():
    subprocess.run([sys.executable, "-c", "import sys, labelcost; assert 'numpy' not in sys.modules"], check=True)


if __name__ == "__main__":
    print(*(line for line in surface() if line not in RECORDED), sep="\n")
