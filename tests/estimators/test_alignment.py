"""Whatever is passed or returned beside a Dask frame stays with its rows."""

import os
import random
from contextlib import nullcontext

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import dclust
from dclust import metrics
from dclust.methods.density import dbscan
from tests.methods.test_every_method import ESTIMATORS, ROWS, SOURCE
from tests.samples import same_grouping, write

# A weight says where its row lies, so a weight on another row moves the centres.
TABLE = pd.DataFrame(
    {
        "id": np.arange(600),
        "x": ROWS[:, 0],
        "y": ROWS[:, 1],
        "w": np.where(ROWS[:, 0] % 1 < 0.5, 1.0, 3.0),
        "truth": SOURCE,
        "other": np.where(np.arange(600) % 10, SOURCE, 7),
    }
)
FEATURES = ["x", "y"]
EXTRA = pd.DataFrame({"id": np.arange(600)[::-1], "extra": 1})
ON_THREADS = {"scheduler": "threads", "dataframe.shuffle.method": "tasks"}
STEPS = {
    "filter": lambda frame: frame[frame["id"] % 11 > 1],
    "shuffle": lambda frame: frame.shuffle("id"),
    "merge": lambda frame: frame.merge(dd.from_pandas(EXTRA, 3), on="id").drop(columns="extra"),
    "repartition": lambda frame: frame.repartition(npartitions=5),
    # On Python 3.11, Dask can deadlock under a local Client while it works out the divisions.
    "index": lambda frame: frame.assign(key=frame["id"] % 7).set_index("key", divisions=[0, 3, 6]),
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Without an index, so that each file numbers its rows from 0."""
    folder = tmp_path_factory.mktemp("frames")
    for part in range(4):
        write(folder / f"{part}.parquet", TABLE[150 * part :][:150].to_dict("series"))
    return str(folder)


@pytest.fixture(scope="module", params=["threads", pytest.param("client", marks=pytest.mark.slow)])
def scheduler(request):
    with dclust.open_scheduler(2) if request.param == "client" else nullcontext():
        yield


def frame_after(files, steps):
    frame = dd.read_parquet(files, index=False)
    for step in steps:
        frame = STEPS[step](frame)
    return frame


def check_estimator(name, frame):
    X = frame[FEATURES]
    model = clone(ESTIMATORS[name]).fit(X, sample_weight=frame["w"])
    lazy = {"label": model.labels_, "predicted": model.predict(X)}
    for method in ("transform", "predict_proba"):
        if hasattr(model, method):
            lazy[method] = getattr(model, method)(X).max(axis=1)
    if name == "dbscan":
        lazy["kind"] = model.kinds_
    for _ in range(2):
        found = frame.assign(**lazy).compute()
        rows = found[FEATURES]
        labels = model.predict(rows)
        np.testing.assert_array_equal(found["label"], labels)
        np.testing.assert_array_equal(found["predicted"], labels)
        for method in lazy.keys() & {"transform", "predict_proba"}:
            np.testing.assert_allclose(found[method], getattr(model, method)(rows).max(axis=1))
        if name == "dbscan":
            twin = dclust.DBSCAN(model.eps_, min_samples=model.min_samples_)
            kinds = twin.fit(rows, sample_weight=found["w"]).kinds_
            np.testing.assert_array_equal(found["kind"], kinds)

    # Dask plans a selection anew, and may then prune the labels' columns apart from the others.
    selected = frame.assign(label=model.labels_)[["id", "label"]].compute()
    assert dict(selected.to_numpy().tolist()) == dict(zip(found["id"], labels, strict=True))

    inside = found[labels >= 0]
    apart = inside[FEATURES].to_numpy() - model.cluster_centers_[inside["label"]]
    if name == "kmedians":
        costs = np.abs(apart).sum(axis=1)
    else:
        costs = np.linalg.norm(apart, axis=1) ** (1 if name == "kmedoids" else 2)
    assert model.inertia_ == pytest.approx(costs @ inside["w"])
    if hasattr(model, "score"):
        score = model.score(X, sample_weight=frame["w"])
        assert score == pytest.approx(model.score(rows, sample_weight=found["w"]))


def check_scores(frame):
    table = frame.compute()

    def scores(t):
        weights = {"sample_weight": t["w"]}
        return [
            *vars(metrics.agreement(t["truth"], t["other"], **weights)).values(),
            *vars(metrics.separation(t[FEATURES], t["other"], **weights)).values(),
            metrics.silhouette_score(t[FEATURES], t["other"], **weights),
        ]

    expected = scores(table)
    for _ in range(2):
        assert scores(frame) == pytest.approx(expected)
    labels = dclust.KMeans(3).fit(frame[FEATURES]).labels_
    assert metrics.adjusted_rand_score(frame["truth"], labels) == 1


def cases():
    """Each step alone for the two hardest cases; and for all, a seeded draw of several steps."""
    for name in ("dbscan", "scores"):
        yield from ((name, steps) for steps in ([], *([step] for step in STEPS)))
    rng = random.Random(0)
    for name in (*ESTIMATORS, "scores"):
        for _ in range(max(1, int(os.environ.get("DCLUST_EXAMPLES", 100)) // 100)):
            yield name, rng.sample(list(STEPS), rng.randint(2, 4))


@pytest.mark.parametrize(("name", "steps"), list(cases()), ids=str)
def test_every_estimator_and_score_keeps_values_with_their_rows(files, scheduler, name, steps):
    frame = frame_after(files, steps)
    if name == "scores":
        check_scores(frame)
    else:
        check_estimator(name, frame)


@pytest.mark.parametrize(
    ("as_array", "step"), [(False, "shuffle"), (True, "shuffle"), (True, "filter")]
)
def test_dbscan_gives_the_fits_own_labels_where_its_model_would_err(
    files, scheduler, monkeypatch, as_array, step
):
    monkeypatch.setattr(dbscan, "_STORED_ROWS", 12)
    frame = frame_after(files, [step])
    whole = frame[FEATURES].compute().to_numpy()
    exact = dclust.DBSCAN(0.3).fit(whole)
    assert (exact.predict(whole) != exact.labels_).any()
    X = frame[FEATURES].to_dask_array() if as_array else frame[FEATURES]
    model = dclust.DBSCAN(0.3).fit(X)
    for _ in range(2):
        if as_array:
            rows, labels, kinds = dask.compute(X, model.labels_, model.kinds_)
        else:
            found = frame.assign(label=model.labels_, kind=model.kinds_).compute()
            rows, labels, kinds = found[FEATURES].to_numpy(), found["label"], found["kind"]
        order, own_order = rows[:, 0].argsort(), whole[:, 0].argsort()
        assert same_grouping(np.asarray(labels)[order], exact.labels_[own_order])
        np.testing.assert_array_equal(np.asarray(kinds)[order], exact.kinds_[own_order])


@pytest.mark.parametrize("steps", [[], ["shuffle"]], ids=str)
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_dbscan_knows_its_rows_again_after_dask_has_scaled_them(
    files, scheduler, monkeypatch, steps, dtype
):
    """The mean's last digits depend on the plan."""
    monkeypatch.setattr(dbscan, "_STORED_ROWS", 12)

    def fitted(table):
        X = (table[FEATURES] * 7 + 100).astype(dtype)
        return dclust.DBSCAN(0.05).fit((X - X.mean()) / X.std())

    exact, frame = fitted(TABLE), frame_after(files, steps)
    assert set(exact.kinds_) == {0, 1, 2}
    model = fitted(frame)
    found = frame.assign(label=model.labels_, kind=model.kinds_).compute().sort_values("id")
    np.testing.assert_array_equal(found["kind"], exact.kinds_)
    assert same_grouping(found["label"], exact.labels_)


def test_dbscan_keeps_its_labels_where_centred_rows_are_exactly_eps_apart(tmp_path, scheduler):
    rounded = (np.random.default_rng(1).normal(size=(4000, 2)) * 2 + 100).round(1)
    table = pd.DataFrame(rounded, columns=FEATURES).assign(id=range(4000), w=1.0, unused=2.5)
    dd.from_pandas(table, 8).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    X = frame[FEATURES]
    model = dclust.DBSCAN(0.1).fit(X - X.mean(), sample_weight=frame["w"])
    found = frame.assign(label=model.labels_, kind=model.kinds_).compute()
    np.testing.assert_array_equal(found["label"], model.labels_.compute())
    np.testing.assert_array_equal(found["label"] == -1, found["kind"] == 0)


def test_dbscan_keeps_its_rows_after_dask_has_taken_off_their_median(files, scheduler):
    """Dask's median is approximate, and differs widely from one plan to the next."""
    frame = frame_after(files, [])
    X = frame[FEATURES]
    model = dclust.DBSCAN(0.3).fit(X - X.quantile(0.5))
    found = frame.assign(kind=model.kinds_).compute()
    np.testing.assert_array_equal(found["kind"], dclust.DBSCAN(0.3).fit(ROWS).kinds_)


def test_dbscan_knows_its_rows_again_where_their_last_digits_vary(files):
    def jitter(part):
        return part + np.random.default_rng().normal(size=part.shape) * 1e-13

    with dask.config.set(ON_THREADS):
        model = dclust.DBSCAN(0.3).fit(frame_after(files, [])[FEATURES].map_partitions(jitter))
        kinds = model.kinds_.compute()
    assert set(kinds) == {0, 1, 2}
    np.testing.assert_array_equal(kinds, dclust.DBSCAN(0.3).fit(ROWS).kinds_)


def test_a_row_next_to_an_exception_is_not_taken_for_it():
    # With eps 1, the row at 1 has three rows in reach. Its neighbour has two, and is a border row.
    table = pd.DataFrame({"x": [0.0, 1.0, 1.001]})
    model = dclust.DBSCAN(1, min_samples=3).fit(dd.from_pandas(table, 2))
    assert model.kinds_.compute().tolist() == [1, 2, 1]


@pytest.mark.parametrize("sort", ["set_index", "sort_values"])
@pytest.mark.parametrize("name", ["kmeans", "dbscan"])
def test_the_head_and_tail_of_a_sorted_frame_show_the_right_labels(files, name, sort):
    with dask.config.set(ON_THREADS):
        frame = frame_after(files, [])
        frame = getattr(frame.assign(key=frame["id"] % 7), sort)("key")
        X = frame[FEATURES]
        labelled = frame.assign(label=clone(ESTIMATORS[name]).fit(X - X.mean()).labels_)
        right = labelled.compute().set_index("id")["label"]
        for end in (labelled.head(30), labelled.tail(30)):
            assert end["label"].tolist() == right[end["id"]].tolist()


def test_weights_stay_with_rows_that_dask_has_made_one_hot(files, scheduler):
    frame = frame_after(files, []).categorize("truth")
    X = dd.get_dummies(frame[["x", "truth"]])
    (mean,) = dclust.KMeans(1).fit(X, sample_weight=frame["w"]).cluster_centers_
    assert mean[0] == pytest.approx(np.average(TABLE["x"], weights=TABLE["w"]))
    assert metrics.adjusted_rand_score(frame["other"], frame["other"] + 1) == 1


def test_a_stored_model_predicts_beside_a_shuffled_frame(files, scheduler, tmp_path):
    dclust.fit(files, tmp_path, 3, columns=FEATURES, report=False)
    frame = frame_after(files, list(STEPS))
    found = frame.assign(cluster=dclust.load(tmp_path).predict(frame)).compute()
    assert same_grouping(found["cluster"], found["truth"])


def test_pairing_by_position_needs_rows_in_a_fixed_order(files, scheduler):
    def mean(X, weights):
        return dclust.KMeans(1).fit(X, sample_weight=weights).cluster_centers_[0]

    shuffled = frame_after(files, ["merge"])
    X, weights = shuffled[FEATURES], shuffled["w"]
    for pair in (
        (X, weights.compute()),
        (X.compute(), weights),
        (dd.from_delayed(X.to_delayed(), X._meta), TABLE["w"]),
        (X, weights.repartition(npartitions=2)),
        (X.to_dask_array(), weights.to_dask_array()),
    ):
        with pytest.raises(dclust.InputError, match="persist"):
            mean(*pair)
    with pytest.raises(dclust.InputError, match="persist"):
        dclust.Canopy().fit(X).memberships(X)

    plain = frame_after(files, [])
    by_tasks = plain.shuffle("id", shuffle_method="tasks").persist()
    kept, array = shuffled.persist(), shuffled[[*FEATURES, "w"]].to_dask_array()
    for pair in (
        (kept[FEATURES], kept["w"].compute()),
        (by_tasks[FEATURES], by_tasks["w"].compute()),
        (by_tasks[FEATURES].to_dask_array(), by_tasks["w"].compute()),
        (shuffled.set_index("id", divisions=[0, 300, 599])[FEATURES], TABLE["w"].to_numpy()),
        (plain.map_partitions(lambda part: part[FEATURES]), plain["w"]),
        (plain[FEATURES], dd.from_pandas(TABLE["w"], 7)),
        (array[:, :2], array[:, 2]),
    ):
        np.testing.assert_allclose(mean(*pair), np.average(ROWS, axis=0, weights=TABLE["w"]))


@pytest.mark.parametrize("sort", ["set_index", "sort_values"])
def test_a_sort_fixes_the_order_only_if_its_key_never_repeats(files, sort):
    with dask.config.set(ON_THREADS):
        sorted_by, model = getattr(frame_after(files, ["merge"]), sort), dclust.KMeans(1)
        with pytest.raises(dclust.InputError, match="persist"):
            model.fit(sorted_by("truth")[FEATURES], sample_weight=TABLE["w"])
        model.fit(sorted_by("id")[FEATURES], sample_weight=TABLE["w"].to_numpy())
    expected = np.average(ROWS, axis=0, weights=TABLE["w"])
    np.testing.assert_allclose(model.cluster_centers_[0], expected)


def test_weights_stay_with_their_rows_where_dask_would_shuffle_each_column_apart(files):
    frame = frame_after(files, ["shuffle"]).drop_duplicates("id")
    X = frame.assign(total=frame[FEATURES].sum(axis=1))
    (mean,) = dclust.KMeans(1).fit(X, sample_weight=frame["w"]).cluster_centers_
    np.testing.assert_allclose(mean[:-1], np.average(TABLE, axis=0, weights=TABLE["w"]))


@pytest.mark.parametrize("name", ["kmeans", "dbscan"])
def test_values_stay_with_their_rows_where_dask_chooses_the_divisions(files, name):
    with dask.config.set(ON_THREADS):
        check_estimator(name, frame_after(files, ["filter"]).set_index("other", drop=False))


def test_a_column_that_is_filtered_another_way_is_refused(files):
    frame = frame_after(files, [])
    with pytest.raises(dclust.InputError, match="other rows"):
        dclust.KMeans(1).fit(frame[frame["id"] < 300][FEATURES], sample_weight=frame["w"])
