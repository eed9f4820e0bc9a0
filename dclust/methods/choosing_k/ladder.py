"""k-means at one k after another, each fit growing out of the one before."""

import numpy as np

from dclust.engine.local_points import LocalPoints
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods.centroid.lloyd import StopRule
from dclust.methods.centroid.moves import Solution, grown, pruned, settled

STOP = StopRule(30, 1e-3)


class Ladder:
    """k-means on some points at ever larger k. `now` is the latest solution."""

    def __init__(self, points: LocalPoints, random: RandomStream) -> None:
        self.points = points
        self._random = random
        self.now = self._settled(points.rows[:1].astype(np.float64))

    def climb(self, k: int, breaths: int) -> Solution:
        """A solution with k centres, or with one for each distinct row if those are fewer."""
        while self.now.sse and len(self.now.centers) < k:
            have = len(self.now.centers)
            self.now = self._grown(k - have, self._random.of(have), step=0.05)
            if len(self.now.centers) == have:
                break
        if k == 1 or len(self.now.centers) != k or not self.now.sse:
            return self.now
        for breath in range(breaths):
            inhaled = self._grown(2 + k // 8, self._random.of(k, breath), step=0.5)
            exhaled = self._settled(pruned(self.points, inhaled, k))
            if exhaled.sse < self.now.sse and len(exhaled.centers) == k:
                self.now = exhaled
        return self.now

    def _grown(self, extra: int, random: RandomStream, step: float) -> Solution:
        return self._settled(grown(self.points, self.now, extra, random, step))

    def _settled(self, centers: Array) -> Solution:
        return settled(self.points, centers, STOP)
