"""k-means that takes its first centres, and by default its k, from canopies."""

import logging
from dataclasses import dataclass

from dclust.engine.points import Points
from dclust.kernels.random_stream import RandomStream
from dclust.methods.canopy.canopies import CanopyMethod
from dclust.methods.canopy.radius import sizeable
from dclust.methods.centroid.kmeans import KMeansMethod, Seeds
from dclust.methods.choosing_k.by_kmeans import choose_k
from dclust.methods.fitted import FitResult
from dclust.methods.seeding.cover import Cover
from dclust.methods.seeding.kmeans_parallel import oversample, recluster


@dataclass(frozen=True)
class CanopySeeder:
    """`order` is the canopies' own random stream."""

    canopy: CanopyMethod
    order: RandomStream

    def seeds(self, points: Points, k: int | None, random: RandomStream) -> Seeds:
        found = self.canopy.fit(points, self.order, k and 3 * k)
        cover = Cover(found.model.centers)
        if k is None:
            cells = cover.weighed(points)
            return Seeds(cover.centers[sizeable(cells)], cells, found.findings)
        short = len(cover.centers) < k
        if short:
            logging.getLogger("dclust").warning(
                "There are %d canopies for %d clusters; k-means|| draws more candidates.",
                len(cover.centers), k,
            )  # fmt: skip
        cells = oversample(points, k, 2 * k, 2 if short else 0, random.of("draw"), cover)
        return Seeds(recluster(cells, k, random.of("recluster")), cells, found.findings)


@dataclass(frozen=True)
class CanopyKMeansMethod:
    """The settings of `KMeans(init=Canopy(...))`, side by side for the command line."""

    n_clusters: int | None = None
    t1: float | None = None
    t2: float | None = None
    max_canopies: int = CanopyMethod.max_canopies
    effort: float | None = None
    max_iter: int = KMeansMethod.max_iter
    tol: float = KMeansMethod.tol

    def __post_init__(self) -> None:
        self._kmeans(RandomStream(0))

    finds_k = True
    choose_k = staticmethod(choose_k)

    def fit(self, points: Points, random: RandomStream) -> FitResult:
        return self._kmeans(random).fit(points, random)

    def _kmeans(self, order: RandomStream) -> KMeansMethod:
        seeder = CanopySeeder(CanopyMethod(self.t1, self.t2, self.max_canopies), order)
        return KMeansMethod(
            self.n_clusters, seeder, self.effort, max_iter=self.max_iter, tol=self.tol
        )
