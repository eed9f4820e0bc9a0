"""`dclust run`: make tonight's candidate, put it through the gates, and publish it."""

import io
import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta
from importlib.metadata import version
from typing import Any
from zoneinfo import ZoneInfo

import pandas as pd

from dclust.engine import checkpoints
from dclust.engine.cluster import require_shared
from dclust.errors import GateError, InputChangedError, InputError, StorageError
from dclust.nightly import gates, policy
from dclust.nightly.baselines import Baselines
from dclust.nightly.candidate import Candidate, Guide, Segmenter
from dclust.nightly.customers import Customers
from dclust.nightly.drift import drift_of
from dclust.nightly.job import Job, job_spelling, read_job
from dclust.nightly.report import nightly_sections, notices
from dclust.nightly.store import Run, Store, writing_to
from dclust.options.commands import RunOptions
from dclust.options.keywords import takes
from dclust.report.sections import report_page
from dclust.results import folder
from dclust.results.model_file import load, save
from dclust.spelling import option, spelled
from dclust.storage.checkpoint import remove_checkpoint, signature_of
from dclust.tables.sources.base import Snapshot
from dclust.tables.sources.formats import snapshot_of
from dclust.version import __version__

_LIBRARIES = ("dask", "numba", "numpy", "pandas", "pyarrow")


@takes(RunOptions)
def run(options: RunOptions) -> dict[str, Any]:
    """Do what `dclust run` does, on the active Dask scheduler. Returns the run's summary.

    Its `status` is "published", "backfill" or "unchanged". A refusal raises `GateError`.
    """
    with job_spelling():
        return _run(options)


def _run(options: RunOptions) -> dict[str, Any]:
    settings, inputs, home = read_job(options.job)
    day = _day(options.as_of, settings)
    files = snapshot_of(inputs).outside(home)
    if not files.versions:
        raise InputError("The input lies inside the store. Give them folders of their own.")
    with writing_to(home) as store:
        _require_published(settings.names, store)
        night = _NightlyRun(settings, files, store, day, options.refit, options.force)
        if night.repeats("signature", night.signature):
            remove_checkpoint(home)  # of a run that was killed just after it had published
            return night.unchanged()
        try:
            with checkpoints.kept_in(home, night.fit_signature()):
                return night.run()
        except (FileNotFoundError, InputChangedError, InputError):
            store.require_unchanged()  # the run that won has swept this one's files away
            raise
        finally:
            # The entry may be there although its write seemed to fail, so the log decides.
            with suppress(StorageError):  # the next run clears up
                if night.name not in Store(home).history:
                    store.run_folder(night.name).remove_tree()
                    (home / "runs").remove_if_empty()


def _require_published(names: Iterable[str], store: Store) -> None:
    """Which customers get an id is not known beforehand, so its name could land on any of them."""
    published = {cluster for run in store.history.values() for cluster in run.sizes}
    if unseen := [cluster for cluster in names if cluster not in published]:
        raise InputError(
            f"The job has names.{unseen[0]}, but {store.folder} has published no segment "
            f"{unseen[0]}. Run without that name, look at the report, and then name the segments."
        )


def _day(as_of: date | str | None, job: Job) -> date:
    today = datetime.now(ZoneInfo(job.rfm.timezone if job.rfm else "UTC")).date()
    if as_of is None:
        return today - timedelta(1)
    try:
        day = date.fromisoformat(as_of) if isinstance(as_of, str) else date(*as_of.timetuple()[:3])
    except ValueError:
        raise InputError(
            f"{option('as_of')} must be a day such as 2026-03-31; got {as_of!r}."
        ) from None
    if day > today + timedelta(1):  # every real night after it would be a mere backfill
        raise InputError(f"{option('as_of', str(day))} is in the future.")
    return day


class _NightlyRun:
    def __init__(
        self, job: Job, files: Snapshot, store: Store, as_of: date, refit: bool, force: bool
    ) -> None:
        self._job, self._files, self._store, self._as_of = job, files, store, as_of
        self._refit, self._force, self._started = refit, force, time.perf_counter()
        self.name = store.new_name(as_of)
        self._settings = signature_of(
            job.model_dump(exclude={"input": {"path"}, "gates": True, "output": True})
        )
        self.signature = signature_of(as_of, self._settings, files.versions)
        self._base = Baselines.of(store, as_of)

    def fit_signature(self) -> str:
        """All that tonight's fit depends on. A frozen night takes its scaling from the guide."""
        guide = self._base.guide
        return signature_of(self.signature, self._refits(), guide and guide.run)

    def _refits(self) -> bool:
        """A night that is done again must not lose the refit that it had."""
        replaced = self._base.replaces
        return self._refit or bool(replaced and replaced.action == policy.REFIT)

    def repeats(self, field: str, value: str) -> bool:
        """Whether the latest run of this date already is what is asked for."""
        latest = self._base.latest
        if (
            not latest
            or getattr(latest, field) != value
            or (self._force and not self._base.replaces)
        ):
            return False
        return not self._refit or latest.action == policy.REFIT

    def unchanged(self) -> dict[str, Any]:
        assert self._base.latest is not None
        if not self._base.replaces:
            logging.getLogger("dclust").warning(
                "Run %s was rolled back, and stays so. %s publishes it anew.",
                self._base.latest.run,
                spelled(option("force", True)),
            )
        run_folder = self._store.run_folder(self._base.latest.run)
        return self._store.summary(self._base.latest) | {
            "status": "unchanged",
            "path": str(run_folder),
        }

    def run(self) -> dict[str, Any]:
        store, run_folder = self._store, self._store.run_folder(self.name)
        work = run_folder / "_work"
        work.make_folder()
        require_shared(work)
        customers = Customers.of(self._job, self._files, self._as_of, work / "customers")
        guide = self._guide(self._base.guide)
        segmenter = Segmenter(
            self._job, customers, guide, self._refits(), run_folder, work / "labels"
        )
        candidate = segmenter.candidate(
            self._as_of, store.head.next_id, self._guide(self._base.sibling)
        )
        work.remove_tree()
        days = None if customers.days is None else customers.days.to_csv()
        digest = signature_of(candidate.joined.digest, days, self._settings)
        if self.repeats("digest", digest):
            return self.unchanged()
        summary = self._summary(candidate, customers)
        # A run that was forced through is no standard for the one that mends it.
        replaced = self._base.replaces
        before, standard = (
            self._night(self._base.before),
            self._night(replaced if replaced and not replaced.forced else None),
        )
        failed = gates.failures(
            self._job.gates, gates.Night(summary, customers.days), before, standard
        )
        summary["gates"] = [{"gate": gate, "reason": reason} for gate, reason in failed]
        passed = "backfill" if self._base.backfill else "published"
        summary["status"] = "refused" if failed and not self._force else passed
        summary = self._write(summary, candidate, customers)
        if summary["status"] == "refused":
            summary["path"] = str(store.set_aside(self.name, self._as_of, summary["files"]))
            raise GateError(summary)
        sizes = dict(zip(map(str, summary["cluster_ids"]), summary["sizes"], strict=True))
        record = Run(
            self.name, str(self._as_of), summary["previous"], self.signature, digest, sizes,
            (summary["changes"] or {}).get("moved_share"), summary["action"], self._base.backfill,
            bool(failed),
        )  # fmt: skip
        store.publish(record, self._job.output.keep)
        return summary | {"path": str(run_folder)}

    def _guide(self, run: Run | None) -> Guide | None:
        if not run:
            return None
        run_folder, summary = self._store.run_folder(run.run), self._store.summary(run)
        labels = [run_folder / name for name in summary["files"] if name.startswith(folder.LABELS)]
        return Guide(load(run_folder), summary, labels, run is self._base.before)

    def _night(self, run: Run | None) -> gates.Night | None:
        days = self._table(run, "days")
        return (
            gates.Night(self._store.summary(run), None if days is None else days.set_index("day"))
            if run
            else None
        )

    def _table(self, run: Run | None, name: str) -> pd.DataFrame | None:
        if not run or not (file := self._store.run_folder(run.run) / f"{name}.parquet").exists():
            return None
        return pd.read_parquet(io.BytesIO(file.read_bytes()))

    def _summary(self, candidate: Candidate, customers: Customers) -> dict[str, Any]:
        job = self._job.model_dump(exclude={"input": {"path"}, "output": {"store"}})
        return {
            "run": self.name,
            "as_of": str(self._as_of),
            "previous": self._base.before.run if self._base.before else None,
            **candidate.summary,
            **customers.summary,
            "job": job,
            "definition": self._job.definition(),
            "input_files": [each._asdict() for each in self._files.versions],
            "versions": {name: version(name) for name in _LIBRARIES},
        }

    def _write(
        self, summary: dict[str, Any], candidate: Candidate, customers: Customers
    ) -> dict[str, Any]:
        run_folder, profile = self._store.run_folder(self.name), candidate.profile
        flows = [(*flow, count) for flow, count in candidate.joined.flows.items()]
        migration = pd.DataFrame(flows, columns=["previous_cluster", "cluster", "customers"])
        migration = migration.astype("Int64").sort_values(["previous_cluster", "cluster"])
        tables = {
            "migration": migration,
            "drift": drift_of(profile, self._table(self._base.before, "drift")),
        }
        if customers.days is not None:
            tables["days"] = customers.days.reset_index()
        for name, table in tables.items():
            with (run_folder / f"{name}.parquet").writing() as stream:
                table.to_parquet(stream, index=False)
        summary["warnings"] = notices(summary)
        past = self._store.lineage(summary["previous"])
        extra = nightly_sections(summary, candidate, tables["drift"], past)
        (run_folder / folder.REPORT_FILE).write_text(report_page(summary, profile, extra))
        files = [*save(profile.model, run_folder), *map(folder.label_file, range(candidate.parts))]
        files += [*(f"{name}.parquet" for name in tables), folder.REPORT_FILE]
        summary |= {"seconds": round(time.perf_counter() - self._started, 3)}
        summary |= {"dclust_version": __version__, "files": files}
        (run_folder / folder.SUMMARY_FILE).write_json(summary)
        run_folder.flush(files)
        return summary
