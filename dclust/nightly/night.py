"""`dclust run`: make tonight's candidate, put it through the gates, and publish it."""

import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from importlib.metadata import version
from typing import Any
from zoneinfo import ZoneInfo

import pandas as pd

from dclust.engine import checkpoints
from dclust.engine.cluster import require_shared
from dclust.errors import GateError, InputChangedError, InputError, StorageError
from dclust.methods.registry import method_named
from dclust.nightly import gates
from dclust.nightly.baselines import Baselines
from dclust.nightly.candidate import Candidate, Guide, Segmenter
from dclust.nightly.customers import Customers
from dclust.nightly.drift import drift_of
from dclust.nightly.job import Job, job_spelling, read_job
from dclust.nightly.policy import METHOD
from dclust.nightly.report import nightly_occasion, notices
from dclust.nightly.run_folder import StoredRun, write_tables
from dclust.nightly.store import Run, Store, writing_to
from dclust.nightly.summary import NightFacts, NightSummary, Status, Unchanged
from dclust.options.commands import RunOptions
from dclust.options.keywords import takes
from dclust.options.table import Reading
from dclust.report.advice import unseen_levels
from dclust.report.rules import stated_rules
from dclust.report.sections import report_page
from dclust.report.stability import stability_of
from dclust.results.folder import finished, write_result
from dclust.results.stored import SUMMARY_FILE
from dclust.spelling import current_spelling, option, spelled, spelling
from dclust.storage.checkpoint import remove_checkpoint, signature_of
from dclust.tables.inference.precedent import Precedent
from dclust.tables.sources.base import Snapshot
from dclust.tables.sources.formats import snapshot_of

_LIBRARIES = ("dask", "numba", "numpy", "pandas", "pyarrow")


@takes(RunOptions)
def run(options: RunOptions) -> dict[str, Any]:
    """Do what `dclust run` does, on the active Dask scheduler. Returns the run's summary.

    Its `status` is "published", "backfill" or "unchanged". A refusal raises `GateError`.
    """
    return run_night(options).to_json()


def run_night(options: RunOptions) -> NightSummary | Unchanged:
    caller = current_spelling()
    with spelling(job_spelling(caller)):
        job, inputs, home = read_job(options.job)
    with spelling(job_spelling(caller, job.fixed_options)):
        day = _day(options.as_of, job)
        snapshot = snapshot_of(inputs).outside(home)
        if not snapshot.versions:
            raise InputError("The input lies inside the store. Give them folders of their own.")
        with writing_to(home) as store:
            _require_published(job.names, store)
            return _NightlyRun(job, snapshot, store, day, options).run()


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
        self, job: Job, snapshot: Snapshot, store: Store, as_of: date, options: RunOptions
    ) -> None:
        self._started = time.perf_counter()
        self._snapshot = snapshot
        self._store = store
        self._as_of = as_of
        self._options = options
        self._name = store.new_name(as_of)
        self._folder = store.run_folder(self._name)
        self._base = Baselines.of(store, as_of)
        self._opened: dict[str, StoredRun] = {}
        last = self._base.replaces or self._base.guide
        self._followed = self._stored(last) if last and not options.refit else None
        """The run whose defaults and whose view of the columns hold tonight, if the job is its."""
        self._job = job.continuing(self._followed.facts.definition) if self._followed else job
        self._names = {**store.head.names, **job.names}
        self._settings = signature_of(self._job.signed_settings() | {"names": self._names})
        self._signature = signature_of(as_of, self._settings, snapshot.versions)

    def run(self) -> NightSummary | Unchanged:
        home = self._store.folder
        done = self._done_already()
        if done and done.signature == self._signature:
            remove_checkpoint(home)  # of a run that was killed just after it had published
            return self._unchanged(done)

        # All that tonight's fit depends on. A frozen night takes its scaling from the guide.
        guide = self._base.guide
        fit_signature = signature_of(self._signature, self._refits(), guide and guide.run)
        try:
            with checkpoints.kept_in(home, fit_signature):
                return self._segment_and_publish()
        except (FileNotFoundError, InputChangedError, InputError):
            self._store.require_unchanged()  # the run that won has swept this one's files away
            raise
        finally:
            # The entry may be there although its write seemed to fail, so the log decides.
            with suppress(StorageError):  # the next run clears up
                if self._name not in Store(home).history:
                    self._folder.remove_tree()
                    self._folder.parent.remove_if_empty()

    def _refits(self) -> bool:
        """A night that is done again must not lose the refit that it had."""
        replaced = self._base.replaces
        return self._options.refit or bool(replaced and replaced.action == "refit")

    def _done_already(self) -> Run | None:
        """The latest run of this date, if it will do so long as nothing has changed since."""
        latest = self._base.latest
        if latest is None:
            return None
        if self._options.force and not self._base.replaces:  # it was rolled back
            return None
        if self._options.refit and latest.action != "refit":
            return None
        return latest

    def _unchanged(self, done: Run) -> Unchanged:
        if not self._base.replaces:
            logging.getLogger("dclust").warning(
                "Run %s was rolled back, and stays so. %s publishes it anew.",
                done.run,
                spelled(option("force", True)),
            )
        folder = self._store.run_folder(done.run)
        return Unchanged(done.run, str(folder), (folder / SUMMARY_FILE).read_json())

    def _segment_and_publish(self) -> NightSummary | Unchanged:
        customers, candidate = self._segment()
        days = customers.orders.days if customers.orders else None
        days_text = None if days is None else days.to_csv()
        digest = signature_of(candidate.joined.digest, days_text, self._settings)
        done = self._done_already()
        if done and done.digest == digest:
            return self._unchanged(done)

        summary = self._gated(self._summary(candidate, customers), days)
        summary = replace(summary, warnings=(*summary.warnings, *unseen_levels(candidate.profile)))
        summary = self._write(summary, candidate, days)
        if summary.status == "refused":
            kept = self._store.set_aside(self._name, self._as_of, summary.files)
            raise GateError(replace(summary, path=str(kept)).to_json())

        changes = summary.segmentation.changes
        record = Run(
            run=self._name,
            as_of=summary.as_of,
            previous=summary.previous,
            signature=self._signature,
            digest=digest,
            sizes=summary.sizes_by_id,
            moved_share=changes.moved_share if changes else None,
            action=summary.segmentation.action,
            backfill=self._base.backfill,
            forced=bool(summary.gates),
        )
        self._store.publish(record, self._job.output.keep, self._job.names)
        return replace(summary, path=str(self._folder))

    def _segment(self) -> tuple[Customers, Candidate]:
        work = self._folder / "_work"
        work.make_folder()
        require_shared(work)
        customers = Customers.of(self._job, self._snapshot, self._as_of, work / "customers")
        guide = self._guide(self._base.guide)
        segmenter = Segmenter(
            self._job, customers, guide, self._precedent(), self._refits(), work / "labels"
        )
        sibling = self._guide(self._base.sibling)
        candidate = segmenter.candidate(
            self._folder, self._as_of, self._store.head.next_id, sibling, self._names
        )
        work.remove_tree()
        return customers, candidate

    def _precedent(self) -> Precedent:
        if self._followed and self._followed.facts.definition == self._job.definition():
            return self._followed.as_precedent(Reading.of(self._job.input).nulls)
        return Precedent()

    def _stored(self, run: Run) -> StoredRun:
        """One for each run, so that its summary and its model are read once."""
        return self._opened.setdefault(run.run, StoredRun(self._store.run_folder(run.run)))

    def _guide(self, run: Run | None) -> Guide | None:
        if run is None:
            return None
        return self._stored(run).as_guide(is_night_before=run is self._base.before)

    def _summary(self, candidate: Candidate, customers: Customers) -> NightSummary:
        orders = customers.orders
        profile = candidate.profile
        return NightSummary(
            clusters=candidate.clusters,
            account=orders.account if orders else candidate.account,
            labelling=candidate.labelling,
            profiles=candidate.profiles,
            rules=stated_rules(profile, profile.model.rules),
            stability=stability_of(profile, method_named(METHOD)(), self._job.model.seed),
            passes=candidate.passes,
            fitting=candidate.fitting,
            columns=candidate.columns,
            treatments=tuple(profile.model.preparation.treatments()),
            run=self._name,
            as_of=str(self._as_of),
            previous=self._base.before.run if self._base.before else None,
            segmentation=candidate.segmentation,
            orders=orders.counts if orders else None,
            newest=str(customers.newest),
            job=self._job.model_dump(exclude={"input": {"path"}, "output": {"store"}}),
            definition=self._job.definition(),
            input_files=[each._asdict() for each in self._snapshot.versions],
            versions={name: version(name) for name in _LIBRARIES},
        )

    def _gated(self, summary: NightSummary, days: pd.DataFrame | None) -> NightSummary:
        """With the gates' verdict."""
        now = gates.Night(NightFacts.model_validate(summary.to_json()), days)
        before = self._stored(self._base.before).as_night() if self._base.before else None
        replaced = None
        # A run that was forced through is no standard for the one that mends it.
        if self._base.replaces and not self._base.replaces.forced:
            replaced = self._stored(self._base.replaces).as_night()
        failed = tuple(gates.failures(self._job.gates, now, before, replaced))

        status: Status = "backfill" if self._base.backfill else "published"
        if failed and not self._options.force:
            status = "refused"
        summary = replace(summary, gates=failed, status=status)
        return replace(summary, warnings=notices(summary))

    def _write(
        self, summary: NightSummary, candidate: Candidate, days: pd.DataFrame | None
    ) -> NightSummary:
        profile = candidate.profile
        flows = candidate.joined.flows
        before = self._base.before
        drift = drift_of(profile, self._stored(before).table("drift") if before else None)
        occasion = nightly_occasion(summary, flows, drift, self._store.lineage(summary.previous))
        page = report_page(summary, profile, occasion)

        *files, report = write_result(self._folder, profile.model, candidate.joined.parts, page)
        files += [*write_tables(self._folder, flows, drift, days), report]
        summary = finished(summary, files, self._started)
        (self._folder / SUMMARY_FILE).write_json(summary.to_json())
        self._folder.flush(files)
        return summary
