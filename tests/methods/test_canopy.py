import re

import dask.dataframe as dd
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dclust
from dclust import Canopy, KMeans
from dclust.kernels.random_stream import RandomStream
from dclust.methods.canopy import independent_set
from tests import twins
from tests.command import dclust as command
from tests.command import summary_of
from tests.samples import awkward_rows, blobs, column, frame, in_parts, same_grouping, split, write


def in_seeded_order(rows, seed):
    return rows[np.argsort(RandomStream(seed).of("order").uniform(len(rows)), kind="stable")]


@settings(max_examples=60)
@given(awkward_rows(most_columns=6), st.data())
def test_centres_equal_the_sequential_twins_on_any_split(rows, data):
    distances = np.sqrt(twins.squared_distances(rows, rows[:1].astype(np.float64)))[:, 0]
    t2 = data.draw(st.sampled_from(distances[distances > 0].tolist() or [1.0]))  # makes ties
    t2 *= data.draw(st.sampled_from([1, 0.3]))
    seed, cuts = (
        data.draw(st.integers(0, 9)),
        data.draw(st.lists(st.integers(0, len(rows)), max_size=4)),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(independent_set, "_FIRST_PREFIX", data.draw(st.sampled_from([1, 7, 999])))
        model = Canopy(t2=t2, random_state=seed).fit(split(rows, *cuts))
    expected = twins.canopy_centers(in_seeded_order(rows, seed), t2)
    np.testing.assert_array_equal(model.cluster_centers_, expected)


def test_a_large_table_takes_a_few_passes_and_every_row_is_covered():
    rows = blobs(300_000, 3, spread=3)[0]
    model = Canopy(4, 3).fit(in_parts(rows, 5))
    assert 1 < model.n_iter_ <= 4
    assert max(model.transform(part).min(axis=1).max() for part in np.array_split(rows, 30)) <= 3
    apart = np.sqrt(twins.squared_distances(model.cluster_centers_, model.cluster_centers_))
    assert apart[np.triu_indices_from(apart, 1)].min() > 3


@pytest.mark.parametrize("cuts", [(), (1,), (2,), (1, 3), (1, 2, 3)])
def test_merging_blocks_loses_no_canopy(cuts):
    model = Canopy(3.1, 2.1).fit(split(column(1, 2, 5, 6), *cuts))
    assert same_grouping(model.labels_.compute(), [0, 0, 1, 1])


@pytest.mark.parametrize(
    "form", [np.asarray, lambda r: split(r, 0, 77), lambda r: dd.from_pandas(frame(r), 3)]
)
def test_a_row_belongs_to_every_canopy_within_t1(form):
    rows = blobs(300, spread=2)[0]
    model = Canopy(6, 3).fit(form(rows))
    lazy = model.memberships(form(rows))
    expected = np.argwhere(np.sqrt(twins.squared_distances(rows, model.cluster_centers_)) <= 6)
    assert isinstance(lazy, dd.DataFrame)
    np.testing.assert_array_equal(lazy.compute()[["row", "canopy"]], expected)
    assert len(expected) > len(set(expected[:, 0])) == 300


def test_t2_above_t1_is_an_error():
    with pytest.raises(ValueError, match=r"t2 \(3\) is above t1 \(2\)"):
        Canopy(2, 3).fit(column(1, 2))


def test_too_many_canopies_stop_with_a_t2_that_works():
    rows = blobs(60_000, 4, spread=3)[0]
    with pytest.raises(dclust.InputError, match="more than 10,000 canopies") as error:
        Canopy(t2=1e-9).fit(rows)
    suggested = float(re.search(r"t2=(\S+)", str(error.value))[1])
    assert 50 < Canopy(t2=suggested).fit(rows).canopies_ < 2000


@pytest.mark.parametrize("t1", [None, 0.5, 100])
def test_estimated_distances_follow_the_data_and_respect_a_given_t1(t1):
    rows = blobs(spread=0.3)[0]
    model, larger = Canopy(t1).fit(rows), Canopy(t1 and t1 * 1024).fit(rows * 1024)
    assert 0 < model.t2_ <= model.t1_ == (t1 or 1.5 * model.t2_)
    assert larger.t2_ == model.t2_ * 1024


def test_equal_rows_are_one_canopy():
    assert KMeans(init=Canopy()).fit(column(*[7] * 50)).cluster_centers_.tolist() == [[7]]


def test_canopy_kmeans_drops_tiny_canopies():
    rows = np.vstack([column(*np.linspace(0, 1, 200)), column(*np.linspace(9, 10, 200), 15)])
    model = KMeans(init=Canopy(t2=2)).fit(rows)
    assert (model.canopies_, len(model.cluster_centers_)) == (3, 2)


@pytest.mark.parametrize("t2", [None, 0.3, 1000])
def test_canopy_kmeans_gives_the_k_asked_for(t2):
    rows, source = blobs(k=6, spread=0.2)
    assert same_grouping(KMeans(6, init=Canopy(t2=t2)).fit(rows).labels_, source)


@pytest.mark.parametrize("name", ["s1", "a1", "d31", "hepta"])
def test_canopy_kmeans_finds_k_within_a_fifth(public, name):
    rows, truth = public(name)
    for seed in range(5):
        found = len(KMeans(init=Canopy(random_state=seed)).fit(rows).cluster_centers_)
        assert found == pytest.approx(len(set(truth)), rel=0.2)


def test_the_commands_match_the_estimators_and_the_model_reloads(here):
    table = frame(blobs(spread=0.5)[0])
    fit = "fit", write("t.parquet", table), "--scale", "none", "--out", "out", "--method"
    expected = KMeans(init=Canopy()).fit(table)
    assert summary_of(*fit, "canopy-kmeans")["centers"] == expected.cluster_centers_.tolist()
    assert f"T2={expected.t2_:.4g}" in command(*fit, "canopy").stdout
    stored, model = dclust.load("out"), Canopy().fit(table)
    np.testing.assert_array_equal(stored.predict(table), model.labels_)
    assert stored.memberships(table).compute().equals(model.memberships(table).compute())
    assert command(*fit, "canopy", "-k", 3).exit_code == 2


@pytest.mark.parametrize("seed", range(3))
def test_one_far_row_does_not_change_the_k_found(seed):
    rng = np.random.default_rng(seed)
    rows = np.vstack(
        [20 * np.eye(5)[rng.integers(5, size=5000)] + rng.normal(size=(5000, 5)), [[9999] * 5]]
    )
    assert len(KMeans(init=Canopy()).fit(rows).cluster_centers_) == 5
