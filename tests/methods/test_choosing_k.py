import numpy as np
import pytest

from dclust import evaluate, fit
from dclust.engine.inputs import as_points
from dclust.engine.local_points import LocalPoints
from dclust.kernels.random_stream import RandomStream
from dclust.methods.choosing_k.by_kmeans import choose_k
from dclust.methods.choosing_k.ranges import parse_k
from dclust.methods.choosing_k.stability import Resamples
from tests.command import dclust, summary_of
from tests.samples import blobs, frame, in_parts, labels_in, write

RNG = np.random.default_rng(0)


def choose(rows, wanted="auto"):
    return choose_k(as_points(rows), parse_k(wanted), RandomStream(0))


def test_auto_finds_the_k_of_ten_standard_sets(public):
    names = ["s1", "s2", "s3", "s4", "a1", "a3", "unbalance", "d31", "hepta", "engytime"]
    sets = [(choose(rows).k, len(set(truth))) for rows, truth in map(public, names)]
    assert all(found == true for found, true in sets), sets


def test_the_range_widens_past_an_early_peak():
    grid = np.array([(x, y) for x in range(6) for y in range(6)]) * 10.0
    found = choose(grid.repeat(40, axis=0) + RNG.normal(size=(1440, 2)))
    assert (found.k, found.clustered) == (36, True)


@pytest.mark.parametrize("draw", [RNG.random, RNG.standard_normal])
@pytest.mark.parametrize("shape", [(200, 2), (2000, 2), (2000, 12)])
def test_noise_is_said_to_have_no_clusters(draw, shape):
    rows = draw(shape)
    found = choose(rows, "2..12")
    assert not found.clustered
    assert "no separate clusters" in found.reason
    assert choose(rows, "1..12").k == 1


def test_counts_ratings_and_skewed_weights_make_no_clusters():
    assert not choose(RNG.poisson(4, (3000, 2)) * 1.0).clustered
    assert not choose(RNG.integers(1, 6, (3000, 3)) * 1.0).clustered
    weighted = as_points(RNG.normal(size=(3000, 2)), np.ceil(RNG.lognormal(0, 2, 3000)))
    assert not choose_k(weighted, parse_k("auto"), RandomStream(0)).clustered


def test_three_outliers_are_not_the_answer():
    rows = np.vstack([blobs(2000, 2, spread=0.5)[0], RNG.normal(2000, 1, (3, 2))])
    found = choose(rows)
    assert found.trials[0]["silhouette"] > 0.95
    assert found.k == 5


def test_the_choice_is_the_same_on_any_split_of_a_sampled_table():
    rows = blobs(30_000, 3, 5)[0]
    assert choose(rows, "3..7") == choose(in_parts(rows, 7), "3..7")


@pytest.mark.parametrize("values", [[1], [1, 2], [1, 1, 1], [1, 1, 5, 5, 9] * 20])
def test_auto_copes_with_few_distinct_rows(here, values):
    data = write("t.parquet", {"x": values})
    assert summary_of("fit", data, "--columns", "x", "--out", "o")["k"] == len(set(values))


def test_a_chosen_k_gives_the_model_that_asking_for_it_gives(here):
    data = write("t.parquet", frame(blobs(spread=0.3)[0]))
    chosen = summary_of("fit", data, "-k", "2..7", "--out", "a")
    assert [trial["k"] for trial in chosen["k_choice"]["trials"]] == [2, 3, 4, 5, 6, 7]
    assert summary_of("fit", data, "-k", chosen["k"], "--out", "b")["centers"] == chosen["centers"]
    assert labels_in("a").equals(labels_in("b"))
    assert "Chose k = 4. It has the best silhouette" in dclust("fit", data, "--out", "c").stdout


@pytest.mark.parametrize("given", ["5..2", "0..4", "2..9999", "many", "2.5"])
def test_a_bad_k_is_refused(here, given):
    result = dclust("fit", write("t.parquet", {"x": [1, 2]}), "-k", given, "--out", "o")
    assert (result.exit_code, given in result.stderr) == (2, True)


def customers(rows=3000, seed=0):
    """One cloud: amounts that rise with a customer's size, and three flags."""
    rng = np.random.default_rng(seed)
    amounts = rng.normal(size=(rows, 1)) + rng.normal(size=(rows, 7))
    return np.hstack([amounts / 2**0.5, rng.random((rows, 3)) < [0.5, 0.3, 0.02]])


def test_one_cloud_gets_a_stable_handful_of_segments_though_two_score_best():
    found = choose(customers())
    trials = {trial["k"]: trial for trial in found.trials}
    assert (found.best["silhouette"], found.clustered, max(trials)) == (2, False, 20)
    stabilities = {k: trial["stability"] for k, trial in trials.items() if trial["stability"]}
    assert list(stabilities) == [3, 4, 5, 6, 7, 8]
    assert stabilities[found.k] >= max(stabilities.values()) - 0.02
    assert trials[found.k]["smallest_share"] >= 0.05


def test_a_range_of_large_ks_is_kept_to_on_one_cloud():
    assert 10 <= choose(customers(1000), "10..14").k <= 14


def test_two_groups_that_lie_apart_are_two():
    rows = RNG.normal(size=(2000, 10))
    rows[:700] += 2
    found = choose(rows)
    assert (found.k, found.clustered) == (2, True)


def test_sixteen_overlapping_clusters_in_twenty_columns_are_found_without_going_far():
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(16, 20)).repeat(300, axis=0) + rng.normal(size=(4800, 20))
    found = choose(rows)
    assert (found.k, found.clustered) == (16, True)
    assert found.trials[-1]["k"] <= 40


def test_a_dozen_distinct_rows_that_repeat_are_tried_beyond_two():
    assert choose(np.eye(12).repeat(50, axis=0)).trials[-1]["k"] == 12


def test_real_clusters_are_stable_and_the_halves_of_a_ball_are_not():
    ball = RNG.normal(size=(1000, 8))
    sample = LocalPoints(np.vstack([ball, ball[:500] + 30]))
    centers = np.array([[30.0] * 8, [1] + [0] * 7, [-1] + [0] * 7])
    far, *halves = Resamples(sample, RandomStream(0)).stability(centers)
    assert far == 1
    assert max(halves) < 0.7


def test_the_table_scores_the_models_that_one_gets(here):
    data = write("t.parquet", frame(customers()))
    for trial in fit(data, "chosen", report=False)["k_choice"]["trials"][:7]:
        sse = fit(data, "o", trial["k"], report=False)["sse"]
        assert trial["sse"] == pytest.approx(sse, rel=1e-9)
        assert trial["silhouette"] == pytest.approx(evaluate("o", data)["silhouette"], abs=0.02)


def one_hot(*counts, rows=3000):
    rng = np.random.default_rng(2)
    return np.hstack([np.eye(count)[rng.integers(count, size=rows)] for count in counts])


def test_the_cells_of_unrelated_categories_are_no_clusters():
    found = choose(np.hstack([RNG.normal(size=(3000, 1)), one_hot(2, 3, 4)]))
    assert (3 <= found.k <= 8, found.clustered, found.trials[-1]["k"]) == (True, False, 20)
    assert choose(one_hot(3, 4)).k <= 8


@pytest.mark.parametrize(
    "places", [np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]), RNG.normal(size=(25, 8))]
)
def test_clear_clusters_of_numbers_are_found_beside_unrelated_categories(places):
    rng = np.random.default_rng(0)
    numbers = places[rng.integers(len(places), size=3000)] + rng.normal(
        0, 0.15, (3000, places.shape[1])
    )
    found = choose(np.hstack([numbers, one_hot(2, 3)]))
    assert (found.k, found.clustered) == (len(places), True)


def test_a_dozen_classes_that_only_categories_show_are_found():
    rng = np.random.default_rng(0)
    answers = rng.integers(5, size=(12, 10))[rng.integers(12, size=3000)]
    answers = np.where(
        rng.random(answers.shape) < 0.1, rng.integers(5, size=answers.shape), answers
    )
    assert choose(np.eye(5)[answers].reshape(3000, -1)).k == 12


@pytest.mark.parametrize(("k", "columns"), [(2, 16), (30, 60)])
def test_clear_groups_in_flags_alone_are_found(k, columns):
    rng = np.random.default_rng(0)
    flags = (rng.random((k, columns)) < 0.5)[rng.integers(k, size=3000)]
    assert choose(1.0 * (flags ^ (rng.random(flags.shape) < 0.03))).k == k
