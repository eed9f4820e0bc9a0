"""A stream's state folder. Replacing `model.json` is its one commit.

That file holds the model, what the learner remembers and the head of the ledger. A
file's labels wait in a hidden folder until their commit, and are moved out after it.
"""

from dataclasses import asdict, dataclass
from typing import Any

from dclust.errors import InputError
from dclust.methods.online import Online
from dclust.methods.sketch import Sketch
from dclust.results import model_file
from dclust.results.folder import LABELS, SUMMARY_FILE
from dclust.results.model import Model
from dclust.results.model_file import MODEL_FILE, ArrayStore
from dclust.segments import ledger
from dclust.segments.ledger import Ledger
from dclust.storage.location import Location

FORMAT_VERSION = 1
PENDING = ".pending"


@dataclass(frozen=True)
class StreamState:
    """`sizes` and `sse` add up what each file's rows were given when it was labelled."""

    settings: dict[str, Any]
    model: Model
    online: Online
    ledger: Ledger
    rows: int
    sizes: tuple[int, ...]
    sse: float


def open_state(folder: Location) -> StreamState | None:
    """The last commit, with the folder put back to what that commit should have left."""
    if not (folder / MODEL_FILE).exists():
        for name in (SUMMARY_FILE, LABELS):
            if (folder / name).exists():
                raise InputError(f"{folder / name} is in the way. Choose another --state.")
        _tidy(folder, None)
        return None
    with model_file.reading(folder) as document:
        if "stream" not in document:
            raise InputError(f"{folder} holds the result of a fit. Choose another --state.")
        model, saved = model_file.from_document(document, folder), document["stream"]
        model_file.require_format(saved, FORMAT_VERSION, folder)
        decode = ArrayStore(folder).decode
        sketch = Sketch(decode(saved["sketch"]), decode(saved["sketch_weights"]), saved["scatter"])
        online = Online(
            model.fitted.centers, decode(saved["counts"]), model.cluster_ids, saved["next_id"],
            sketch, saved["batches"],
        )  # fmt: skip
        state = StreamState(
            saved["settings"], model, online, Ledger.of(saved["ledger"]), saved["rows"],
            tuple(saved["sizes"]), saved["sse"],
        )  # fmt: skip
    _tidy(folder, state)
    return state


def commit(folder: Location, state: StreamState) -> None:
    online = state.online
    arrays = ArrayStore(folder, f"model-{online.batches}")
    document = model_file.to_document(state.model, arrays)
    document["stream"] = {
        "format_version": FORMAT_VERSION,
        "settings": state.settings,
        "rows": state.rows,
        "sizes": state.sizes,
        "sse": state.sse,
        "batches": online.batches,
        "next_id": online.next_id,
        "counts": arrays.encode("counts", online.counts),
        "sketch": arrays.encode("sketch", online.sketch.points),
        "sketch_weights": arrays.encode("sketch-weights", online.sketch.weights),
        "scatter": online.sketch.scatter,
        "ledger": asdict(state.ledger),
    }
    (folder / MODEL_FILE).write_json(document)
    _publish_labels(folder, state)
    _drop_old_arrays(folder, online.batches)


def _publish_labels(folder: Location, state: StreamState) -> None:
    for name in state.ledger.recent[-1].labels:
        if (waiting := folder / PENDING / name).exists():
            (folder / LABELS).make_folder()
            waiting.move(folder / LABELS / name)


def _drop_old_arrays(folder: Location, batches: int) -> None:
    """Those of the commit before stay, for a reader that is loading it right now."""
    for name in folder.names():
        stem, _, rest = name.partition("-")
        number = rest.partition("-")[0]
        ours = stem == "model" and number.isdigit() and name.endswith(".parquet")
        if ours and int(number) not in (batches - 1, batches):
            (folder / name).remove()


def _tidy(folder: Location, state: StreamState | None) -> None:
    if state:
        _publish_labels(folder, state)
        _drop_old_arrays(folder, state.online.batches)
    (folder / PENDING).remove_tree()
    for place in (folder, folder / ledger.FOLDER):
        place.remove_drafts()
