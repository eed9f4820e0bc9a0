import dask.dataframe as dd
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.sparse import csr_matrix, eye, kron, vstack

import dclust
from dclust.engine.local_points import LocalPoints
from dclust.kernels.distances import Targets
from dclust.kernels.priced import cheapest
from dclust.methods.sized import settling
from dclust.methods.sized.bounds import SizeBounds
from dclust.methods.sized.scanning import Offer, scanned
from tests.command import dclust as run
from tests.command import summary_of
from tests.samples import awkward_rows, blobs, column, frame, in_parts, labels_in, write_parts

UNEVEN = np.random.default_rng(0).lognormal(size=(3000, 3))


def least_cost(squared, least, most):
    """By a linear programme, whose optimum is whole."""
    rows, k = squared.shape
    sizes = kron(np.ones((1, rows)), eye(k))
    limits = {"A_ub": vstack([sizes, -sizes]), "b_ub": [most] * k + [-least] * k}
    once = {"A_eq": kron(eye(rows), np.ones((1, k))), "b_eq": np.ones(rows)}
    return linprog(squared.ravel(), **limits, **once).fun


@given(st.integers(0, 2**32), st.booleans(), st.sampled_from([1e-3, 1.0, 1e4]))
def test_the_labels_are_the_cheapest_that_keep_the_bounds(seed, has_ties, margin):
    rng = np.random.default_rng(seed)
    count, k = int(rng.integers(8, 120)), int(rng.integers(1, 8))
    values = (
        rng.integers(3, size=(count + k, 2)) if has_ties else rng.lognormal(size=(count + k, 2))
    )
    rows, centers = np.split(values.astype(float), [count])
    least = int(rng.integers(1, count // k + 1))
    most = int(rng.integers(-(-count // k), count + 1))
    points = LocalPoints(rows, starts=[0, 3, count - 2])
    guess = settling.Guess(rng.normal(size=k) * (seed % 2), margin * rng.lognormal(size=k), 1.0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(settling, "_ENTRIES", 20)  # so that borders are thinned too
        patch.setattr(settling, "_ENTRIES_PER_PAIR", 0)
        found = settling.settled(points, centers, SizeBounds(least, most, count), guess)
    labeller = found.labels(points, is_final=True)
    labels = np.concatenate(points.collect(labeller.of_block))

    sizes = np.bincount(labels, minlength=k)
    assert least <= sizes.min() and sizes.max() <= most
    every = ((rows[:, None] - centers) ** 2).sum(axis=2)
    totals = points.reduce(labeller.sums)
    assert totals.sums.counts.tolist() == sizes.tolist()
    assert float(totals.cost) == pytest.approx(every[np.arange(count), labels].sum())
    assert float(totals.cost) == pytest.approx(least_cost(every, least, most))
    differing = np.count_nonzero(labels != cheapest(rows, centers, labeller.offer.prices).labels)
    assert differing == labeller.exceptions
    assert has_ties or not differing


@given(awkward_rows(most_columns=9))
def test_the_scan_is_the_exact_distance_plus_the_price(rows):
    centers = rows[:5].astype(float)
    squared = Targets(centers).squared_distances(rows)
    prices = squared.mean() * np.arange(len(centers)) / 7
    found = cheapest(rows, centers, prices)
    np.testing.assert_array_equal(found.labels, (squared + prices).argmin(axis=1))
    np.testing.assert_array_equal(found.squared, squared[np.arange(len(rows)), found.labels])


@given(awkward_rows(most_columns=5), st.sampled_from([0, 1e-6, 1e-2]), st.sampled_from([0, 0.1]))
def test_a_scan_that_follows_small_changes_equals_a_fresh_one(rows, step, margin):
    rng = np.random.default_rng(0)
    points = LocalPoints(rows)
    centers = rows[:4].astype(float)
    size = rows.astype(float).var(axis=0).sum()
    prices = size * rng.normal(size=len(centers))

    def outcome(block):
        margins = margin * size * np.arange(len(centers))
        with scanned(block, Offer(centers, prices, margins, points.survey.limbs)) as scan:
            return scan.labels.copy(), scan.squared.copy(), scan.contested, *scan.sums.copy()

    for _ in range(4):
        np.testing.assert_equal(points.collect(outcome), LocalPoints(rows).collect(outcome))
        centers = centers + step * size**0.5 * rng.normal(size=centers.shape)
        prices = prices + 0.01 * size * rng.normal(size=len(centers))


def test_a_case_worked_by_hand():
    model = dclust.KMeans(2, min_size=2).fit(column(0, 1, 2, 100))
    assert sorted(model.cluster_centers_.ravel()) == [0.5, 51]
    assert model.inertia_ == 0.5 + 2 * 49**2
    np.testing.assert_array_equal(model.predict(column(0, 1, 2, 100)), model.labels_)


@pytest.mark.parametrize(
    ("sizes", "least", "most"),
    [
        ({"min_size": 500}, 500, 3000),
        ({"max_size": 0.25}, 1, 750),
        ({"min_size": 0.2, "max_size": 600}, 600, 600),
        ({"min_size": 0.1, "max_size": 0.3, "effort": 0}, 300, 900),
    ],
)
@pytest.mark.parametrize("rows", [UNEVEN, UNEVEN.round().clip(0, 2)], ids=["distinct", "equal"])
def test_sizes_are_met_alike_on_any_split(rows, sizes, least, most):
    weights = np.arange(3000) % 4
    model = dclust.KMeans(5, **sizes).fit(rows, sample_weight=weights)
    counts = np.bincount(model.labels_, minlength=5)
    assert least <= counts.min() and counts.max() <= most
    assert model.unlike_predict_ == np.count_nonzero(model.predict(rows) != model.labels_)
    split = dclust.KMeans(5, **sizes).fit(in_parts(rows, 3), sample_weight=weights)
    np.testing.assert_array_equal(split.cluster_centers_, model.cluster_centers_)
    np.testing.assert_array_equal(split.labels_.compute(), model.labels_)


def test_equal_rows_are_parted_by_position_in_a_dask_frame_too():
    rows = dd.from_pandas(frame(np.ones((9, 1))).set_axis(range(10, 19)), 2)
    model = dclust.KMeans(3, max_size=3).fit(rows)
    assert (
        rows.assign(label=model.labels_).compute()["label"].tolist()
        == np.repeat([0, 1, 2], 3).tolist()
    )
    assert model.unlike_predict_ == 6


def test_bounds_that_the_plain_fit_keeps_change_nothing():
    rows, _ = blobs()
    plain, bounded = dclust.KMeans(4).fit(rows), dclust.KMeans(4, min_size=10).fit(rows)
    np.testing.assert_array_equal(bounded.cluster_centers_, plain.cluster_centers_)
    assert not bounded.prices_.any()


def test_a_large_table_is_settled_from_its_borders():
    rows = np.random.default_rng(1).lognormal(size=(1_500_000, 3)).astype(np.float32)
    model = dclust.KMeans(6, max_size=250_000).fit(rows)
    assert np.bincount(model.labels_).tolist() == [250_000] * 6
    assert np.count_nonzero(model.predict(rows) != model.labels_) == model.unlike_predict_ < 6


@pytest.mark.parametrize("far", [1e4, 1e9])
def test_a_few_far_rows_do_not_bring_the_table_to_the_driver(monkeypatch, far):
    rows = blobs(400_000, 4, 9)[0]
    rows[::20_000] += far
    entries = []
    solve = settling.balanced

    def counting(candidates, *others):
        entries.append(len(candidates.costs))
        return solve(candidates, *others)

    monkeypatch.setattr(settling, "balanced", counting)
    model = dclust.KMeans(10, min_size=50).fit(rows)
    assert np.bincount(model.labels_).min() == 50
    assert max(entries) < 600_000 and model.unlike_predict_ < 10


@pytest.mark.parametrize("seed", range(8))
def test_vast_prices_beside_small_ones_break_no_bound(seed):
    rows = np.random.default_rng(seed).normal(size=(1000, 3))
    rows[:2] *= 1e12
    assert np.bincount(dclust.KMeans(5, min_size=190).fit(rows).labels_, minlength=5).min() >= 190


def test_the_command_meets_sizes_and_counts_what_predict_labels_otherwise(here):
    data = write_parts("data", frame(UNEVEN.round().clip(0, 2)), 3)
    summary = summary_of("fit", data, "-k", 6, "--max-size", 500, "--out", "out")
    assert summary["sizes"] == np.bincount(labels_in("out")["cluster"]).tolist() == [500] * 6
    dclust.predict("out", data, "again")
    differing = (labels_in("again")["cluster"] != labels_in("out")["cluster"]).sum()
    assert summary["unlike_predict"] == differing > 0


@pytest.mark.parametrize(
    ("sizes", "ks"), [({"max_size": 0.09}, (12, 32)), ({"min_size": 0.3}, (2, 3))]
)
def test_k_is_chosen_among_those_that_the_sizes_allow(here, sizes, ks):
    assert ks[0] <= dclust.fit(frame(blobs(k=6)[0]), **sizes)["k"] <= ks[1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-k 5 --min-size 700", "need 3,500, but there are 3,000"),
        ("-k 5 --max-size 0.1", "hold 1,500, but there are 3,000"),
        ("-k 2..4 --max-size 0.1", "hold 1,200, but there are 3,000"),
        ("--min-size 0.6", "need 3,600"),
        ("--min-size 20 --max-size 10", "20 rows, which is above the 10"),
        ("--min-size 1100 --max-size 1200", "No number of clusters"),
        ("--min-size 2.5", "a share below 1"),
        ("-k 501 --min-size 2", "up to 500"),
        ("--min-size 2 --method isodata", "is for --method kmeans"),
        ("--min-size 2 --outliers 0.1", "no outliers"),
    ],
)
def test_impossible_bounds_are_refused_with_the_numbers(here, flags, message):
    result = run("fit", write_parts("data", frame(UNEVEN), 1), "--out", "out", *flags.split())
    assert result.exit_code == 2 and message in result.stderr


def test_sparse_rows_are_refused():
    with pytest.raises(dclust.InputError, match="sparse"):
        dclust.KMeans(2, min_size=5).fit(csr_matrix(UNEVEN))
