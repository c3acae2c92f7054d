import polars as pl
import pytest

from labelcost import InputError
from labelcost.columns.probabilities import read_probabilities
from labelcost.io.options import ReadOptions


@pytest.mark.parametrize(
    "text", ["id,a,b\n7,0.25,1\n8,0,0.5\n", "id;a;b\n7;0,25;1\n8;0;0,5\n", "id,a,b\n7,25%,100%\n8,0%,50%"]
)
def test_labels_come_from_the_header_and_ids_pass_through(write, text):
    (block,) = read_probabilities(write(text))
    assert (block.label_names, block.ids) == (["a", "b"], {"id": ["7", "8"]})
    assert block.probabilities.tolist() == [[0.25, 1], [0, 0.5]]


def test_parquet_streams_in_order(tmp_path):
    values = [i / 40_000 for i in range(40_000)]
    pl.DataFrame({"note": "x", "a": values}).write_parquet(tmp_path / "p.parquet")
    blocks = list(read_probabilities(tmp_path / "p.parquet"))
    assert len(blocks) > 1 and blocks[-1].row_numbers[-1] == 40_000 and list(blocks[0].ids) == ["note"]
    assert [value for block in blocks for value in block.probabilities[:, 0].tolist()] == values


@pytest.mark.parametrize("cell", ["1.5", "-0.1", "", "nan", "high"])
def test_a_bad_cell_is_refused_with_its_place(write, cell):
    with pytest.raises(InputError, match='line 3, column "b"'):
        list(read_probabilities(write(f"a,b\n0.1,0.2\n0.3,{cell}\n")))


def test_a_first_row_of_numbers_is_not_taken_for_names(write):
    path = write("0.1,0.2\n0.3,0.4\n")
    with pytest.raises(InputError, match="--no-header"):
        list(read_probabilities(path))
    (block,) = read_probabilities(path, ReadOptions(header=False, label_names=["a", "b"]))
    assert block.label_names == ["a", "b"] and len(block.probabilities) == 2
