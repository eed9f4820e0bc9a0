"""What a row chose among some centres."""

from typing import NamedTuple

from dclust.kernels.buffers import Array


class Chosen(NamedTuple):
    """Each row's centre, and its squared distances to that and to the next best."""

    labels: Array
    squared: Array
    runner_up: Array
