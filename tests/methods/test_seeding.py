import numpy as np
import pytest

import dclust
from dclust.engine.inputs import as_points
from dclust.engine.local_points import fetched
from dclust.engine.lockstep import together
from dclust.kernels.random_stream import RandomStream
from dclust.methods.centroid.assign import tally_at
from dclust.methods.centroid.kmeans import KMeansMethod
from dclust.methods.seeding.named import SEEDINGS
from tests.samples import blobs, column, in_parts, same_grouping

ROWS, SOURCE = blobs(2500, spread=0.3)


@pytest.mark.parametrize("init", SEEDINGS)
def test_a_seeding_finds_the_clusters_on_any_split(init):
    whole, parts = (
        dclust.KMeans(4, init=init, n_init=8).fit(rows) for rows in (ROWS, in_parts(ROWS, 5))
    )
    assert same_grouping(whole.labels_, SOURCE)
    np.testing.assert_array_equal(whole.cluster_centers_, parts.cluster_centers_)


def test_the_seeds_are_what_their_names_say():
    seeds = {
        name: seeding(as_points(ROWS), 4, RandomStream(0)) for name, seeding in SEEDINGS.items()
    }
    are_rows = {name for name, found in seeds.items() if np.isin(found, ROWS).all()}
    assert are_rows == {"k-means++", "random", "farthest"}
    assert ((seeds["uniform"] > ROWS.min(axis=0)) & (seeds["uniform"] < ROWS.max(axis=0))).all()
    np.testing.assert_array_equal(
        seeds["farthest"][1], ROWS[((ROWS - seeds["farthest"][0]) ** 2).sum(axis=1).argmax()]
    )


@pytest.mark.parametrize("init", SEEDINGS)
def test_a_rare_row_still_gets_the_last_centre(init):
    model = dclust.KMeans(3, init=init).fit(column(*[0, 5] * 3000, 9))
    assert sorted(model.cluster_centers_.flat) == [0, 5, 9]


def test_restarts_share_passes_and_end_as_they_would_alone():
    rows = blobs(3000, 3, 20, spread=3)[0]
    method, shared = KMeansMethod(12, "random", n_init=8), as_points(in_parts(rows, 3))
    found, alone = method.fit(shared, RandomStream(0)), fetched(as_points(rows))
    np.testing.assert_array_equal(
        found.model.centers, method.fit(alone, RandomStream(0)).model.centers
    )
    assert shared.passes < alone.passes / 3
    assert (
        found.history[-1].sse
        < KMeansMethod(12, "random").fit(alone, RandomStream(0)).history[-1].sse
    )


def test_an_error_in_one_of_the_shared_fits_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        together(
            as_points(ROWS),
            [lambda p: tally_at(p, ROWS[:2]), lambda p: tally_at(p, ROWS[:1]).sse // 0],
        )


def test_an_empty_cluster_is_restarted_or_dropped():
    rows, start = column(0, 1, 10, 11), column(0, 10, 500)
    assert len(dclust.KMeans(init=start).fit(rows).cluster_centers_) == 3
    assert dclust.KMeans(init=start, empty="drop").fit(rows).cluster_centers_.tolist() == [
        [0.5],
        [10.5],
    ]
