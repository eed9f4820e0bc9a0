"""A fitted estimator as a model folder, which every later release opens."""

from collections.abc import Sequence

from dclust.errors import InputError
from dclust.kernels.sparse_rows import is_sparse
from dclust.methods.models import CenteredModel
from dclust.metrics.spread import Spread, radii
from dclust.results import folder
from dclust.results.model import TableModel
from dclust.results.stored import LABELS
from dclust.results.summaries import Clusters
from dclust.storage.location import Location, PathLike
from dclust.tables.feature_kinds import NumberFeature
from dclust.tables.features import Feature
from dclust.tables.lists import ListFeature
from dclust.tables.preparation.chain import Preparation
from dclust.tables.spark_vectors import SparseFeature


def save_model(
    out: PathLike,
    method: str,
    clusters: CenteredModel,
    spread: Spread,
    columns: str | Sequence[str],
) -> None:
    """`spread` is that of the rows that were last fitted."""
    if not clusters.k:
        raise InputError("The fit found no cluster, so there is no model to save.")
    sums, mass = spread.sums(), spread.mass()
    if len(sums) != clusters.k:
        raise InputError("Centres were added or removed after the fit. Fit anew from them.")
    model = TableModel(
        method=method,
        preparation=Preparation(_features(clusters, columns), "none", "error", steps=()),
        clusters=clusters,
        cluster_ids=tuple(range(clusters.k)),
        id_column=None,
        weight_column=None,
        radii=radii(sums, mass),
    )
    summary = Clusters.of(model, int(spread.counts.sum()), spread.counts[1:], float(sums.sum()))
    target = Location.of(out)
    if (target / LABELS).names():
        raise InputError(f"{target} has a result with labels, which would be lost. Choose another.")
    with folder.result_in(target) as stage:
        files = folder.write_result(stage.hidden, model, parts=0, page=None)
        stage.publish(summary.to_json() | {"estimator": True}, files, folder.indent_for(model))


def _features(clusters: CenteredModel, columns: str | Sequence[str]) -> tuple[Feature, ...]:
    centers = clusters.centers
    width = centers.shape[1]
    if is_sparse(centers):
        if not isinstance(columns, str):
            raise InputError("For sparse rows, give columns= the name of one column of vectors.")
        return (SparseFeature(columns, length=width, usual=1),)
    if isinstance(columns, str):
        return (ListFeature(columns, length=width),)
    names = [str(name) for name in columns]
    if len(names) != width or len(set(names)) != width:
        raise InputError(f"columns= must have {width:,} different names, or be that of one list.")
    return tuple(NumberFeature(name) for name in names)
