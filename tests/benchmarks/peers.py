"""What a user would write with pandas and scikit-learn in place of each command."""

import pickle

import numpy as np

from tests.benchmarks.customer_tables import ID


def read(source):
    import pandas as pd

    if ".csv" in source.name:
        return pd.read_csv(source, engine="pyarrow")
    return pd.read_parquet(source)


def prepared(frame):
    """Medians for missing numbers, standard scaling, and one-hot text with few levels.

    A column of emails has been read, as by anyone who does not list the columns, and is dropped.
    """
    import pandas as pd
    from sklearn.preprocessing import StandardScaler

    features = frame.drop(columns=ID)
    decimals = features.columns[features.dtypes == "object"]
    features = features.astype(dict.fromkeys(decimals, float))
    numbers = features.select_dtypes("number")
    rows = StandardScaler().fit_transform(numbers.fillna(numbers.median()))
    texts = [name for name in features.columns.difference(numbers.columns) if name != "email"]
    return np.hstack([rows, pd.get_dummies(features[texts])]) if texts else rows


def write_labels(frame, labels, out):
    out.mkdir()
    frame[[ID]].assign(cluster=labels).to_parquet(out / "labels.parquet")


def fit(source, out, k, seed):
    from sklearn.cluster import KMeans

    frame = read(source)
    model = KMeans(k, random_state=seed).fit(prepared(frame))
    write_labels(frame, model.labels_, out)
    return model.cluster_centers_


def choose_k(source, out, seed):
    """The best silhouette from 2 to 10, each on a sample, and then the fit."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    frame = read(source)
    rows = prepared(frame)
    few = rows[np.random.default_rng(seed).permutation(len(rows))[:5000]]

    def silhouette(k):
        return silhouette_score(few, KMeans(k, random_state=seed).fit_predict(few))

    k = max(range(2, 11), key=silhouette)
    write_labels(frame, KMeans(k, random_state=seed).fit_predict(rows), out)


def keep_pipeline(source, file, k):
    """Pickle a pipeline for `predict`. It is not timed, so a few rows will do."""
    from sklearn.cluster import KMeans
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (OneHotEncoder(sparse_output=False), make_column_selector(dtype_exclude="number")),
    )
    pipeline = make_pipeline(columns, KMeans(k)).fit(read(source).drop(columns=ID)[:100_000])
    file.write_bytes(pickle.dumps(pipeline))


def predict(file, source, out):
    frame = read(source)
    write_labels(frame, pickle.loads(file.read_bytes()).predict(frame), out)


def evaluate(file, source):
    from sklearn import metrics

    pipeline = pickle.loads(file.read_bytes())
    rows = pipeline[:-1].transform(read(source))
    labels = pipeline[-1].predict(rows)
    metrics.calinski_harabasz_score(rows, labels)
    metrics.davies_bouldin_score(rows, labels)
    metrics.silhouette_score(rows, labels, sample_size=5000)


def stream(source, out, k, seed):
    """Learn from each file in turn, scaled as the first was, and write its labels."""
    import pandas as pd
    from sklearn.cluster import MiniBatchKMeans
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    files = sorted(source.iterdir())
    scaler = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    scaler.fit(pd.read_parquet(files[0]).drop(columns=ID))
    model = MiniBatchKMeans(k, random_state=seed)
    out.mkdir()
    for file in files:
        frame = pd.read_parquet(file)
        model.partial_fit(scaler.transform(frame.drop(columns=ID)))
        frame[[ID]].assign(cluster=model.labels_).to_parquet(out / file.name)
        (out / "model.pickle").write_bytes(pickle.dumps(model))
