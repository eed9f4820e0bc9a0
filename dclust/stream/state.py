"""A stream's state folder. Replacing `model.json` is its one commit.

That file holds the model, what the learner remembers and the head of the ledger. A
file's labels wait in a hidden folder until their commit, and are moved out after it.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from dclust.errors import InputError
from dclust.options.table import AUTO, DEFAULTS_OF_FORMAT_1, ColumnChoice, Recipe
from dclust.results import model_file
from dclust.results.array_store import ArrayStore
from dclust.results.records import plain
from dclust.results.stored import LABELS, MODEL_FILE, SUMMARY_FILE, require_format
from dclust.results.summaries import Clusters, RowAccount
from dclust.spelling import option
from dclust.storage.location import Location
from dclust.stream import ledger
from dclust.stream.ledger import Ledger, LedgerEntry
from dclust.stream.memory import StreamMemory
from dclust.stream.summary import NoClusters, StreamSummary, Unconsumed
from dclust.tables.row_counts import RowCounts

FORMAT_VERSION = 1
_ARRAY_FILE = re.compile(r"model-(\d+)-[\w-]+\.parquet")


class StreamState:
    """Opens at the last commit, and puts the folder back to what that commit should have left.

    Until there is a model nothing is stored, so a call with a wrong option leaves no trace.
    """

    def __init__(self, folder: Location, settings: dict[str, Any]) -> None:
        self._folder = folder
        self._settings = settings
        self.pending = folder / ".pending"
        self.memory: StreamMemory | None = None
        self.known: dict[str, LedgerEntry] = {}
        """What became of each file, by its present name."""
        self._ledger = Ledger()
        self._consumed = 0
        self._summarised: object = None
        if (folder / MODEL_FILE).exists():
            self._load()
            self._follow_commit()
        for name in (SUMMARY_FILE, LABELS):
            if not self.memory and (folder / name).exists():
                raise InputError(
                    f"{folder / name} is in the way. Choose another {option('state')}."
                )
        self.pending.remove_tree()
        for location in (folder, folder / ledger.FOLDER):
            location.remove_drafts()

    def commit(self, entries: Sequence[LedgerEntry], memory: StreamMemory | None) -> None:
        self._ledger = self._ledger.extended(entries)
        self.memory = memory
        for entry in entries:
            self._note(entry)
        if memory:
            self._ledger = self._ledger.sealed(self._folder)
            (self._folder / MODEL_FILE).write_json(self._document(memory), indent=None)
            self._follow_commit()

    def summarise(self, unconsumed: Unconsumed, seconds: float) -> StreamSummary:
        """End a look, and write the summary if it has anything new."""
        self.pending.remove_tree()
        summary = StreamSummary(
            clusters=NoClusters(),
            account=RowAccount.of(RowCounts(0), labelled=0, dropped=0),
            iterations=0,
            passes=0,
            settings=self._settings,
            consumed=self._consumed,
            unconsumed=unconsumed,
            seconds=round(seconds, 3),
        )
        memory = self.memory
        if not memory:
            return summary
        labelled = memory.rows - memory.dropped
        summary = replace(
            summary,
            clusters=Clusters.of(memory.model, memory.rows, memory.sizes, memory.sse),
            account=RowAccount.of(
                RowCounts(memory.rows), labelled=labelled, dropped=memory.dropped
            ),
            iterations=memory.online.batches,
            passes=memory.passes,
        )
        if (self._ledger, unconsumed) != self._summarised:
            (self._folder / SUMMARY_FILE).write_json(summary.to_json())
            self._summarised = self._ledger, unconsumed
        return summary

    def _note(self, entry: LedgerEntry) -> None:
        source = self.known.get(entry.moved_from or "")
        if source and source.digest == entry.digest:  # else another file has moved in since
            del self.known[source.name]
        self.known[entry.name] = entry
        if not entry.problem and not entry.moved_from:
            self._consumed += 1

    def _follow_commit(self) -> None:
        assert self.memory is not None
        for name in self._ledger.recent[-1].labels:
            if (self.pending / name).exists():
                (self._folder / LABELS).make_folder()
                (self.pending / name).move(self._folder / LABELS / name)
        # The arrays of the commit before stay, for a reader that is loading it right now.
        batches = self.memory.online.batches
        for match in filter(None, map(_ARRAY_FILE.fullmatch, self._folder.names())):
            if int(match[1]) not in (batches - 1, batches):
                (self._folder / match[0]).remove()

    def _document(self, memory: StreamMemory) -> dict[str, Any]:
        arrays = ArrayStore(self._folder, f"model-{memory.online.batches}")
        document = model_file.to_document(memory.model, arrays)
        document["stream"] = {
            "format_version": FORMAT_VERSION,
            "settings": self._settings,
            **memory.to_json(arrays),
            "ledger": asdict(self._ledger),
        }
        return document

    def _load(self) -> None:
        folder = self._folder
        with model_file.reading(folder) as document:
            if "stream" not in document:
                raise InputError(
                    f"{folder} holds the result of a fit. Choose another {option('state')}."
                )
            model = model_file.from_document(document, folder)
            saved = document["stream"]
            require_format(saved, FORMAT_VERSION, folder)
            self._require_same(saved["settings"])
            self._settings = saved["settings"]
            self.memory = StreamMemory.from_json(saved, model, folder)
            self._ledger = Ledger.of(saved["ledger"])
            for entry in self._ledger.entries(folder):
                self._note(entry)

    def _require_same(self, stored: Mapping[str, Any]) -> None:
        """An option that did not yet exist when the stream started had its default."""
        given = dict(self._settings)
        if "text" not in stored:  # 0.1.0 started it, and the defaults of that release go on
            given["text"] = ColumnChoice().text
            if given["scale"] == AUTO:
                given["scale"] = DEFAULTS_OF_FORMAT_1["scale"]
        started_with = plain(ColumnChoice()) | plain(Recipe()) | dict(stored)
        for name, value in started_with.items():
            if given[name] != value:
                raise InputError(
                    f"The stream in {self._folder} was started with {value!r} for {option(name)}, "
                    f"not {self._settings[name]!r}. Repeat its options, "
                    f"or choose another {option('state')}."
                )
