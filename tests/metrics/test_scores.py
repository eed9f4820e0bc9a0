from collections import Counter

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from sklearn import metrics as peer

from dclust import InputError, metrics
from dclust.metrics.contingency import Contingency
from tests.samples import blobs, frame, in_parts

ROWS, SOURCE = blobs(900, 4, 6, spread=6)
LABELS = np.where(np.arange(900) % 7, SOURCE, SOURCE // 2 - 1)
LABELS[0] = 99  # a cluster of one row
INTERNAL = ["silhouette_score", "calinski_harabasz_score", "davies_bouldin_score"]
EXTERNAL = [
    f"{name}_score"
    for name in (
        "homogeneity",
        "completeness",
        "v_measure",
        "rand",
        "adjusted_rand",
        "adjusted_mutual_info",
    )
]


@pytest.mark.parametrize("name", INTERNAL + EXTERNAL)
def test_a_score_equals_scikit_learns_in_memory_and_on_dask(name):
    ours, first = getattr(metrics, name), ROWS if name in INTERNAL else SOURCE
    # scikit-learn finds the row that is a cluster of its own 1e-7 away from itself.
    digits = 1e-8 if name == "davies_bouldin_score" else 1e-9
    expected = pytest.approx(getattr(peer, name)(first, LABELS), rel=digits)
    assert ours(first, LABELS) == expected
    assert ours(first.tolist(), [f"c{label}" for label in LABELS]) == expected
    lazy = in_parts(ROWS, 7) if name in INTERNAL else da.from_array(SOURCE, 130)
    assert ours(lazy, da.from_array(LABELS, 250)) == expected


@pytest.mark.parametrize("name", INTERNAL + EXTERNAL)
def test_weights_equal_repeated_rows(name):
    first, weights = ROWS if name in INTERNAL else SOURCE, (np.arange(900) + 2) % 4
    expected = getattr(peer, name)(first.repeat(weights, axis=0), LABELS.repeat(weights))
    assert getattr(metrics, name)(first, LABELS, sample_weight=weights) == pytest.approx(
        expected, rel=1e-8
    )


@pytest.mark.parametrize("name", INTERNAL + EXTERNAL)
def test_equal_fractional_weights_change_nothing(name):
    ours, first = getattr(metrics, name), ROWS if name in INTERNAL else SOURCE
    assert ours(first, LABELS, sample_weight=np.full(900, 1 / 900)) == pytest.approx(
        ours(first, LABELS)
    )


@pytest.mark.parametrize("name", EXTERNAL)
@pytest.mark.parametrize(
    "pair", [([0, 0, 0], [0, 0, 0]), ([0, 1, 2], [2, 0, 1]), ([0, 0, 0], [0, 1, 2]), ([5], [1])]
)
def test_degenerate_labellings_score_as_in_scikit_learn(name, pair):
    assert getattr(metrics, name)(*pair) == pytest.approx(getattr(peer, name)(*pair), abs=1e-9)


def test_adjusted_mutual_information_is_right_where_counts_are_large():
    rng = np.random.default_rng(0)
    truth = rng.choice(4, 30_000, p=[0.7, 0.2, 0.099, 0.001])
    labels = np.where(rng.random(30_000) < 0.02, truth, rng.choice(3, 30_000))
    expected = peer.adjusted_mutual_info_score(truth, labels)
    assert metrics.adjusted_mutual_info_score(truth, labels) == pytest.approx(expected, abs=1e-11)


def test_ten_billion_rows_do_not_overflow():
    cells = {(0, 0): 4 * 10**9, (0, 1): 10**9, (1, 0): 10**9, (1, 1): 4 * 10**9}
    found = Contingency(Counter(cells), 10**10).agreement()
    information = 1 + (0.8 * np.log2(0.8) + 0.2 * np.log2(0.2))
    assert (found.rand, found.adjusted_rand, found.purity) == pytest.approx((0.68, 0.36, 0.8))
    assert found.adjusted_mutual_info == pytest.approx(information, abs=1e-9)


def test_each_cluster_has_its_silhouette_and_frames_give_their_own_labels():
    table = dd.from_pandas(frame(ROWS).assign(label=LABELS), 4)
    found = metrics.silhouette(table.drop(columns="label"), table["label"])
    each = peer.silhouette_samples(ROWS, LABELS)
    expected = [each[label == LABELS].mean() for label in np.unique(LABELS)]
    np.testing.assert_allclose(found.by_cluster, expected, atol=1e-9)
    assert (found.rows, found.standard_error) == (900, 0)


def test_a_sampled_silhouette_keeps_a_tiny_cluster_and_knows_its_error(monkeypatch):
    from dclust.metrics import silhouettes

    rows, labels = blobs(4000, 2, 3, spread=4)
    rows, labels = np.vstack([rows, rows[:5] + 80]), np.append(labels, [3] * 5)
    exact = metrics.silhouette(rows, labels)
    monkeypatch.setattr(silhouettes.silhouette_of, "__defaults__", (500, 16))
    found = [metrics.silhouette(rows, labels, random_state=seed) for seed in range(40)]
    scores, errors = np.array([(each.score, each.standard_error) for each in found]).T
    assert scores.mean() == pytest.approx(exact.score, abs=errors.mean() / 2)
    assert errors.mean() == pytest.approx(scores.std(), rel=0.35)
    assert found[0].by_cluster[3] == pytest.approx(exact.by_cluster[3], abs=0.01)
    assert metrics.silhouette(in_parts(rows, 9), labels).score == found[0].score


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.silhouette_score(ROWS, np.zeros(900)), "from 2"),
        (lambda: metrics.davies_bouldin_score(ROWS, np.zeros(900)), "two clusters"),
        (lambda: metrics.silhouette_score(ROWS, LABELS[1:]), "labels has shape"),
        (lambda: metrics.rand_score([0, 1], [0, np.nan]), "missing"),
        (lambda: metrics.rand_score([0, 1], [0, 1], sample_weight=[1, -1]), "negative"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_rows_too_close_to_measure_are_refused_and_not_scored_as_equal():
    with pytest.raises(InputError, match="limit of 1e-100"):
        metrics.silhouette_score(np.array([[1], [2], [8], [9]]) * 1e-200, [0, 0, 1, 1])
