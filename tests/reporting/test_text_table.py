from labelcost.reporting.text_table import TextTable

TABLE = TextTable("t", ["name", "n"], [["[a](b) <i>\x1b[2J", "007"], ["日本", "1e3"]], best=frozenset({(1, 1)}))


def test_plain_columns_line_up_and_cells_stay_as_written():
    assert TABLE.plain().splitlines() == ["t", "name               n", "[a](b) <i> [2J   007", "日本            *1e3"]
    assert TextTable("", [], [["  a", "1"]]).plain() == "  a  1"
    assert TextTable("", ["a", "b"], []).plain() == "a  b" and TextTable("t", [], []).plain() == "t"


def test_markup_in_names_stays_text():
    assert r"| \[a\](b) \<i\> \[2J |" in TABLE.markdown()
    assert r"{[}a](b) \ensuremath{<}i\ensuremath{>} {[}2J" in TABLE.latex()
