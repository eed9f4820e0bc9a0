import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dclust.engine.inputs import as_points
from dclust.kernels.random_stream import RandomStream
from dclust.stats.row_sample import RowSample, draw
from tests.samples import column, in_parts


@given(
    st.lists(st.integers(0, 9), min_size=1, max_size=200), st.integers(1, 30), st.integers(1, 12)
)
def test_the_lowest_keys_are_picked_with_ties_by_position(keys, limit, parts):
    points = as_points(in_parts(column(*keys), parts))
    picks = points.reduce(lambda block: RowSample.lowest(block, block.rows[:, 0], limit, below=7))
    expected = sorted((key, position) for position, key in enumerate(keys) if key < 7)[:limit]
    assert list(zip(picks.keys, picks.positions, strict=True)) == expected


def test_a_draw_follows_the_weights():
    kinds = np.arange(90_000) % 3
    picks = draw(as_points(column(*kinds), kinds * 1.0), 3000, RandomStream(0))
    counts = np.bincount(picks.rows[:, 0].astype(int))
    assert counts[0] == 0
    assert 900 < counts[1] < 1100
