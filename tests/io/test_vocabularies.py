"""SKOS and `<uri> TAB name` vocabularies, as the names and the parents of labels."""

import json
import socket
import sys
import urllib.request

import pytest
from click.testing import CliRunner

import labelcost as lc
from labelcost.cli import main
from labelcost.features.listed_labels import with_named_labels
from labelcost.features.reading import read_training
from labelcost.features.summary import summarise
from labelcost.io.options import ReadOptions

X = "http://example.org/plants#"
DATA = f"""title,tags
growing an apple tree in the north,<{X}p1>
an apple or a pear for the garden,<{X}p1> <{X}p2>
the leek bed in the winter,<{X}p3>
"""
PREFIXES = f"@prefix skos: <http://www.w3.org/2004/02/skos/core#> .\n@prefix : <{X}> .\n"
TURTLE = f"""# A synthetic vocabulary.
{PREFIXES}
:p1 a skos:Concept ; skos:prefLabel "omena"@fi, "apple"@en ; skos:altLabel "pome"@en ; skos:broader :p4 .
:p2 a skos:Concept ; skos:prefLabel "päärynä"@fi, "pear"@en-GB .
:p3 a skos:Concept ; skos:prefLabel "purjo"@fi, "leek"@en ; skos:related :p1 .
:p4 a skos:Concept ; skos:prefLabel "hedelmä"@fi ; skos:narrower :p2 .
:p5 a skos:Concept ; skos:prefLabel "luumu"@fi, "plum"@en ; skos:broader :p4 .
"""
RDF = """<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
  xmlns="http://www.w3.org/2004/02/skos/core#" xml:base="http://example.org/plants">{}</rdf:RDF>"""
XML = RDF.format("""
<Concept rdf:about="#p1"><prefLabel xml:lang="en">apple</prefLabel><broader rdf:resource="#p4"/></Concept>
<Concept rdf:about="#p3"><prefLabel xml:lang="en">leek</prefLabel></Concept>
<Concept rdf:about="#p4"><prefLabel xml:lang="fi">hedelmä</prefLabel>
  <narrower><Concept rdf:about="#p2"><prefLabel xml:lang="en">pear</prefLabel></Concept></narrower></Concept>""")
NAMES = {f"{X}p1": "apple", f"{X}p2": "pear", f"{X}p3": "leek"}
PARENTS = {f"{X}p1": [f"{X}p4"], f"{X}p2": [f"{X}p4"]}


@pytest.fixture(autouse=True)
def fetches_nothing(monkeypatch):
    def fail(*args, **options):
        pytest.fail("something was fetched")

    monkeypatch.setattr(urllib.request.OpenerDirector, "open", fail)
    monkeypatch.setattr(socket, "getaddrinfo", fail)
    monkeypatch.setattr(socket.socket, "connect", fail)


def read(write, data=DATA, **options):
    return summarise(write(data), "tags", ReadOptions(**options))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plants.ttl", TURTLE),
        ("plants.txt", TURTLE.encode("utf-16")),
        ("plants.rdf", XML),
        ("plants", f'<?xml version="1.0" encoding="ISO-8859-1"?>\n{XML}'.encode("latin-1")),
    ],
    ids=["Turtle", "Turtle by content", "XML", "XML by content"],
)
def test_skos_gives_names_and_parents(write, name, content):
    path = write(content, name)
    facts = read(write, label_names=path, hierarchy=path)
    assert facts["label_names"] == NAMES | {f"{X}p4": "hedelmä"}
    assert facts["hierarchy"] == PARENTS
    assert facts["label_counts"][f"{X}p4"] == 2


def test_a_hierarchy_needs_no_names_and_may_be_odd_where_no_label_is(write):
    path = write(TURTLE + ":p6 skos:broader :p7 . :p7 skos:broader :p6 . :p1 skos:broader :p1 .", "plants.ttl")
    assert read(write, hierarchy=path)["hierarchy"] == PARENTS


def test_the_language_is_that_of_the_texts_or_else_english(write):
    path = write(TURTLE, "plants.ttl")
    finnish = DATA.replace("apple", "omena").replace("pear", "päärynä")
    facts = read(write, finnish, label_names=path)
    assert list(facts["label_names"].values()) == ["omena", "päärynä", "purjo"]
    assert '"fi"' in facts["notes"][-1]
    numbers = f"size,tags\n1,<{X}p1>\n5,<{X}p2> <{X}p3>\n"
    assert read(write, numbers, label_names=path)["label_names"] == NAMES


def test_names_may_be_skos_xl_and_uris_relative(write):
    xl = "http://www.w3.org/2008/05/skos-xl#"
    path = write(f'{PREFIXES}<p1> <{xl}prefLabel> [<{xl}literalForm> "apple"] ; skos:broader <p4> .', "plants.ttl")
    facts = read(write, "size,tags\n1,<p1>\n2,\n", label_names=path, hierarchy=path)
    assert facts["label_names"] == {"p1": "apple", "p4": "p4"}


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("", "<{}>\t{}\n"),
        ("", "{}\t{}\t1.2\r\n\r\n"),
        ("uri\tname\n", "<{}>\t{}\n"),
        ("label,name\n", "<{}>,{}\n"),
        ("", '"<{}>";;"{}"\n'),
    ],
    ids=["brackets", "bare, with a notation", "a header", "a table", "from a spreadsheet"],
)
def test_a_uri_and_a_name_on_each_line_name_the_labels(write, header, line):
    path = write(header + "".join(line.format(*pair) for pair in NAMES.items()), "subjects.txt")
    assert read(write, label_names=path)["label_names"] == NAMES


@pytest.mark.parametrize(("separator", "title"), [(",", ""), (";", "Plants;;;\n;;;\n"), ("\t", "")])
def test_a_table_with_a_column_for_each_language_names_the_labels(write, separator, title):
    finnish = dict(zip(NAMES, ["omena", "päärynä", ""], strict=True))
    rows = [["uri", "notation", "label_fi", "label_en"], *([uri, "", finnish[uri], NAMES[uri]] for uri in NAMES)]
    text = title + "".join(separator.join(row) + "\n" for row in rows)
    path = write(text, "subjects.csv")
    assert read(write, label_names=path)["label_names"] == NAMES
    in_finnish = DATA.replace("apple", "omena").replace("pear", "päärynä")
    assert list(read(write, in_finnish, label_names=path)["label_names"].values()) == ["omena", "päärynä", "leek"]
    with pytest.raises(lc.InputError, match=r"line [57]: .* is listed twice"):
        read(write, label_names=write(text + separator.join(rows[1]), "twice.csv"))


def test_a_table_of_parents_may_have_uris_in_brackets(write):
    path = write(f"label\tparent\n<{X}p1>\t<{X}p4>\n<{X}p2>\t<{X}p4>\n", "parents.tsv")
    assert read(write, hierarchy=path)["hierarchy"] == PARENTS


@pytest.mark.parametrize("option", ["label_names", "hierarchy"])
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonld", '{"@context": "context.jsonld", "@graph": []}', "is JSON-LD.*Save it as Turtle"),
        ("a.rdf", '<!DOCTYPE r [<!ENTITY e "apple">]>' + RDF.format("&e;"), "XML entities"),
        ("a.rdf", '<!DOCTYPE r [<!ENTITY e SYSTEM "table.csv">]>' + RDF.format("&e;"), "XML entities"),
        ("a.rdf", '<!DOCTYPE r SYSTEM "terms.dtd">' + XML, "XML entities"),
        ("a.rdf", XML[:-20], "line 6: not valid RDF/XML"),
        ("a.ttl", PREFIXES + ":p1 a skos:Concept\n:p2 a skos:Concept .", "line 4: not valid Turtle"),
        ("a.ttl", PREFIXES + ':p1 :size "3" .', "has no SKOS concept"),
        ("a.ttl", TURTLE.replace("plants", "trees"), f'but the labels are "{X}p1"'),
        ("a.tsv", f"<{X}p1>\tapple\npear\n", "line 2: expected a URI, a tab and a name"),
        ("a.tsv", f"<{X}p1>\tapple\n<{X}p1>\tpear\n", "line 2: .* has a second name"),
    ],
    ids=range(10),
)
def test_a_bad_vocabulary_is_refused_with_the_cause(write, option, name, content, message):
    with pytest.raises(lc.InputError, match=message):
        read(write, **{option: write(content, name)})


def test_a_list_with_the_names_first_is_refused_with_the_right_form(write):
    with pytest.raises(lc.InputError, match="line 1: expected a URI, a tab and a name"):
        read(write, label_names=write(f"apple\t<{X}p1>\n", "a.tsv"))


def test_a_circle_above_a_label_is_refused(write):
    with pytest.raises(lc.InputError, match="form a cycle"):
        read(write, hierarchy=write(TURTLE + ":p4 skos:broader :p1 .", "plants.ttl"))


def test_a_list_of_names_is_no_hierarchy(write):
    with pytest.raises(lc.InputError, match=r"no label has a parent\. Give this file as `label_names`"):
        read(write, hierarchy=write(f"<{X}p1>\tapple\n", "a.tsv"))


def test_an_import_is_not_followed(write):
    path = write(TURTLE + ": <http://www.w3.org/2002/07/owl#imports> <more.ttl> .", "plants.ttl")
    write(PREFIXES + ":p3 skos:broader :p4 .", "more.ttl")
    assert read(write, hierarchy=path)["hierarchy"] == PARENTS


def test_the_extra_is_named_if_rdflib_is_absent(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "rdflib", None)
    with pytest.raises(lc.InputError, match='needs the "skos" extra'):
        read(write, hierarchy=write(TURTLE, "plants.ttl"))


def test_inspect_shows_the_hierarchy_of_data_and_of_a_model(write, tmp_path):
    data = write(DATA)
    vocabulary = write(TURTLE, "plants.ttl")
    tagger = lc.Tagger(estimator=lc.BinaryRelevance(C=1)).fit(data, "tags", hierarchy=vocabulary)
    lc.save(tagger, tmp_path / "model.lcm")
    for arguments in [data, "--labels", "tags", "--hierarchy", vocabulary], [tmp_path / "model.lcm"]:
        command = ["inspect", *map(str, arguments)]
        assert f"\n  {X}p4\n    {X}p1\n    {X}p2\n" in CliRunner().invoke(main, command).stdout
        assert json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout)["hierarchy"] == PARENTS


@pytest.mark.parametrize("kind", ["a skos:Concept ;", "a :Plant ;", ""], ids=["concepts", "a subclass", "no types"])
def test_only_a_row_makes_a_label_of_a_deprecated_concept_or_of_a_thing_that_is_no_concept(write, kind):
    turtle = f"""{TURTLE.replace("a skos:Concept ;", kind)}
    @prefix owl: <http://www.w3.org/2002/07/owl#> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
    :Plant rdfs:subClassOf skos:Concept .
    :p1 owl:deprecated true . :p5 owl:deprecated false .
    :p6 {kind} skos:prefLabel "quince"@en ; owl:deprecated true .
    :p7 {kind} skos:prefLabel "onion"@en .
    :scheme a skos:ConceptScheme ; skos:prefLabel "plants of the garden"@en .
    :group a skos:Collection ; skos:prefLabel "orchard"@en ; skos:member :p1 .
    """
    path = write(turtle + (':height rdfs:label "height"@en .' if kind else ""), "plants.ttl")
    options = ReadOptions(label_names=path, hierarchy=path)
    batch = with_named_labels(read_training(write(DATA), "tags", options), options)
    assert sorted(batch.labels.names) == [f"{X}p{number}" for number in (1, 2, 3, 4, 5, 7)]
    assert batch.table.titles[0].startswith("apple")
