"""Whole fits with labels, of embeddings and of sparse text. Each gives (centres, labels)."""

import time
from functools import partial

import numpy as np
from scipy import sparse

from tests.benchmarks import vectors
from tests.benchmarks.harness import megabytes, table


def _dclust(name, rows, k, seed, **settings):
    import dclust

    model = getattr(dclust, name)(k, random_state=seed, **settings).fit(rows)
    return model.sparse_centers_ if sparse.issparse(rows) else model.cluster_centers_, model.labels_


def _sklearn(name, rows, k, seed):
    import sklearn.cluster

    model = getattr(sklearn.cluster, name)(k, random_state=seed).fit(rows)
    return model.cluster_centers_, model.labels_


def _faiss(rows, k, seed):
    import faiss

    model = faiss.Kmeans(rows.shape[1], k, seed=seed)
    model.train(rows)
    return model.centroids, model.assign(rows)[1]


def _superkmeans(rows, k, seed, **settings):
    from superkmeans import SuperKMeans

    model = SuperKMeans(k, rows.shape[1], seed=seed, **settings)
    centers = model.train(rows)
    assign = model.quantized_assign if "quantizer" in settings else model.assign
    return centers, assign(rows, centers)


CONTENDERS = {
    "dclust": partial(_dclust, "KMeans"),
    "dclust, effort 0.1": partial(_dclust, "KMeans", effort=0.1),
    "FAISS": _faiss,
    "SuperKMeans": _superkmeans,
    "SuperKMeans, hierarchical": partial(_superkmeans, hierarchical=True),
    "SuperKMeans, 8-bit": partial(_superkmeans, quantizer="sq8"),
    "SuperKMeans, RaBitQ": partial(_superkmeans, quantizer="rabitq"),
    "scikit-learn": partial(_sklearn, "KMeans"),
    "dclust mini-batch": partial(_dclust, "MiniBatchKMeans"),
    "scikit-learn mini-batch": partial(_sklearn, "MiniBatchKMeans"),
    "dclust bisecting": partial(_dclust, "BisectingKMeans"),
    "scikit-learn bisecting": partial(_sklearn, "BisectingKMeans"),
}


def _mean_error(rows, centers, labels):
    """By NumPy and SciPy alone, in float64."""
    if sparse.issparse(rows):
        centers = sparse.csr_array(centers)
        dots = (rows @ centers.T).tocsr()[np.arange(len(labels)), labels]
        norms = centers.power(2).sum(axis=1)
        return (rows.power(2).sum() - 2 * dots.sum() + norms[labels].sum()) / len(labels)
    runs = [slice(start, start + 10_000) for start in range(0, len(rows), 10_000)]
    errors = (rows[run].astype(np.float64) - centers[labels[run]] for run in runs)
    return sum((each**2).sum() for each in errors) / len(rows)


def run(contender, path, k, seed):
    rows = sparse.load_npz(path) if path.suffix == ".npz" else np.load(path)
    fit = CONTENDERS[contender]
    if contender.startswith("dclust"):  # to load its kernels
        fit(rows[:4000], min(k, 300), seed)
    else:
        fit(rows[:600], 2, seed)
    started = time.perf_counter()
    centers, labels = fit(rows, k, seed)
    return time.perf_counter() - started, _mean_error(rows, centers, labels)


def _lines(bench, title, path, k, contenders):
    calls = {name: partial(bench.harness.call, run, name, path, k) for name in contenders}
    runs = bench.harness.race(calls, lambda outcome: outcome.value[0])
    ours = None
    for name, outcomes in runs.items():
        middle = outcomes[0]
        if middle.failure:
            yield title, k, name, middle.failure, "", "", "", megabytes(middle.peak)
            continue
        seconds, error = middle.value[0], np.median([each.value[1] for each in outcomes])
        ours = ours or (seconds, error)
        times = f"{seconds:.2f}", f"{seconds / ours[0]:.2f}"
        errors = f"{error:.4f}", f"{error / ours[1] - 1:+.2%}"
        yield title, k, name, *times, *errors, megabytes(middle.peak)


def _report(title, cases):
    headings = ["Data", "k", "", "Seconds", "Times dclust", "Mean error", "Over dclust", "Peak MB"]
    table(title, headings, (line for case in cases for line in case))


def embeddings(bench):
    made = bench.workspace.made
    tokens = made("tokens.npy", lambda path: np.save(path, vectors.tokens()))
    sentences = made("sentences.npy", lambda path: np.save(path, vectors.sentences()))
    ours = ["dclust", "dclust, effort 0.1"]
    quantised = ["SuperKMeans, 8-bit", "SuperKMeans, RaBitQ"]
    # Its default is hierarchical above 100,000 rows.
    on_few = [*ours, "FAISS", "SuperKMeans", "SuperKMeans, hierarchical", *quantised]
    cases = [
        _lines(bench, "tokens", tokens, 1024, [*ours, "FAISS", "SuperKMeans", *quantised]),
        _lines(bench, "tokens", tokens, 8192, [*ours, "SuperKMeans", *quantised]),
        _lines(bench, "sentences", sentences, 150, on_few),
        _lines(bench, "sentences", sentences, 1024, on_few),
    ]
    _report("Default fits of embeddings, with labels", cases)


def fifty_thousand(bench):
    rows = int(2_000_000 * bench.workspace.fraction)
    name = f"generated-{rows}.npy"
    path = bench.workspace.made(name, lambda path: np.save(path, vectors.generated(rows)))
    contenders = ["dclust", "dclust, effort 0.1", "SuperKMeans"]
    _report("Very many centres", [_lines(bench, "generated", path, rows // 40, contenders)])


def tfidf(bench):
    def case(make, k, contenders=("dclust", "scikit-learn")):
        name = make.__name__
        path = bench.workspace.made(f"{name}.npz", lambda path: sparse.save_npz(path, make()))
        return _lines(bench, name.replace("_", " "), path, k, contenders)

    def relatives(kind):
        return case(vectors.word_pairs, 150, [f"dclust {kind}", f"scikit-learn {kind}"])

    cases = [
        case(vectors.words, 20),
        case(vectors.words, 150),
        case(vectors.word_pairs, 150),
        case(vectors.hashed_words, 20),
        case(vectors.articles, 50),
        relatives("mini-batch"),
        relatives("bisecting"),
    ]
    _report("Default fits of TF-IDF", cases)
