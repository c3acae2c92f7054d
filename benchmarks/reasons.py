"""Whether the words of an explanation matter: on NLU++ banking, its three are removed, and three others."""

import lzma
import re
import warnings

import numpy as np
import polars as pl

import labelcost as lc
from benchmarks.public_data import FOLDER
from benchmarks.runs import figure, kept, print_table


def measure():
    table = pl.read_csv(lzma.decompress((FOLDER / "text/nlupp-banking.csv.xz").read_bytes()))
    tagger = lc.Tagger(random_state=0).fit(table.filter(pl.col("fold") > 1).select("text", "tags"), "tags")
    test, rng = table.filter(pl.col("fold") <= 1).select("text"), np.random.default_rng(0)
    texts, columns = [], []
    for text, reasons in zip(test["text"], tagger.decide(test, explain=True)["explanation"], strict=True):
        for reason in reasons:
            top = [cause["word"] for cause in reason["because"]]
            others = sorted(set(re.findall(r"\w+(?:'\w+)*", text.lower())) - set(top))
            if reason["given"] and len(others) >= 3:
                for words in (), top, rng.choice(others, 3, replace=False):
                    texts.append(
                        re.sub(r"\w+(?:'\w+)*|\?", lambda m, gone=words: m[0] * (m[0].lower() not in gone), text)
                    )
                    columns.append(tagger.label_names_.index(reason["label"]))
    whole, *rest = tagger.predict_proba(pl.DataFrame({"text": texts}))[range(len(texts)), columns].reshape(-1, 3).T
    return [len(whole), *(float(np.mean(whole - each)) for each in rest)]


if __name__ == "__main__":
    warnings.simplefilter("ignore", lc.LabelcostWarning)
    n_tags, *falls = kept("reasons/banking", measure)
    print_table(["tags", "fall without the top three words", "without three others"], [[n_tags, *map(figure, falls)]])
