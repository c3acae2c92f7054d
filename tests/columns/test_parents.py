"""Hierarchies and label names, as files give them."""

import pytest

import labelcost as lc
from labelcost.columns.label_layout import LabelLayout
from labelcost.columns.parents import with_parents
from labelcost.features.new_rows import read_batches
from labelcost.features.reading import read_training
from labelcost.features.request import Request
from labelcost.io.label_tables import LabelPair
from labelcost.io.options import ReadOptions
from tests.columns.cells import cells_of

TAGS = "n,tags\n1,refund\n2,parcel|Refund\n3,\n4,billing\n"
FLAGS = "n,refund,parcel,billing\n1,1,0,0\n2,1,1,0\n3,0,0,0\n4,0,0,1\n"
TREE = "label,parent\nrefund,billing\nbilling,money\nparcel,post\nrefund,post\n"
CLOSED = [
    {"refund", "billing", "money", "post"},
    {"refund", "billing", "money", "post", "parcel"},
    set(),
    {"billing", "money"},
]


def sets(labels):
    return [{labels.names[k] for k in row.indices} for row in labels.true]


def read(data, labels=None, **options):
    """The same truth must come at evaluation."""
    examples = read_training(data, labels, ReadOptions(**options))
    (batch,) = read_batches(examples.with_features().schema, Request(data, with_labels=True))
    assert [own for own, is_kept in zip(sets(batch.labels), batch.labels.labelled, strict=True) if is_kept] == sets(
        examples.labels
    )
    return examples


@pytest.mark.parametrize(("data", "labels"), [(TAGS, "tags"), (FLAGS, "refund..billing")], ids=["tags", "flags"])
@pytest.mark.parametrize(
    "tree",
    [
        TREE,
        "\ufeffParent;Label\r\nBilling;refund \r\nmoney;billing\r\n\r\npost;parcel\r\npost;refund\r\nNA;post\r\n;money",
    ],
    ids=["plain", "spreadsheet"],
)
def test_ancestors_are_added_to_the_truth(write, data, labels, tree):
    assert sets(read(write(data), labels, hierarchy=write(tree, "tree.csv")).labels) == CLOSED


def test_an_ancestor_is_known_from_a_true_child_and_unknown_from_an_unknown_one(write):
    examples = read(
        write("n,a,b,c\n1,1,?,0\n2,?,0,0\n3,0,0,1\n"),
        "a,b,c",
        hierarchy=[{"label": "a", "parent": "b"}, {"label": "a", "parent": "z"}],
    )
    assert cells_of(examples.labels).tolist() == [[1, 1, 0, 1], [-1, 0, 0, -1], [0, 0, 1, 0]]


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        (
            TREE + "money,refund\n",
            'line 6: the parent links form a cycle: "refund" -> "billing" -> "money" -> "refund"',
        ),
        (TREE + "post,post\n", 'line 6: the parent links form a cycle: "post" -> "post"'),
        (TREE.replace("parcel", "parcell"), 'line 4: unknown label "parcell". Did you mean "parcel"'),
        (TREE.replace("refund,billing", "refund,biling"), 'line 2: unknown label "biling". Did you mean "billing"'),
        (TREE + "zebra,post\n", 'line 6: unknown label "zebra". No row has it'),
        (TREE + ",post\n", "line 6: the label is empty"),
        ("refund,billing\nparcel,post\n", "needs the header label,parent"),
        ("label,parent\nrefund,\n", "no label has a parent"),
        (
            "label,parent\nrefund,0\n" + "".join(f"{k},{k + 1}\n" for k in range(100)),
            '"refund" is more than 100 levels',
        ),
    ],
    ids=range(9),
)
def test_a_bad_hierarchy_is_refused_with_its_line(write, tree, message):
    with pytest.raises(lc.InputError, match=message):
        read(write(TAGS), "tags", hierarchy=write(tree, "tree.csv"))


def test_a_taxonomy_may_be_larger_than_the_data(write):
    larger = write(TREE + "".join(f"{name},post\n" for name in ("stamp", "van", "depot", "label")), "larger.csv")
    examples = read(write(TAGS), "tags", hierarchy=larger)
    assert (
        sets(examples.labels) == CLOSED
        and '"stamp"' in examples.table.notes[-1]
        and "stamp" not in examples.label_names
    )
    vouched = write(TREE + "zebra,post\n", "tree.csv")
    assert sets(read(write(TAGS), "tags", hierarchy=vouched, label_names=vouched).labels) == CLOSED


def test_a_table_of_names_leaves_the_labels_as_they_are(write):
    examples = read(
        write(TAGS), "tags", label_names=write('name;label\n"money; back";REFUND\na box;parcel\n', "names.csv")
    )
    assert examples.label_names == ["billing", "parcel", "refund"]
    assert examples.table.titles == ["billing", "a box", "money; back"] and '"billing"' in examples.table.notes[-1]
    for names, message in ("label,name\nx,y\n", 'names "x", but the labels'), ("label,name\nx,y\nx,z\n", "line 3"):
        with pytest.raises(lc.InputError, match=message):
            read(write(TAGS), "tags", label_names=write(names, "names.csv"))


def clus(classes, *rows):
    data = "".join(f"{i},{row}\n" for i, row in enumerate(rows))
    return f"@RELATION r\n@ATTRIBUTE n numeric\n@ATTRIBUTE class hierarchical {classes}\n@DATA\n{data}"


@pytest.mark.parametrize(
    ("text", "names", "truth"),
    [
        (clus("2/1/0,0,1,2,0,2/5", "2/1/0@0", "1", "none", "?"), "0 1 2 2/1 2/1/0 2/5", ["0 2 2/1 2/1/0", "1", ""]),
        (clus("root/a,root/b,a/c,b/c,b/d", "c", "a", "root"), "a b c d", ["a b c", "a", ""]),
        (clus("a/x,a/y,b/x", "a/x", "b"), "a b a/x a/y b/x", ["a a/x", "b"]),
        (clus("a/x,b/y", *["a"] * 300, "'b/y@a'"), "a b a/x b/y", ["a"] * 300 + ["a b b/y"]),
        (clus("1/2,1/3", "2 % Not 11/22.", "3"), "1 2 3", ["1 2", "1 3"]),
    ],
    ids=["tree", "graph", "two levels", "a late path", "an edge within other text"],
)
def test_clus_classes_are_named_as_in_the_file(write, text, names, truth):
    labels = read(write(text, "data.arff")).labels
    assert (set(labels.names), sets(labels)) == (set(names.split()), [set(own.split()) for own in truth])


def test_an_undeclared_clus_class_is_refused_with_its_line(write):
    with pytest.raises(lc.InputError, match='line 6: the header declares no class "a/z"'):
        read(write(clus("a,a/x", "a", "a/z"), "data.arff"))


def test_nested_mulan_labels_are_a_hierarchy(write):
    write('<labels><label name="a"><label name="b"><label name="c"/></label></label></labels>', "data.xml")
    header = "@relation r\n@attribute n real\n" + "".join(f"@attribute {name} {{0,1}}\n" for name in "cab")
    assert sets(read(write(header + "@data\n1,1,0,0\n2,0,1,0\n", "data.arff")).labels) == [set("abc"), {"a"}]


@pytest.mark.parametrize(
    ("data", "labels"),
    [
        ("n,tags\n1,Money|new\n2,refund|post\n", "tags"),
        ("n,refund,parcel,billing,money,new,post\n1,0,0,0,1,1,0\n2,1,0,0,0,0,1\n", -6),
    ],
    ids=["tags", "flags"],
)
def test_an_ancestor_that_training_had_no_column_for_may_be_written_out_later(write, data, labels):
    schema = read(write(FLAGS), "refund..billing", hierarchy=write(TREE, "tree.csv")).with_features().schema
    (batch,) = read_batches(schema, Request(write(data, "new.csv"), with_labels=True, labels=labels))
    assert sets(batch.labels) == [{"money"}, CLOSED[0]]
    assert batch.labels.unseen == ("new",) and batch.labels.unseen_sets.toarray().tolist() == [[1], [0]]


def test_the_search_for_typos_does_not_hold_every_new_parent_against_every_label(monkeypatch):
    compared = []
    monkeypatch.setattr("labelcost.columns.parents._closest_name", lambda name, others: compared.append(len(others)))
    names = tuple(f"tag {k}" for k in range(40_000))
    pairs = [LabelPair(name, f"group {k % 500}", "") for k, name in enumerate(names)]
    assert len(with_parents(LabelLayout(names, "tags"), pairs, (), False, []).names) == 40_500
    assert 0 < sum(compared) <= 100 * len(names)
