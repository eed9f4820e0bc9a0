"""What a stream has learned, and how that is kept in its model file."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from dclust.methods.centroid.online import Online
from dclust.methods.centroid.sketch import Sketch
from dclust.methods.models import NOISE
from dclust.results.array_store import ArrayStore
from dclust.results.model import TableModel
from dclust.results.stored import LABELS
from dclust.storage.location import Location


@dataclass(frozen=True, kw_only=True)
class StreamMemory:
    """`sizes` and `sse` add up each file's labels as they were given; `passes` is the last's."""

    model: TableModel
    online: Online
    id_type: pa.DataType
    rows: int
    dropped: int
    """Those of `rows` that lacked a value, and were left out for it."""
    sizes: tuple[int, ...]
    sse: float
    passes: int

    def to_json(self, arrays: ArrayStore) -> dict[str, Any]:
        """All but the model."""
        online = self.online
        return {
            "id_schema": pa.schema([("id", self.id_type)]).serialize().to_pybytes().hex(),
            "rows": self.rows,
            "dropped": self.dropped,
            "sizes": self.sizes,
            "sse": self.sse,
            "passes": self.passes,
            "batches": online.batches,
            "next_id": online.next_id,
            "counts": arrays.encode("counts", online.counts),
            "sketch": arrays.encode("sketch", online.sketch.points),
            "sketch_weights": arrays.encode("sketch-weights", online.sketch.weights),
            "scatter": online.sketch.scatter,
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any], model: TableModel, folder: Location) -> Self:
        arrays = ArrayStore(folder)
        sketch = Sketch(
            points=arrays.decode(saved["sketch"]),
            weights=arrays.decode(saved["sketch_weights"]),
            scatter=saved["scatter"],
        )
        online = Online(
            centers=model.clusters.centers,
            counts=arrays.decode(saved["counts"]),
            ids=model.cluster_ids,
            next_id=saved["next_id"],
            sketch=sketch,
            batches=saved["batches"],
        )
        id_schema = pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(saved["id_schema"])))
        return cls(
            model=model,
            online=online,
            id_type=id_schema.types[0],
            rows=saved["rows"],
            dropped=saved["dropped"] if "dropped" in saved else _count_dropped(model, folder),
            sizes=tuple(saved["sizes"]),
            sse=saved["sse"],
            passes=saved["passes"],
        )


def _count_dropped(model: TableModel, folder: Location) -> int:
    """From the labels that are still there, since release 0.1.0 did not store the count."""
    if model.preparation.missing != "drop":
        return 0
    dropped = 0
    for name in (folder / LABELS).names():
        if name.endswith(".parquet"):
            with (folder / LABELS / name).open() as stream:
                clusters = pq.ParquetFile(stream).read(["cluster"])["cluster"].to_numpy()
            dropped += int((clusters == NOISE).sum())
    return dropped
