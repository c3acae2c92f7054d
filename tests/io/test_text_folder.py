import json

import pytest
from click.testing import CliRunner

from labelcost import BinaryRelevance, InputError, Tagger
from labelcost.cli import main
from tests.columns.cells import UNKNOWN, cells_of
from tests.examples import NAMES, TAGS, TEXTS, TRUTH, read

pytestmark = pytest.mark.filterwarnings("ignore::labelcost.LabelcostWarning")


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "corpus"
    path.mkdir()
    for row, (text, tags) in enumerate(zip(TEXTS, TAGS, strict=True)):
        (path / f"{row:02}.txt").write_text(text.replace(" ", "\n", 1))
        (path / f"{row:02}.tsv").write_text("".join(f"<http://example.org/{tag}>\t{tag}, in words\n" for tag in tags))
    return path


def test_each_text_is_a_row_with_the_subjects_beside_it(folder):
    (folder / "00.tsv").unlink()
    (folder / "01.tsv").write_text("")
    (folder / "02.tsv").rename(folder / "02.key")
    training = read(folder, None)
    assert list(training.labels.names) == [f"http://example.org/{name}" for name in NAMES]
    assert cells_of(training.labels).tolist() == [[UNKNOWN] * 4, [0] * 4, *TRUTH[2:].tolist()]
    assert [text.replace("\n", " ") for text in training.values["text"]] == TEXTS


def test_a_name_alone_is_one_subject_and_other_cells_are_refused(folder):
    (folder / "00.tsv").write_text("Neoplasms, Experimental\n")
    assert "Neoplasms, Experimental" in read(folder, None).labels.names
    (folder / "00.tsv").write_text("billing\t0\n")
    with pytest.raises(InputError, match=r"00\.tsv, line 1"):
        read(folder, None)


@pytest.mark.parametrize(
    "subjects",
    [
        "<{a}>;one, two\n<{b}>;three <Town>\n",
        '<{a}>,"one, two"\n<{b}>,three\n',
        '"<{a}>"\t"one"\n"{b}"\t"three"\n',
        "<{a}> <{b}>\n",
        "# Exported on Monday\n\n{a}\tone\n<{b}>\n",
    ],
    ids=["semicolons", "commas", "quotes", "one line", "a comment"],
)
def test_subjects_may_be_saved_by_a_spreadsheet_or_typed(folder, subjects):
    addresses = [f"http://example.org/{name}" for name in NAMES]
    (folder / "00.tsv").write_text(subjects.format(a=addresses[0], b=addresses[3]))
    labels = read(folder, None).labels
    assert list(labels.names) == addresses and cells_of(labels)[0].tolist() == [1, 0, 0, 1]


def test_a_title_above_the_addresses_is_not_taken_for_a_subject(folder):
    (folder / "00.tsv").write_text("Subjects of the report\n<http://example.org/billing>\tbilling\n")
    with pytest.raises(InputError, match=r"00\.tsv, line 1: .* does not start with a <URI>, unlike other lines"):
        read(folder, None)


def test_the_first_few_files_in_an_old_encoding_are_named(folder):
    for row in range(5, 15):
        (folder / f"{row:02}.txt").write_text("Der Käufer möchte für die Rückgabe Geld zurück.", "cp1252")
    named = [note[:6] for note in read(folder, None).table.notes if "not UTF-8" in note]
    assert named == ["05.txt", "06.txt", "07.txt"]


def test_every_command_takes_the_folder(folder, tmp_path):
    def run(*arguments):
        done = CliRunner().invoke(main, list(map(str, arguments)))
        assert done.exit_code == 0, done.output
        return done.stdout

    model = tmp_path / "model.lcm"
    assert json.loads(run("inspect", folder, "--json"))["positives"] == TRUTH.sum()
    run("train", folder, "--method", "br", "--param", "C=1", "--jobs", 1, "-o", model)
    assert json.loads(run("evaluate", model, folder, "--json"))["rows"] == 40
    overwriting = CliRunner().invoke(main, ["predict", str(model), str(folder), "-o", str(folder / "00.tsv")])
    assert "is one of the inputs" in overwriting.output
    for path in folder.glob("*.tsv"):
        path.unlink()
    answers = [json.loads(line) for line in run("predict", model, folder, "--json").splitlines()]
    assert [answer["document_id"] for answer in answers] == [f"{row:02}" for row in range(40)]
    with pytest.raises(InputError, match="file with its subjects"):
        Tagger(estimator=BinaryRelevance()).fit(folder)
