import pickle

import dask.dataframe as dd
import numpy as np
import pytest
from dask.callbacks import Callback

from dclust import FewerClustersWarning, KMeans, MiniBatchKMeans
from dclust.methods.centroid.sketch import Sketch
from tests.command import summary_of
from tests.samples import blobs, column, frame, in_parts, write

ROWS, SOURCE = blobs(200_000, 5, 24, spread=4)


@pytest.mark.parametrize("order", [np.arange(len(ROWS)), np.argsort(SOURCE)])
def test_the_cost_is_within_2_percent_of_k_means_on_shuffled_and_sorted_rows(order):
    model = MiniBatchKMeans(24).fit(in_parts(ROWS[order], 24))
    assert model.inertia_ < 1.02 * KMeans(24).fit(ROWS).inertia_
    assert model.n_iter_ < model.max_iter


def test_far_rows_at_many_scales_do_not_spoil_it():
    rows = np.random.default_rng(0).lognormal(0, 3.5, (200_000, 2))
    assert MiniBatchKMeans(30).fit(rows).inertia_ < 1.05 * KMeans(30).fit(rows).inertia_


def test_any_split_gives_the_same_model():
    whole, parts = MiniBatchKMeans(9).fit(ROWS), MiniBatchKMeans(9).fit(in_parts(ROWS, 7))
    np.testing.assert_array_equal(whole.cluster_centers_, parts.cluster_centers_)


def test_batches_do_not_each_go_through_the_scheduler():
    trips = []
    with Callback(start=trips.append):
        MiniBatchKMeans(9, batch_size=64).fit(ROWS)
    assert len(trips) < 20  # for over 600 batches


@pytest.mark.parametrize("seed", range(5))
def test_16_distinct_rows_fill_11_clusters(seed):
    rows = blobs(16)[0].repeat(np.arange(1, 17) ** 3, axis=0)
    assert len(set(MiniBatchKMeans(11, random_state=seed).fit(rows).labels_)) == 11


def test_too_few_distinct_rows_give_fewer_clusters():
    with pytest.warns(FewerClustersWarning):
        assert MiniBatchKMeans(5).fit(column(*[1, 2] * 9)).inertia_ == 0


def test_a_starved_centre_is_restarted():
    model = MiniBatchKMeans(init=column(0, 1000)).fit(column(*[0, 10] * 50))
    assert model.history_[0].restarted == 1
    np.testing.assert_allclose(sorted(model.cluster_centers_[:, 0]), [0, 10], atol=0.5)


def test_weights_count():
    model = MiniBatchKMeans(2).fit(column(1, 4, 50, 900), sample_weight=[2, 1, 5, 0])
    assert sorted(model.cluster_centers_[:, 0]) == [2, 50]


def test_the_command_matches_the_estimator(here):
    options = "-k", 5, "--method", "minibatch", "--set", "batch_size=500", "--scale", "none"
    summary = summary_of("fit", write("t.parquet", frame(ROWS)), *options, "--out", "out")
    assert summary["sse"] == MiniBatchKMeans(5, batch_size=500).fit(ROWS).inertia_


def test_partial_fit_keeps_a_running_mean_for_each_centre():
    model = MiniBatchKMeans(init=column(0, 100))
    model.partial_fit(column(1, 3, 100)).partial_fit(column(5, 104), sample_weight=[1, 3])
    assert model.cluster_centers_.tolist() == [[3], [103]]


def test_a_row_counts_half_after_one_half_life():
    model = MiniBatchKMeans(1, half_life=4).partial_fit(column(0, 0, 0, 0))
    assert model.partial_fit(column(3, 3, 3, 3)).cluster_centers_.tolist() == [[2]]


def test_partial_fit_goes_on_from_fit_and_through_a_pickle():
    model = pickle.loads(pickle.dumps(MiniBatchKMeans(1).fit(column(0, 1, 2))))
    assert model.partial_fit(column(5)).cluster_centers_.tolist() == [[2]]


def test_partial_fit_takes_pandas_and_dask_batches_alike():
    def centers(form):
        model = MiniBatchKMeans(6)
        for batch in np.split(ROWS[:3000], 3):
            model.partial_fit(form(batch))
        return model.cluster_centers_.tolist()

    assert centers(np.asarray) == centers(frame) == centers(lambda r: dd.from_pandas(frame(r), 3))


def test_batches_of_one_true_cluster_each_end_near_the_cost_of_k_means():
    rows, source = blobs(12_000, 3, 12)
    model = MiniBatchKMeans(12)
    for cluster in range(12):
        model.partial_fit(rows[source == cluster])
    assert -model.score(rows) < 1.05 * KMeans(12).fit(rows).inertia_


def test_clusters_are_added_as_distinct_rows_arrive():
    model = MiniBatchKMeans(3).partial_fit(column(0))
    assert model.partial_fit(column(9, 20)).inertia_ == 0
    assert model.cluster_centers_[model.cluster_ids_ == 0].tolist() == [[0]]


def around(rng, *means, rows=150):
    return np.vstack([rng.normal(mean, 1, (rows, 2)) for mean in means])


def id_at(model, *place):
    return model.cluster_ids_[model.predict([place])[0]]


def distance_to(model, *place):
    return model.transform([place]).min()


@pytest.mark.parametrize("k", [4, 7, 24])
def test_ids_stay_put_on_a_steady_source(k):
    model = MiniBatchKMeans(k, half_life=3000)
    for batch in np.split(ROWS[:40_000], 40):
        model.partial_fit(batch)
    assert model.cluster_ids_.tolist() == list(range(k))


def test_with_a_half_life_centres_follow_a_drift_under_their_ids():
    rng, forgetful, faithful = (
        np.random.default_rng(0),
        MiniBatchKMeans(2, half_life=300),
        MiniBatchKMeans(2),
    )
    for step in range(41):
        for model in (forgetful, faithful):
            model.partial_fit(around(rng, (step / 4, 0), (step / 4, 40)))
    assert distance_to(forgetful, 10, 0) < 0.6 < 4 < distance_to(faithful, 10, 0)
    assert forgetful.cluster_ids_.tolist() == [0, 1]


@pytest.mark.parametrize("half_life", [None, 1000, 50_000])
@pytest.mark.parametrize("old_cluster_ends", [False, True])
def test_a_cluster_that_appears_later_gets_a_centre_with_a_new_id(half_life, old_cluster_ends):
    rng, model = np.random.default_rng(0), MiniBatchKMeans(3, half_life=half_life)
    for _ in range(20):
        model.partial_fit(around(rng, (0, 0), (30, 0), (36, 0)))
    kept = id_at(model, 0, 0)
    for _ in range(20):
        model.partial_fit(
            around(rng, (0, 0), (30, 0), (-20, 9), *[(36, 0)] * (not old_cluster_ends))
        )
    assert max(distance_to(model, -20, 9), distance_to(model, 0, 0)) < 0.5
    assert (id_at(model, 0, 0), id_at(model, -20, 9)) == (kept, 3)


def test_a_starved_centre_that_leaps_to_a_new_cluster_takes_a_new_id():
    rng, model = np.random.default_rng(0), MiniBatchKMeans(2, half_life=200)
    model.partial_fit(around(rng, (0, 0), (30, 0)))
    for _ in range(9):
        model.partial_fit(around(rng, (0, 0)))
    model.partial_fit(around(rng, (0, 0), (60, 0)))
    assert distance_to(model, 60, 0) < 0.5
    assert id_at(model, 60, 0) >= 2


@pytest.mark.parametrize("wild", [300, 9999])
def test_one_wild_row_moves_no_centre_and_changes_no_id(wild):
    rng, model = np.random.default_rng(0), MiniBatchKMeans(3, half_life=2000)
    places = (0, 10), (10, 0), (0, 0)
    before = model.partial_fit(around(rng, *places, rows=330)).cluster_centers_
    for step in range(20):
        batch = around(rng, *places, rows=330)
        model.partial_fit(np.vstack([batch, [(wild, 0)]]) if step == 0 else batch)
        np.testing.assert_allclose(model.cluster_centers_, before, atol=0.5)
    assert model.cluster_ids_.tolist() == [0, 1, 2]


def test_given_centres_wait_for_their_rows():
    rng, places = np.random.default_rng(0), [(20.0 * step, 0) for step in range(5)]
    model = MiniBatchKMeans(init=places)
    for place in places:
        model.partial_fit(around(rng, place))
        np.testing.assert_allclose(model.cluster_centers_, places, atol=0.5)
    assert model.cluster_ids_.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("half_life", [None, 5000])
def test_a_later_cluster_gets_a_centre_among_many_columns(half_life):
    rng, model = np.random.default_rng(0), MiniBatchKMeans(5, half_life=half_life)
    means = 6 * np.eye(5, 200)
    for present in [4] * 20 + [5] * 40:
        model.partial_fit(means[rng.integers(present, size=500)] + rng.normal(size=(500, 200)))
    assert model.transform(means).min(axis=1).max() < 2  # they are 8.5 apart
    assert model.cluster_ids_.max() <= 6


def test_partial_fit_refuses_what_it_cannot_honour():
    with pytest.raises(ValueError, match="already has 5"):
        MiniBatchKMeans(5).partial_fit(ROWS[:99]).set_params(n_clusters=3).partial_fit(ROWS[:99])
    with pytest.raises(ValueError, match="init"):
        MiniBatchKMeans(init=KMeans()).partial_fit(ROWS[:99])


def test_small_batches_like_the_past_seldom_touch_the_sketch_but_still_move_centres(monkeypatch):
    looks = []
    absorbed = Sketch.absorbed
    monkeypatch.setattr(Sketch, "absorbed", lambda *given: looks.append(1) or absorbed(*given))
    rng = np.random.default_rng(0)
    rows = 20 * np.eye(8)[rng.integers(4, size=60_000)] + rng.normal(size=(60_000, 8))
    model = MiniBatchKMeans(4)
    for batch in np.split(rows, 200):
        model.partial_fit(batch)
    assert len(looks) < 60
    labels = model.predict(rows)
    means = [rows[labels == label].mean(axis=0) for label in range(4)]
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-9)


def _three_blobs(rng, rows, columns):
    return 10 * np.eye(3, columns)[rng.integers(3, size=rows)] + rng.normal(size=(rows, columns))


@pytest.mark.parametrize("rows", [1, 8, 100])
def test_an_outlier_in_a_small_batch_of_a_steady_stream_moves_no_centre(rows):
    rng = np.random.default_rng(0)
    model = MiniBatchKMeans(3)
    for _ in range(30):
        model.partial_fit(_three_blobs(rng, 100, 2))
    batch = _three_blobs(rng, rows, 2)
    batch[0] = 1e6
    assert np.abs(model.partial_fit(batch).cluster_centers_).max() < 11


@pytest.mark.parametrize("seed", range(3))
def test_a_small_cluster_that_appears_in_a_steady_stream_soon_gets_a_centre(seed):
    rng = np.random.default_rng(seed)
    model = MiniBatchKMeans(4)
    newcomer = 10 * np.eye(8)[0] + 8 * np.eye(8)[5]
    for turn in range(110):
        batch = _three_blobs(rng, 256, 8)
        if turn >= 30:
            batch[:13] = newcomer + rng.normal(size=(13, 8))
        model.partial_fit(batch)
    assert model.transform([newcomer]).min() < 1


def test_waiting_rows_reach_the_sketch_though_the_caller_reuses_its_array():
    rng = np.random.default_rng(0)
    model = MiniBatchKMeans(3)
    batch = np.empty((200, 3))
    for _ in range(30):
        batch[:] = _three_blobs(rng, 200, 3)
        model.partial_fit(batch)
    assert model._backlog.rows
    batch[:] = 1e6
    sketch = model.partial_fit(in_parts(_three_blobs(rng, 200, 3), 2))._backlog.learned.sketch
    assert (sketch.weights.sum(), np.abs(sketch.points).max() < 20) == (31 * 200, True)


@pytest.mark.parametrize(("rows", "half_life"), [(8, None), (100, 100)])
def test_one_outlier_takes_no_centre_though_the_past_is_short(rows, half_life):
    rng = np.random.default_rng(0)
    model = MiniBatchKMeans(3, half_life=half_life)
    for _ in range(30):
        model.partial_fit(_three_blobs(rng, rows, 2))
    batch = _three_blobs(rng, 4, 2)
    batch[0] = 1e6
    assert np.abs(model.partial_fit(batch).cluster_centers_).max() < 11
