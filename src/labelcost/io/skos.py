"""SKOS vocabularies, which rdflib parses. It is given only the file's text, and nothing that it would fetch."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple
from xml.sax import ContentHandler, SAXParseException

from labelcost.core.errors import InputError, import_extra
from labelcost.labels.names import title_of

# Relative URIs stay as they are written. By default they would get the path of the working folder.
_BASE = "file:///"
_SKOS_XL = "http://www.w3.org/2008/05/skos-xl#"
_PARSERS = {"Turtle": "turtle", "RDF/XML": "xml"}
# With no handler, Python prints rdflib's tracebacks about values that are never used here, such as a bad date.
_NO_LOG = logging.NullHandler()


class Skos(NamedTuple):
    """The `parents` of every concept, and its `names` in each language. Names with no language are under "".

    A name is a title, which holds the concept's synonyms in that language too. The `unusable` ones are deprecated, or
    are no concepts at all, such as the vocabulary itself. They become labels only if a row has them.
    """

    parents: dict[str, list[str]]
    names: dict[str, dict[str, str]]
    unusable: frozenset[str] = frozenset()


def read_skos(text: str, syntax: str, source: str) -> Skos:
    """The `syntax` is "Turtle" or "RDF/XML"."""
    rdflib = import_extra("rdflib", "skos", f"Reading the SKOS vocabulary {source}")
    graph = _parse(rdflib.Graph(), text, syntax, source)
    names = _names(graph)
    links = _links(graph)
    declared = graph.subjects(rdflib.RDF.type, rdflib.SKOS.Concept)
    concepts = {_uri(node) for node in declared if isinstance(node, rdflib.URIRef)}
    concepts.update(*links)
    if not concepts and (None, rdflib.SKOS.prefLabel, None) not in graph:
        raise InputError(f"{source} has no SKOS concept. Expected skos:Concept, skos:prefLabel or skos:broader.")
    concepts.update(*names.values())
    parents: dict[str, list[str]] = {concept: [] for concept in sorted(concepts)}
    for child, parent in sorted(links):
        if child != parent:  # SKOS allows a concept to be broader than itself.
            parents[child].append(parent)
    return Skos(parents, names, _unusable(graph, concepts, links))


def _parse(graph: Any, text: str, syntax: str, source: str) -> Any:
    from defusedxml import DefusedXmlException, expatreader

    logging.getLogger("rdflib").addHandler(_NO_LOG)
    try:
        if syntax == "RDF/XML":  # rdflib would expand entities, so it gets only a text that has none.
            checker = expatreader.create_parser()
            checker.setContentHandler(ContentHandler())
            checker.feed(text)
            checker.close()
        return graph.parse(data=text, format=_PARSERS[syntax], publicID=_BASE)
    except DefusedXmlException:
        raise InputError(
            f"{source} declares XML entities or an external DTD, which are not allowed in a vocabulary. "
            "Save it as Turtle."
        ) from None
    except SAXParseException as error:
        raise InputError(
            f"{source}, line {error.getLineNumber()}: not valid {syntax} ({error.getMessage()})."
        ) from None
    except MemoryError:
        raise
    except Exception as error:  # rdflib's parsers raise errors of many kinds, and only some know their line.
        place = f"{source}, line {error.lines + 1}" if hasattr(error, "lines") else source
        reason = str(getattr(error, "_why", error)).partition("\n")[0]
        raise InputError(f"{place}: not valid {syntax} ({reason[:200]}).") from None


def _unusable(graph: Any, nodes: set[str], links: set[tuple[str, str]]) -> frozenset[str]:
    """If a file says which nodes are concepts, the others that have a name are its properties, groups or authors."""
    from rdflib import OWL, RDF, RDFS, SKOS
    from rdflib.paths import MulPath

    is_a = RDF.type / MulPath(RDFS.subClassOf, "*")

    def instances(*kinds: Any) -> set[str]:
        return {_uri(node) for kind in kinds for node in graph.subjects(is_a, kind)}

    unusable = instances(SKOS.ConceptScheme, SKOS.Collection, SKOS.OrderedCollection)
    if declared := instances(SKOS.Concept):
        unusable = nodes.difference(declared, *links)
    flags = graph.subject_objects(OWL.deprecated)
    return frozenset(unusable | {_uri(node) for node, flag in flags if str(flag) in ("true", "1")})


def _names(graph: Any) -> dict[str, dict[str, str]]:
    from rdflib import RDFS, SKOS, Namespace

    xl = Namespace(_SKOS_XL)
    synonyms: dict[tuple[str, str], list[str]] = defaultdict(list)
    for predicate in SKOS.altLabel, SKOS.hiddenLabel, (xl.altLabel | xl.hiddenLabel) / xl.literalForm:
        for language, concept, synonym in _literals(graph, predicate):
            synonyms[language, concept].append(synonym)
    names: dict[str, dict[str, str]] = defaultdict(dict)
    for predicate in SKOS.prefLabel, xl.prefLabel / xl.literalForm, RDFS.label:
        for language, concept, name in _literals(graph, predicate):
            own = [*synonyms.get((language, concept), ()), *synonyms.get(("", concept), ())]
            names[language].setdefault(concept, title_of(name, "", own) if name else "")
    return dict(names)


def _literals(graph: Any, predicate: Any) -> list[tuple[str, str, str]]:
    """The language, the concept and the text of each literal. Those in "en" come before those in "en-GB"."""
    from rdflib import Literal, URIRef

    found = [
        ((text.language or "").lower(), _uri(node), " ".join(text.split()))
        for node, text in graph.subject_objects(predicate)
        if isinstance(node, URIRef) and isinstance(text, Literal)
    ]
    return [(tag.partition("-")[0], concept, text) for tag, concept, text in sorted(found)]


def _links(graph: Any) -> set[tuple[str, str]]:
    """Each concept with each of its parents. Transitive links count only for a concept that has no direct one."""
    from rdflib import SKOS

    direct = set(_linked(graph, SKOS.broader | ~SKOS.narrower))
    children = {child for child, _ in direct}
    transitive = _linked(graph, SKOS.broaderTransitive | ~SKOS.narrowerTransitive)
    return direct | {(child, parent) for child, parent in transitive if child not in children}


def _linked(graph: Any, predicate: Any) -> Iterator[tuple[str, str]]:
    from rdflib import URIRef

    for child, parent in graph.subject_objects(predicate):
        if isinstance(child, URIRef) and isinstance(parent, URIRef):
            yield _uri(child), _uri(parent)


def _uri(node: Any) -> str:
    return str(node).removeprefix(_BASE)
