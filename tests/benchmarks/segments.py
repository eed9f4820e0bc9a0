"""How useful the segments of real tables are, beside peers for mixed data.

A table's outcome is not clustered. Segments are the better, the more of its variance they explain.
"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from tests.benchmarks.harness import table

BARE = {"header": None, "skipinitialspace": True}
TABLES = {
    "adult-test": ("customers/adult-test.csv", BARE, "14"),
    "german": ("customers/german.csv", BARE, "20"),
    "mushroom": ("customers/agaricus-lepiota.data", BARE, "0"),
    "bank": ("customers/bank.csv", {"sep": ";"}, "y"),
    "marketing_campaign": ("customers/marketing_campaign.csv", {"sep": "\t"}, "Response"),
    "Telco": ("customers/Telco-Customer-Churn.csv", {"na_values": " "}, "Churn"),
    "Wholesale": ("customers/Wholesale customers data.csv", {}, "Channel"),
    "spambase": ("benchmarks/spambase.parquet", {}, "x57"),
    "wine": ("benchmarks/wine.parquet", {}, "label"),
}
KS = 4, 6, 8
RESAMPLED_K = 6
RESAMPLES = 2


def load(name):
    """The table without its outcome, and the outcome."""
    path, options, outcome = TABLES[name]
    path = Path(os.environ["DCLUST_DATA"], path)
    rows = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, **options)
    rows = rows.rename(columns=str)
    return rows.drop(columns=outcome), rows[outcome]


def by_dclust(rows, k, **options):
    import dclust

    with tempfile.TemporaryDirectory() as folder:
        rows.to_parquet(Path(folder, "t.parquet"), index=False)
        dclust.fit(Path(folder, "t.parquet"), Path(folder, "out"), k, report=False, **options)
        return pd.read_parquet(Path(folder, "out/labels"))["cluster"].to_numpy()


def by_standard_scaling(rows, k):
    return by_dclust(rows, k, scale="standard")


def by_numbers_alone(rows, k):
    """What 0.1.0 did. A table that it refuses counts as one segment."""
    if rows.select_dtypes("number").empty:
        return np.zeros(len(rows), int)
    return by_dclust(rows, k, scale="standard", text=False)


def prepared(rows):
    """For the peers: standardised numbers and texts, without ids, dates, constants or gaps."""
    rows = rows.drop(columns=["ID", "customerID", "Dt_Customer"], errors="ignore")
    rows = rows.loc[:, rows.nunique() > 1]
    numbers = rows.select_dtypes("number")
    texts = rows.drop(columns=numbers.columns).astype(object)
    numbers = numbers.fillna(numbers.median())
    return (numbers - numbers.mean()) / numbers.std(), texts


def by_k_prototypes(rows, k):
    """It needs both kinds of column. With one kind it is k-modes or k-means."""
    from kmodes.kmodes import KModes
    from kmodes.kprototypes import KPrototypes
    from sklearn.cluster import KMeans

    numbers, texts = prepared(rows)
    if texts.empty:
        return KMeans(k, random_state=0).fit_predict(numbers)
    if numbers.empty:
        return KModes(k, random_state=0).fit_predict(texts)
    categorical = list(range(texts.shape[1]))
    model = KPrototypes(k, n_init=1, random_state=0)
    return model.fit_predict(texts.join(numbers), categorical=categorical)


def by_famd(rows, k):
    """With one kind of column it is PCA or MCA."""
    import prince
    from sklearn.cluster import KMeans

    numbers, texts = prepared(rows)
    analysis = prince.PCA if texts.empty else prince.MCA if numbers.empty else prince.FAMD
    factors = analysis(n_components=5, random_state=0).fit_transform(texts.join(numbers))
    return KMeans(k, n_init=10, random_state=0).fit_predict(factors)


CONTENDERS = {
    "dclust": by_dclust,
    "`--scale standard`": by_standard_scaling,
    "`--scale standard --no-text`": by_numbers_alone,
    "k-prototypes": by_k_prototypes,
    "FAMD and k-means": by_famd,
}


def explained(outcome, labels):
    classes = pd.get_dummies(outcome).astype(float)
    return classes.groupby(labels).transform("mean").var().sum() / classes.var().sum()


def overlap(labels, again):
    """The mean Jaccard overlap of each segment with its best match."""
    shared = pd.crosstab(labels, again).to_numpy()
    either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    return (shared / either).max(axis=1).mean()


def measure(contender, name):
    """The outcome explained, the smallest share, the stability, and the seconds of a warm fit."""
    segment = CONTENDERS[contender]
    rows, outcome = load(name)
    segment(rows.sample(150, random_state=0).reset_index(drop=True), 2)
    started = time.perf_counter()
    found = {k: segment(rows, k) for k in KS}
    seconds = (time.perf_counter() - started) / len(KS)
    if not found[RESAMPLED_K].any():
        return 0, 0, np.nan, np.nan

    overlaps = []
    for seed in range(RESAMPLES):
        drawn = rows.sample(frac=0.8, random_state=seed)
        again = segment(drawn.reset_index(drop=True), RESAMPLED_K)
        overlaps.append(overlap(found[RESAMPLED_K][drawn.index], again))
    return (
        np.mean([explained(outcome, labels) for labels in found.values()]),
        np.mean([np.bincount(labels).min() / len(rows) for labels in found.values()]),
        np.mean(overlaps),
        seconds,
    )


def report(bench):
    if "DCLUST_DATA" not in os.environ:
        raise SystemExit("This suite needs the public data sets: set DCLUST_DATA.")
    figures = {}
    for contender in CONTENDERS:
        outcomes = [bench.harness.call(measure, contender, name) for name in TABLES]
        for name, outcome in zip(TABLES, outcomes, strict=True):
            if outcome.failure:
                print(f"{contender} on {name}: {outcome.failure}")
        figures[contender] = np.array([outcome.value or [np.nan] * 4 for outcome in outcomes])

    titles = "Variance of the outcome explained", "Smallest segment", "Stability", "Seconds"
    for index, title in enumerate(titles):
        lines = []
        for contender, own in figures.items():
            values = [*own[:, index], np.nanmean(own[:, index])]
            lines.append([contender, *(f"{value:.3f}" for value in values)])
        table(title, ["", *TABLES, "Mean"], lines)
