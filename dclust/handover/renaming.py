"""`dclust rename`: give segments names of the user's own."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import chain
from typing import Any

from dclust.batch.result import Result
from dclust.engine import tasks
from dclust.errors import InputError
from dclust.limits import LONGEST_NAME
from dclust.nightly.store import writing_to
from dclust.options.commands import RenameOptions
from dclust.options.keywords import takes
from dclust.report.page import has_marked_names, renamed
from dclust.results import folder
from dclust.results.label_files import LabelFiles
from dclust.results.model_file import load
from dclust.results.opening import StoredResult, is_store
from dclust.results.stored import REPORT_FILE
from dclust.storage.location import Location
from dclust.tables.labels import write_labels


@takes(RenameOptions)
def rename(options: RenameOptions) -> dict[int, str]:
    """Do what `dclust rename` does. `names` is a dict by id. Returns the names of all segments."""
    return run_rename(options)


def run_rename(options: RenameOptions) -> dict[int, str]:
    names = _parsed(options.names)
    target = Location.of(options.result)
    if is_store(target):
        _rename_in_store(target, names)
    else:
        _rename_in_folder(target, names)
    if isinstance(options.result, Result):
        options.result.refresh()
    now = load(target).names_by_id
    for name, uses in Counter(now.values()).items():
        if uses > 1 and name in names.values():
            logging.getLogger("dclust").warning("%d segments are now called %r.", uses, name)
    return now


def _rename_in_store(home: Location, names: Mapping[int, str]) -> None:
    with writing_to(home) as store:
        _require_known(names, map(int, store.history[store.head.current or ""].sizes))
        latest = StoredResult(store.run_folder(list(store.runs)[-1]))
        for cluster in names:
            if str(cluster) in latest.summary["job"]["names"]:
                raise InputError(
                    f"The job names segment {cluster} under [names], which comes first. Change the "
                    "name there; or take it out, run the job, and rename the segment then."
                )
        store.rename({str(cluster): name for cluster, name in names.items()})
    logging.getLogger("dclust").info(
        "Exports have the new names at once, and labels and reports from the next run on."
    )


def _rename_in_folder(home: Location, names: Mapping[int, str]) -> None:
    """The whole result is swapped, so its labels, model and report never disagree."""
    _require_own_folder(StoredResult.of(home).summary, home)
    with folder.result_in(home) as stage:
        stored = StoredResult(home)
        model = load(home)
        _require_known(names, model.cluster_ids)
        model = model.renamed(names)
        parts = len(stored.label_files)
        if parts:
            labels = LabelFiles.of(stored.label_files, model.names_by_id)
            pairs = list(zip(labels.files, folder.label_files(stage.hidden, parts), strict=True))
            tasks.map_in_shares("rename", partial(_rewrite, labels), pairs)
        page = None
        if REPORT_FILE in stored.summary["files"]:
            page = _renamed_report(home / REPORT_FILE, names)
        files = folder.write_result(stage.hidden, model, parts, page)
        summary = stored.summary | {"names": list(model.names)}
        stage.publish(summary, files, folder.indent_for(model))


def _rewrite(labels: LabelFiles, files: tuple[Location, Location]) -> None:
    old, new = files
    write_labels(new, chain(labels.parts_of(old), [labels.schema.empty_table()]))


def _renamed_report(file: Location, names: Mapping[int, str]) -> str | None:
    if not file.exists():
        return None
    page = file.read_bytes().decode()
    if not has_marked_names(page):
        logging.getLogger("dclust").warning(
            "%s is of an earlier release, and keeps its names. dclust predict writes a new one.",
            file,
        )
    return renamed(page, names)


def _require_own_folder(summary: Mapping[str, Any], home: Location) -> None:
    if "run" in summary:
        raise InputError(f"{home} is a run of a store, and stays as it is. Give the store itself.")
    if "files" not in summary:
        raise InputError(f"{home} is the state of a stream, whose clusters have no names.")


def _require_known(names: Iterable[int], cluster_ids: Iterable[int]) -> None:
    known = sorted(cluster_ids)
    if unknown := [cluster for cluster in names if cluster not in known]:
        ids = ", ".join(map(str, known)) if len(known) <= 20 else f"{known[0]} to {known[-1]}"
        raise InputError(f"There is no segment {unknown[0]}. The ids are {ids}.")


def _parsed(given: Any) -> dict[int, str]:
    """From a mapping, or from texts such as "3=Champions"."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        texts = [given] if isinstance(given, str) else list(given or ())
        pairs = [str(text).partition("=")[::2] for text in texts]
    if not pairs:
        raise InputError("Give at least one id and its name, such as 3=Champions.")
    names: dict[int, str] = {}
    for key, name in pairs:
        cluster = str(key).strip()
        if not (cluster.isascii() and cluster.isdigit() and len(cluster) < 10):
            raise InputError(f"{key!r} is no segment's id. Write, say, 3=Champions.")
        if int(cluster) in names:
            raise InputError(f"Segment {cluster} is given two names.")
        names[int(cluster)] = _checked(cluster, name)
    return names


def _checked(cluster: str, name: Any) -> str:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"Segment {cluster} needs a name, as in {cluster}=Champions.")
    if len(name) > LONGEST_NAME:
        raise InputError(f"The name of segment {cluster} has over {LONGEST_NAME} characters.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise InputError(f"The name of segment {cluster} must be one line of text; got {name!r}.")
    return name.strip()
