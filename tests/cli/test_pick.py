import csv
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.escape import unescape

from labelcost.features.reading import read_training
from tests.pretrained import tiny

ODD_TEXTS = ["=1+1 is what I was billed", "-5 is my balance now", "@support it is late again", 'two "lines"\nof text']


def fill_in(path, tags):
    """As a person would: the rows from the first on get these tags."""
    if path.endswith(".xlsx"):
        book = openpyxl.load_workbook(path)
        column = [cell.value for cell in book.active[1]].index("tags") + 1
        assert {cell.data_type for row in book.active for cell in row if cell.value} == {"s"}
        for row, cell in enumerate(tags, 2):
            book.active.cell(row, column).value = cell
        book.save(path)
        return
    with open(path, newline="") as file:
        dialect = {"delimiter": ";" if ";" in file.readline() else ","}
        file.seek(0)
        header, *rows = csv.reader(file, **dialect)
    assert not any(cell.startswith(("=", "@")) for row in rows for cell in row)
    for row, cell in zip(rows, tags, strict=False):
        row[header.index("tags")] = cell
    with open(path, "w", newline="") as file:
        csv.writer(file, **dialect).writerows([header, *rows])


@pytest.mark.parametrize("output", ["picked.csv", "picked.xlsx"])
@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}])
def test_training_reads_the_picked_rows_as_the_table_had_them(run, output, form):
    pool = pd.DataFrame({"id": [f"{row:05}" for row in range(24)], "amount": [1.25 + row**2 for row in range(24)]})
    pool["text"] = [f"{ODD_TEXTS[row % 4]} for {row} days, ça va" for row in range(24)]
    pool.to_csv("pool.csv", index=False, **form)
    assert "- if none applies" in run(f"pick pool.csv -n 24 -o {output}").stderr
    fill_in(output, ["a|b", "-", "b"] * 7)
    batch = read_training(output, "tags")
    expected = pool.set_index("id").loc[batch.ids["id"].values]
    assert len(batch) == 21 and batch.labels.n_true_by_label.tolist() == [7, 14]
    assert {name: list(cells) for name, cells in batch.values.items()} == expected.to_dict("list")

    before = Path(output).read_bytes()
    assert (
        "has labels in 21 of its rows, so it will not be overwritten"
        in run(f"pick pool.csv -n 5 -o {output}", 2).stderr
    )
    assert Path(output).read_bytes() == before


def test_suggestions_can_be_copied_as_tags_and_update_a_model_of_any_layout(run):
    tickets = pd.read_csv("tickets.csv")
    flags = tickets.pop("tags").str.get_dummies()
    tickets.join(flags).to_csv("flags.csv", index=False)
    run(f"train flags.csv --labels {','.join(flags)} --method br --param C=1 --holdout 0 -o flags.lcm")
    pd.read_csv("new.csv").drop(columns="tags").to_csv("pool.csv", index=False)
    for model, table in ("model.lcm", "tickets.csv"), ("flags.lcm", "flags.csv"):
        Path("picked.csv").write_text(run(f"pick pool.csv -n 10 --model {model}").stdout)
        fill_in("picked.csv", pd.read_csv("picked.csv")["suggested"])
        assert run(f"train {table} picked.csv --from {model} --holdout 0 -o next.lcm --json").json["rows"] == 410


def test_the_paths_of_photos_still_lead_to_them_from_another_folder(run):
    Path("out").mkdir()
    tiny.write_rows(Path("photos.jsonl"), [row | {"tags": None} for row in tiny.photos(Path(), 8)])
    run(f"pick photos.jsonl -n 3 --image-encoder {tiny.image_model(Path('colours'))} -o out/picked.csv")
    assert all(Path("out", path).is_file() for path in pd.read_csv("out/picked.csv").iloc[:, 0])


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("new.csv -n 5", 'only 0 of the 60 rows of new.csv have nothing in "tags"'),
        ("new.csv -n 61 --model model.lcm", "61 rows were asked for, but new.csv has only 60"),
        ("new.csv -n 5 --model model.lcm --encoder any", "With --model, leave out --encoder"),
        ("new.csv -n 5 --model absent.lcm", "absent.lcm: no such file"),
        ("new.csv -n 5 -o new.csv", "is one of the inputs"),
        ("new.csv -n 5 -o picked.pdf", "End the name in .csv, .tsv or .xlsx"),
        ("model.lcm -n 5", "is a model, and pick needs data"),
    ],
)
def test_a_mistake_is_named(run, arguments, message):
    assert message in run(f"pick {arguments}", 2).stderr


def test_a_slip_in_the_picked_column_does_not_make_an_ordinary_table(run):
    pd.read_csv("new.csv").drop(columns="tags").to_csv("pool.csv", index=False)
    run("pick pool.csv -n 30 -o picked.csv")
    table = pd.read_csv("picked.csv", dtype=str)
    table["tags"] = ["a", "b", "a|b"] * 8 + [""] * 6
    row = table["picked"].eq("chosen").idxmax()
    table.loc[row, "picked"] = "chosen."
    table.to_csv("picked.csv", index=False)
    batch = read_training("picked.csv", "tags")
    assert batch.table.roles["picked"] == "ignore"
    assert batch.is_fair.tolist() == table["picked"][:24].eq("random").tolist()


def test_a_text_that_looks_like_an_escape_of_excel_is_kept_in_a_workbook(run):
    texts = [f"the file scan_x0010_{row} is lost" for row in range(12)]
    pd.DataFrame({"Ticket_x0020_Text": texts}).to_csv("pool.csv", index=False)
    run("pick pool.csv -n 12 -o picked.xlsx")
    as_excel_reads_it = [unescape(cell.value) for cell in openpyxl.load_workbook("picked.xlsx").active["B"]]
    assert sorted(as_excel_reads_it) == ["Ticket_x0020_Text", *sorted(texts)]
    fill_in("picked.xlsx", ["a|b", "a", "b"] * 4)
    assert sorted(read_training("picked.xlsx", "tags").values["Ticket_x0020_Text"]) == sorted(texts)


def test_a_table_that_excel_could_not_open_is_not_written_as_a_workbook(run, monkeypatch):
    texts = [f"it is late again by {row} days" for row in range(12)]
    pd.DataFrame({"text": ["so late " + "\N{ANGRY FACE}" * 20_000, *texts]}).to_csv("pool.csv", index=False)
    assert '"text" has 40,008 characters' in run("pick pool.csv -n 13 -o picked.xlsx", 2).stderr
    monkeypatch.setattr("labelcost.picking.output._MOST_COLUMNS", 4)
    assert "14 rows and 5 columns" in run("pick pool.csv -n 13 -o picked.xlsx", 2).stderr
    assert not Path("picked.xlsx").exists()
