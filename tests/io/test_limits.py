"""Input past a limit is refused, in a process whose memory and processor time are capped."""

import bz2
import gzip
import io
import json
import os
import subprocess
import sys
import zipfile
from itertools import islice

import pytest

from labelcost import InputError
from labelcost.core import limits
from labelcost.features.summary import summarise
from labelcost.io.label_tables import read_parents
from labelcost.io.streams import byte_chunks

CAPPED = """
import json, resource, sys
from labelcost import InputError
from labelcost.features.summary import summarise
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for path, labels in json.loads(sys.argv[1]):
    try:
        summarise(path, labels)
        print("accepted", flush=True)
    except (InputError, MemoryError) as error:
        print(repr(error), flush=True)
"""
ARFF = "@relation r\n@attribute a {0,1}\n@attribute n real\n@data\n1,2\n"
LAUGHS = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(9))
LABEL_XML = '<!DOCTYPE labels [{}]><labels><label name="a">{}</label></labels>'


def repeated(piece, mebibytes):
    return bz2.compress(piece * (2**18 // len(piece)), 1) * (4 * mebibytes)


def workbook_of_size(size):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.filelist[0].file_size = size
    return out.getvalue()


# Each is a file's name, its content, the labels and the expected message.
CASES = [
    ("labels.svm", "1 1 1000000000\n0 0:1\n", None, "1,000,000,000 labels; the limit"),
    ("features.svm", "1 99999999999 1\n0 0:1\n", None, "features; the limit"),
    ("rows.svm", "99999999999 1 1\n0 0:1\n", None, "rows; the limit"),
    ("label-index.svm", "2000000000 1:1\n", None, "beyond the limit"),
    ("feature-index.svm", "0 2000000000:1\n", None, "beyond the limit"),
    ("tags.csv", "n,tags\n1," + "|".join(f"t{i}" for i in range(1_000_001)), "tags", "1,000,001 labels"),
    ("columns.csv", "a" + ",b" * 150_000 + "\n", None, "columns, which is the limit"),
    ("quote.csv", 'n,tags\n1,"' + "\n" * 100_001 + '"\n', None, "more than 100,000 lines, which is the limit"),
    ("one-column-too-many.csv", "a" + ",b" * 100_000 + "\n", "a", "columns, which is the limit"),
    ("line.arff.bz2", repeated(b"abcdefgh", 65), None, "line 1: the line is longer than"),
    ("bomb.svm.bz2", repeated(b"0 1:1 2:1\n", 2048), None, "unpacks to more than"),
    ("bomb.xlsx", workbook_of_size(2**30), None, "unpacks to more than"),
    ("keys.jsonl", "".join(f'{{"k{i}": 1, "tags": "a"}}\n' for i in range(30_000)), "tags", "mostly empty cells"),
    ("nested.jsonl", '{"a":' * 100_000, None, "nested too deeply"),
    ("laughs.xml", LABEL_XML.format(f'<!ENTITY e0 "ha">{LAUGHS}', "&e9;"), None, "entities"),
    ("outside.xml", LABEL_XML.format('<!ENTITY e SYSTEM "d.arff">', "&e;"), None, "entities"),
    ("large.xml", repeated(b" ", 65), None, "the limit for a label file"),
]


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("only Linux enforces the cap on memory")
    folder = tmp_path_factory.mktemp("limits")
    (folder / "d.arff").write_text(ARFF)
    for name, content, _, _ in CASES:
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    calls = [("d.arff", name) if name.endswith(".xml") else (name, labels) for name, _, labels, _ in CASES]
    command = [sys.executable, "-c", CAPPED, json.dumps(calls)]
    run = subprocess.run(command, cwd=folder, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}, capture_output=True)
    return run.stdout.decode().splitlines() + [run.stderr.decode()] * len(CASES)


@pytest.mark.parametrize("index", range(len(CASES)), ids=[case[0] for case in CASES])
def test_input_past_a_limit_is_refused(messages, index):
    assert messages[index].startswith("InputError") and CASES[index][3] in messages[index]


@pytest.mark.parametrize(
    ("limit", "name", "content"),
    [
        ("MAX_UNPACKED_BYTES", "t.csv.bz2", bz2.compress(b"a,b\n" + b"1,2\n" * 100)),
        ("MAX_WORKBOOK_BYTES", "t.xlsx", workbook_of_size(100)),
        ("MAX_FEATURES", "d.arff", ARFF),
    ],
    ids=range(3),
)
def test_limits_too_large_to_reach_here_hold_when_lowered(write, monkeypatch, limit, name, content):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match="the limit"):
        summarise(write(content, name))


def test_a_compressed_file_that_is_too_large_is_refused_before_most_of_it_is_parsed(write, monkeypatch):
    rows = "".join(f"{row},{row**2}\n" for row in range(50_000)).encode()
    path = write(gzip.compress(rows, 1) * 20, "t.csv.gz")
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 20 * len(rows))
    assert b"".join(byte_chunks(path)) == rows * 20
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 10 * len(rows))
    with pytest.raises(InputError, match="unpacks to more than"):
        list(islice(byte_chunks(path), 3))


def test_a_hierarchy_that_is_too_long_is_refused_before_most_of_it_is_kept(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LABELS", 10)
    table = "label,parent\n" + "".join(f"child {row},top\n" for row in range(100))
    assert len(read_parents(write(table))) == 100
    monkeypatch.setattr(limits, "MAX_LABELS", 10_000)
    kept = []
    monkeypatch.setattr("labelcost.io.label_tables.LabelPair", lambda *pair: kept.append(pair))
    with pytest.raises(InputError, match="more than 100,000 rows"):
        read_parents(write(table + "a,top\n" * 99_901))
    assert len(kept) <= 10_000
