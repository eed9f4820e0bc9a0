"""A stream's state folder. Replacing `model.json` is its one commit.

That file holds the model, what the learner remembers and the head of the ledger. A
file's labels wait in a hidden folder until their commit, and are moved out after it.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from dclust.errors import InputError
from dclust.methods.centroid.online import Online
from dclust.methods.centroid.sketch import Sketch
from dclust.methods.models import NOISE
from dclust.results import model_file
from dclust.results.array_store import ArrayStore
from dclust.results.folder import LABELS, SUMMARY_FILE, describe
from dclust.results.model import TableModel
from dclust.results.model_file import MODEL_FILE
from dclust.spelling import option
from dclust.storage.location import Location
from dclust.stream import ledger
from dclust.stream.ledger import Ledger, LedgerEntry
from dclust.tables.row_counts import RowCounts
from dclust.version import __version__

FORMAT_VERSION = 1
_ARRAY_FILE = re.compile(r"model-(\d+)-[\w-]+\.parquet")


@dataclass(frozen=True)
class StreamMemory:
    """`sizes` and `sse` add up each file's labels as they were given; `passes` is the last's."""

    model: TableModel
    online: Online
    id_type: pa.DataType
    rows: int
    sizes: tuple[int, ...]
    sse: float
    passes: int
    dropped: int
    """Those of `rows` that lacked a value, and were left out for it."""


class StreamState:
    """Opens at the last commit, and puts the folder back to what that commit should have left.

    Until there is a model nothing is stored, so a call with a wrong option leaves no trace.
    """

    def __init__(self, folder: Location, settings: dict[str, Any]) -> None:
        self._folder, self._settings, self.pending = folder, settings, folder / ".pending"
        self.learned: StreamMemory | None = None
        self.known: dict[str, LedgerEntry] = {}
        """What became of each file, by its present name."""
        self._ledger, self._consumed = Ledger(), 0
        self._summarised: object = None
        if (folder / MODEL_FILE).exists():
            self._load()
            self._follow_commit()
        for name in () if self.learned else (SUMMARY_FILE, LABELS):
            if (folder / name).exists():
                raise InputError(
                    f"{folder / name} is in the way. Choose another {option('state')}."
                )
        self.pending.remove_tree()
        for location in (folder, folder / ledger.FOLDER):
            location.remove_drafts()

    def commit(self, entries: Sequence[LedgerEntry], learned: StreamMemory | None) -> None:
        self._ledger, self.learned = self._ledger.extended(entries), learned
        for entry in entries:
            self._note(entry)
        if learned:
            self._ledger = self._ledger.sealed(self._folder)
            (self._folder / MODEL_FILE).write_json(self._document(learned))
            self._follow_commit()

    def summarise(self, news: Mapping[str, Any], seconds: float) -> dict[str, Any]:
        """End a look, and write the summary if it has anything new."""
        self.pending.remove_tree()
        summary: dict[str, Any] = {"rows": 0, "k": 0, "sse": 0, "iterations": 0, "passes": 0}
        summary |= {name: [] for name in ("cluster_ids", "features", "sizes", "centers")}
        if learned := self.learned:
            summary |= describe(learned.model, learned.sizes, learned.sse)
            summary |= {"id": learned.model.id_column, "weight": learned.model.weight_column}
            summary |= {"rows": learned.rows, "passes": learned.passes}
            summary["iterations"] = learned.online.batches
        dropped = learned.dropped if learned else 0
        summary |= RowCounts(summary["rows"]).described(summary["rows"] - dropped, dropped)
        summary |= {"settings": self._settings, "consumed": self._consumed, **news}
        summary |= {"seconds": round(seconds, 3), "dclust_version": __version__}
        if learned and (self._ledger, news) != self._summarised:
            (self._folder / SUMMARY_FILE).write_json(summary)
            self._summarised = self._ledger, news
        return summary

    def _note(self, entry: LedgerEntry) -> None:
        source = self.known.get(entry.moved_from or "")
        if source and source.digest == entry.digest:  # else another file has moved in since
            del self.known[source.name]
        self.known[entry.name] = entry
        self._consumed += not (entry.problem or entry.moved_from)

    def _follow_commit(self) -> None:
        assert self.learned is not None
        for name in self._ledger.recent[-1].labels:
            if (self.pending / name).exists():
                (self._folder / LABELS).make_folder()
                (self.pending / name).move(self._folder / LABELS / name)
        # The arrays of the commit before stay, for a reader that is loading it right now.
        batches = self.learned.online.batches
        for match in filter(None, map(_ARRAY_FILE.fullmatch, self._folder.names())):
            if int(match[1]) not in (batches - 1, batches):
                (self._folder / match[0]).remove()

    def _document(self, learned: StreamMemory) -> dict[str, Any]:
        online = learned.online
        arrays = ArrayStore(self._folder, f"model-{online.batches}")
        document = model_file.to_document(learned.model, arrays)
        document["stream"] = {
            "format_version": FORMAT_VERSION,
            "settings": self._settings,
            "id_schema": pa.schema([("id", learned.id_type)]).serialize().to_pybytes().hex(),
            "rows": learned.rows,
            "dropped": learned.dropped,
            "sizes": learned.sizes,
            "sse": learned.sse,
            "passes": learned.passes,
            "batches": online.batches,
            "next_id": online.next_id,
            "counts": arrays.encode("counts", online.counts),
            "sketch": arrays.encode("sketch", online.sketch.points),
            "sketch_weights": arrays.encode("sketch-weights", online.sketch.weights),
            "scatter": online.sketch.scatter,
            "ledger": asdict(self._ledger),
        }
        return document

    def _load(self) -> None:
        folder, decode = self._folder, ArrayStore(self._folder).decode
        with model_file.reading(folder) as document:
            if "stream" not in document:
                raise InputError(
                    f"{folder} holds the result of a fit. Choose another {option('state')}."
                )
            model, saved = model_file.from_document(document, folder), document["stream"]
            model_file.require_format(saved, FORMAT_VERSION, folder)
            for name, stored in saved["settings"].items():
                if self._settings[name] != stored:
                    raise InputError(
                        f"The stream in {folder} was started with another "
                        f"{option(name)}: {stored!r}, not {self._settings[name]!r}. "
                        f"Repeat its options, or choose another {option('state')}."
                    )
            sketch = Sketch(
                decode(saved["sketch"]), decode(saved["sketch_weights"]), saved["scatter"]
            )
            online = Online(
                model.clusters.centers, decode(saved["counts"]), model.cluster_ids,
                saved["next_id"], sketch, saved["batches"],
            )  # fmt: skip
            id_type = pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(saved["id_schema"]))).types[0]
            totals = saved["rows"], tuple(saved["sizes"]), saved["sse"], saved["passes"]
            dropped = saved["dropped"] if "dropped" in saved else self._count_dropped(model)
            self.learned = StreamMemory(model, online, id_type, *totals, dropped)
            self._ledger = Ledger.of(saved["ledger"])
            for entry in self._ledger.entries(folder):
                self._note(entry)

    def _count_dropped(self, model: TableModel) -> int:
        """From the labels that are still there, since release 0.1.0 did not store the count."""
        if model.preparation.missing != "drop":
            return 0
        dropped, labels = 0, self._folder / LABELS
        for name in labels.names():
            if name.endswith(".parquet"):
                with (labels / name).open() as stream:
                    clusters = pq.ParquetFile(stream).read(["cluster"])["cluster"].to_numpy()
                dropped += int((clusters == NOISE).sum())
        return dropped
