"""From a table of synthetic titles and a list of subjects to reranked answers."""

import numpy as np
import pytest
from scipy import sparse

import labelcost as lc
from labelcost.features import embedding
from labelcost.features.pretrained import PretrainedText
from labelcost.features.request import Request
from labelcost.methods.label_tree import training
from labelcost.methods.label_tree.reranking import training as reranking
from tests.catalogue import word
from tests.methods.tasks import make_task
from tests.pretrained import tiny

pytestmark = pytest.mark.filterwarnings("ignore::labelcost.LabelcostWarning")
N_USED = 300


def name_of(subject):
    return word(4903 * subject) + word(7919 * subject + 1)[:4]


def synonym_of(subject):
    return word(2111 * subject + 5) + "rix"


def titles(subjects, seed, name=name_of):
    """Each holds its subject's name in a compound word, among words that say nothing."""
    rng = np.random.default_rng(seed)
    others = [" ".join(word(31 * each) for each in rng.integers(300, size=9)) for _ in subjects]
    return [{"text": f"{own} buch{name(k)}en", "tags": [f"s{k}"]} for k, own in zip(subjects, others, strict=True)]


ROWS = titles((N_USED * np.random.default_rng(0).random(600) ** 3).astype(int), 0)
NEW = titles((N_USED * np.random.default_rng(1).random(200) ** 3).astype(int), 1)
UNUSED = range(N_USED, N_USED + 50)


@pytest.fixture(scope="module", autouse=True)
def small_tables_are_reranked():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("labelcost.methods.auto.estimator.MANY_LABELS", 200)
        for module in training, reranking:
            patch.setattr(module, "FEWEST_HELD_OUT_ROWS", 20)
        yield


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    path = tmp_path_factory.mktemp("names") / "subjects.csv"
    lines = [f"s{k},{name_of(k)},{synonym_of(k)}" for k in range(UNUSED.stop)]
    path.write_text("\n".join(["label,name,synonyms", *lines]))
    return path


def fit(names, rows=ROWS, **settings):
    estimator = lc.AutoClassifier(effort="fast")
    return lc.Tagger(estimator=estimator, random_state=0, **settings).fit(rows, "tags", label_names=names)


@pytest.fixture(scope="module")
def tagger(names):
    return fit(names)


def share_first(tagger, rows):
    tops = tagger.decide(rows, top=1)["top"].to_list()
    return np.mean([top[0]["label"] in row["tags"] for top, row in zip(tops, rows, strict=True)])


@pytest.mark.parametrize("name", [name_of, synonym_of])
def test_a_subject_with_no_row_is_given_by_its_name_or_a_synonym(tagger, name):
    assert share_first(tagger, titles(UNUSED, 2, name)) > 0.8


def test_the_probabilities_and_the_held_out_cost_hold_for_new_rows(tagger):
    probabilities = tagger.predict_proba(NEW)
    is_right = [tagger.label_names_[own.argmax()] in row["tags"] for own, row in zip(probabilities, NEW, strict=True)]
    assert np.mean(is_right) > 0.9
    assert probabilities.max(axis=1).mean() == pytest.approx(np.mean(is_right), abs=0.06)
    assert tagger.estimator_.held_out_cost_ == pytest.approx(tagger.evaluate(NEW)["cost"], abs=0.06)


def test_answers_depend_on_neither_the_batch_nor_the_file_nor_the_threads(tagger, names, tmp_path):
    lc.save(fit(names, ROWS[::-1], n_jobs=2), tmp_path / "model.lcm")
    loaded = lc.load(tmp_path / "model.lcm")
    one_by_one = np.vstack([loaded.predict_proba([row]) for row in NEW[:5]])
    assert np.array_equal(one_by_one, tagger.predict_proba(NEW)[:5])


def test_a_high_cost_label_is_on_every_list_even_if_no_row_has_it(tagger):
    assert all("s320" in labels for labels in tagger.predict(NEW[:9], lc.Prices({"s320": 1e15})))


def n_rows_stored(tagger):
    """How many training rows have most of their words, and few others, in a row of some retriever's matrix."""
    (batch,) = tagger.pipeline.batches(Request(ROWS[:60]))
    model = tagger.pipeline.predictor.model
    words = batch.schema.blocks[0].features
    rows = batch.X[:, words]
    is_stored = np.zeros(60, bool)
    for retriever in model.finder.retrievers:
        for matrix in vars(retriever).values():
            if sparse.issparse(matrix) and matrix.shape[1] == model.n_features:
                matrix = matrix[:, words]
                n_both = (rows.sign() @ matrix.sign().T).toarray()
                n_either = np.add.outer(rows.getnnz(axis=1), matrix.getnnz(axis=1)) - n_both
                is_stored |= (n_both > n_either / 2).any(axis=1)
    return is_stored.sum()


def test_only_a_model_that_may_keep_its_rows_holds_them_and_it_says_so(tagger, names):
    assert n_rows_stored(tagger) == 0 and not tagger.pipeline.describe()["holds_rows"]
    keeping = fit(names, keep_rows=True)
    assert n_rows_stored(keeping) == 60
    assert keeping.pipeline.describe()["holds_rows"] and "neighbours" in keeping.pipeline.describe()["retrievers"]


def test_nothing_that_knows_the_held_out_labels_finds_their_candidates():
    """The labels are random, so any skill on held-out rows would be a leak."""
    rng = np.random.default_rng(0)
    X = sparse.random(600, 200, 0.05, "csr", np.float32, rng)
    cells = np.eye(100, dtype=np.int8)[rng.integers(100, size=600)]
    fitted = training.fit_label_trees(make_task(cells, X=X, for_label_trees=True, keep_rows=True), 1)
    (shortlists,) = fitted.held_out.distributions
    assert fitted.model.holds_rows
    assert np.mean(shortlists.dense().argmax(axis=1) == cells[:120].argmax(axis=1)) < 0.06


@pytest.mark.parametrize("seed", range(3))
def test_the_held_out_rows_do_not_upset_the_reranker_when_they_are_added(seed):
    """These few labels have nearly the same counts, which all rise by a quarter."""
    X = np.random.default_rng(seed).standard_normal((1500, 4))
    Y = (np.quantile(X[:, :3], 0.6, axis=0) < X[:, :3]).astype(int)
    model = lc.LabelTree(random_state=0).fit(X, Y)
    assert -model.score(X, Y) < model.held_out_cost_ + 0.03


def test_a_feature_that_never_varied_in_training_has_no_effect():
    rows = [row | {"text": f"{row['text']} x{number}"} for number, row in enumerate(tiny.texts(300, words=slice(1, 7)))]
    tagger = lc.Tagger(estimator=lc.LabelTree(), random_state=0).fit(rows, "tags")
    (batch,) = tagger.pipeline.batches(Request([{"text": "the mango and the zebra"}]))
    mentioning = batch.X.tolil()
    mentioning[0, batch.schema.blocks[-1].features] = 1
    without, with_mentions = (
        tagger.pipeline.predictor.predict_proba(X, dense=True) for X in (batch.X, mentioning.tocsr())
    )
    assert with_mentions == pytest.approx(without, abs=0.001)


def test_an_update_keeps_the_named_subjects_and_does_not_miss_their_rows(tagger, recwarn):
    updated = lc.Tagger().fit(ROWS, "tags", from_model=tagger)
    assert not [each for each in recwarn if "No row has" in str(each.message)]
    assert share_first(updated, titles(UNUSED, 2, synonym_of)) > 0.8


@pytest.mark.parametrize(("most_rows", "n_embedded"), [(1000, 0), (0, 60 + 256)])
def test_an_encoder_finds_names_in_other_words(most_rows, n_embedded, monkeypatch, tmp_path):
    monkeypatch.setattr(embedding, "MOST_LABELS", 2)
    monkeypatch.setattr(embedding, "_MOST_ROWS_TO_EMBED", most_rows)
    embedded = []
    embed = PretrainedText._embed
    monkeypatch.setattr(PretrainedText, "_embed", lambda *args: embedded.extend(args[1]) or embed(*args))
    rows = [row | {"text": f"{row['text']} x{number}"} for number, row in enumerate(tiny.texts(300, words=slice(1, 7)))]
    tagger = lc.Tagger(estimator=lc.LabelTree(), encoder=tiny.text_model(tmp_path / "words"), random_state=0)
    tagger.fit(rows, "tags")
    # A large table's rows are embedded only if they are held out, or show the labels' usual rates.
    assert len(embedded) == pytest.approx(n_embedded, abs=10)
    assert "embeddings of names" in tagger.pipeline.describe()["retrievers"]
    in_new_words = [row for row in tiny.texts(90, 1, words=slice(7, None)) if len(row["tags"]) == 1]
    assert share_first(tagger, in_new_words) > 0.85


def test_a_vocabulary_adds_its_unused_concepts_with_their_parents(write):
    vocabulary = """@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix : <http://example.org/> .
    :a skos:prefLabel "apple" ; skos:broader :f . :f skos:prefLabel "fruit" .
    :l skos:prefLabel "leek" ; skos:broader :v . :v skos:broader :crop ."""
    path = write(vocabulary, "crops.ttl")
    rows = [{"text": "an apple for the garden", "tags": ["http://example.org/a"]}, {"text": "a gate", "tags": []}] * 3
    tagger = lc.Tagger(estimator=lc.LabelTree())
    tagger.fit(rows, "tags", label_names=path, hierarchy=path, roles={"text": "text"})
    names = [name.rpartition("/")[2] for name in tagger.label_names_]
    links = tagger.pipeline.schema.labels.hierarchy.links
    assert {(names[child], names[parent]) for child, parent in links} == {("a", "f"), ("l", "v"), ("v", "crop")}
    assert tagger.predict_proba([{"text": "a leek"}])[0, names.index("l")] > 0
