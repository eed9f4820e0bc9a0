"""k-means that takes its first centres, and by default its k, from canopies."""

import logging
from dataclasses import dataclass

from dclust.engine.points import Points
from dclust.kernels.random_stream import RandomStream
from dclust.methods.base import ClusterCount, Count, Length, Method, Tolerance
from dclust.methods.canopy.canopy import CanopyMethod, MostCanopies
from dclust.methods.canopy.radius import sizeable
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.kmeans import KMeansMethod, Seeds
from dclust.methods.result import FitResult
from dclust.methods.seeding.cover import Cover
from dclust.methods.seeding.kmeans_parallel import oversample, recluster


@dataclass(frozen=True)
class CanopySeeder:
    """Seeds k-means from canopies. `order` is the canopies' own random stream."""

    canopy: CanopyMethod
    order: RandomStream

    def seeds(self, points: Points, k: int | None, random: RandomStream) -> Seeds:
        found = self.canopy.fit(points, self.order, at_least=None if k is None else 3 * k)
        cover = Cover(found.model.centers)
        if k is None:
            cells = cover.weighed(points)
            return Seeds(cover.centers[sizeable(cells)], cells, found.model.estimates())
        short = len(cover.centers) < k
        if short:
            logging.getLogger("dclust").warning(
                "There are %d canopies for %d clusters; k-means|| draws more candidates.",
                len(cover.centers),
                k,
            )
        rounds = 2 if short else 0
        cells = oversample(
            points, k, per_round=2 * k, rounds=rounds, random=random.of("draw"), start=cover
        )
        return Seeds(recluster(cells, k, random.of("recluster")), cells, found.model.estimates())


@dataclass(frozen=True)
class CanopyKMeansMethod(Method):
    """The settings of `KMeans(init=Canopy(...))`, side by side for the command line."""

    k_setting = "n_clusters"

    n_clusters: ClusterCount = None
    t1: Length = None
    t2: Length = None
    max_canopies: MostCanopies = CanopyMethod.max_canopies
    effort: float | None = None
    max_iter: Count = KMeansMethod.max_iter
    tol: Tolerance = KMeansMethod.tol

    def __post_init__(self) -> None:
        super().__post_init__()
        self._kmeans(RandomStream(0))  # which checks the settings

    @property
    def finds_k(self) -> bool:
        return True

    def fit(self, points: Points, random: RandomStream) -> FitResult[Centroids]:
        return self._kmeans(random).fit(points, random)

    def _kmeans(self, order: RandomStream) -> KMeansMethod:
        seeder = CanopySeeder(CanopyMethod(self.t1, self.t2, self.max_canopies), order)
        return KMeansMethod(
            self.n_clusters, init=seeder, effort=self.effort, max_iter=self.max_iter, tol=self.tol
        )
