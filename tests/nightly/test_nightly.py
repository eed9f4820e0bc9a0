import json
import logging
import shutil
from contextlib import nullcontext
from itertools import count
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import dclust
from dclust.engine import progress
from dclust.nightly import gates, store
from dclust.storage.location import Location
from tests.command import dclust as command
from tests.command import summary_of
from tests.nights import current, job_text, published, shop_orders, write_job
from tests.samples import snapshot, write


@pytest.fixture
def job(here):
    write("orders.parquet", shop_orders())
    return write_job(gates={"moved": 0.3})


def night(day, **options):
    return dclust.run("job.toml", as_of=f"2020-02-{day}", **options)


def groups(*places, day, **model):
    """A night of 100 customers at each place."""
    x = np.repeat(places, 100) + np.random.default_rng(0).normal(0, 0.1, 100 * len(places))
    path = write("t.parquet", {"customer": np.arange(len(x)), "x": x})
    write_job(path, rfm=None, model=model, gates={"moved": False})
    summary = night(day)
    return summary, published().sort_values("customer")["cluster"].tolist()[::100]


def test_a_night_is_one_lloyd_step_from_the_last_under_new_scaling(job):
    first, before = night(10), published()
    write_job(names={"1": "O'Brien <b>"}, gates={"moved": 0.3})
    second, labels = night(11), published()
    assert (first["action"], second["action"], second["previous"]) == (
        "refit",
        "step",
        first["run"],
    )

    def logged(values):
        return np.column_stack([values[:, 0], np.log1p(values[:, 1:])])

    rows, old = (
        logged(labels[["recency", "frequency", "monetary"]].to_numpy()),
        logged(np.array(first["centers"])),
    )
    nearest = (((rows[:, None] - old) / rows.std(axis=0)) ** 2).sum(axis=2).argmin(axis=1)
    np.testing.assert_allclose(
        logged(np.array(second["centers"])), pd.DataFrame(rows).groupby(nearest).mean()
    )
    earlier = labels["customer"].map(before.set_index("customer")["cluster"])
    np.testing.assert_array_equal(labels["previous_cluster"].astype(float), earlier)
    flows = pd.read_parquet(current() / "migration.parquet")
    assert flows["customers"].sum() == len(labels)
    assert (
        flows.query("previous_cluster != cluster")["customers"].sum() == second["changes"]["moved"]
    )
    assert second["changes"]["new"] == len(labels) - len(before)
    assert second["names"][::2] == first["names"][::2]
    assert set(labels.query("cluster == 1")["segment"]) == {"O'Brien <b>"}
    np.testing.assert_allclose(second["revenue"], labels.groupby("cluster")["monetary"].sum())
    assert 0 < pd.read_parquet(current() / "drift.parquet")["psi"].max() < 0.25
    page = (current() / "report.html").read_text()
    assert all(title in page for title in ("Flows", "Sizes over time", "Revenue", "Drift"))
    query = dclust.export_sql(current(), "duckdb", "labels")
    assert (
        duckdb.sql(query).df().values.tolist()
        == labels[["customer", "cluster", "segment"]].values.tolist()
    )


def test_a_frozen_model_does_not_move(job):
    write_job(model={"k": 3, "policy": "frozen"})
    assert night(10)["centers"] == night(11)["centers"]


def test_ids_follow_members_through_splits_and_merges_and_are_never_reused(here):
    _, (a, b, c, d) = groups(0, 10, 11, 30, day=10, k=3)
    assert b == c
    summary, ids = groups(0, 10, 11, 30, day=11, k=4)
    assert (ids[0], ids[3], {*ids[1:3]}) == (a, d, {b, 3})
    assert summary["lineage"]["splits"] == [{"from": b, "into": [b, 3]}]
    summary, ids = groups(0, 10, 11, 30, day=12, k=3)
    assert summary["lineage"]["merges"] == [{"from": [b, 3], "into": ids[1]}]
    assert summary["lineage"]["retired"] == list({b, 3} - {ids[1]})
    dclust.runs("store", rollback="2020-02-10")
    assert groups(0, 10, 11, 30, day=13, k=4)[0]["cluster_ids"] == [0, 1, 2, 4]


@pytest.mark.parametrize("adopt", [False, True])
def test_a_better_challenger_is_told_of_and_adopted_on_request(here, adopt):
    groups(0, 5, 30, 30, day=10, k=3)
    summary, ids = groups(2, 3, 25, 35, day=11, k=3, adopt_challenger=adopt)
    assert summary["challenger"]["better"]
    assert "more than a fresh fit" in (current() / "report.html").read_text()
    assert (ids[2] != ids[3]) == adopt
    assert night(11, refit=True)["sse"] == pytest.approx(summary["challenger"]["sse"])


def test_the_same_input_is_a_no_op_and_changed_input_steps_from_the_night_before(job):
    first, second, before = night(10), night(11), snapshot("store")
    assert night(11)["status"] == "unchanged"
    write("orders.parquet", shop_orders()[:-50])  # another file, which differs in later rows only
    assert (night(11)["status"], night(10)["status"], snapshot("store")) == (
        "unchanged",
        "unchanged",
        before,
    )
    orders = shop_orders()
    write("orders.parquet", orders[~orders["at"].between("2020-02-11 20:00", "2020-02-12")])
    again = night(11)
    assert (again["previous"], current().name) == (first["run"], again["run"])
    assert again["run"] != second["run"]


def test_a_refit_night_done_again_keeps_its_new_ids(here):
    groups(0, 10, 11, 30, day=10, k=3)
    first = groups(0, 10, 11, 30, day=12, k=4)[1]
    assert groups(0, 10, 11, 31, day=12, k=4)[1] == first
    assert groups(0, 10, 11, 30, day=11, k=4)[0]["cluster_ids"] == [0, 1, 2, 3]


def test_a_rerun_is_held_to_the_run_it_replaces_and_a_late_load_may_finish(job):
    orders = shop_orders()
    write("orders.parquet", orders[orders["at"] < "2020-02-10 12:00"])
    night(10)
    write("orders.parquet", orders[orders["customer"] % 2 == 0])
    with pytest.raises(dclust.GateError, match="Customers fell"):
        night(10)
    write("orders.parquet", orders)
    assert night(11)["status"] == "published"


def test_a_backfill_leaves_current_and_a_rollback_is_continued_from(job):
    first, second = night(10), night(12)
    assert [night(day)["status"] for day in (11, "08")] == ["backfill", "backfill"]
    assert current().name == second["run"]
    assert (
        summary_of("runs", "store", "--rollback", first["run"])["current"]
        == current().name
        == first["run"]
    )
    assert night(12)["status"] == "unchanged"
    assert night(13)["previous"] == first["run"]
    assert command("runs", "store").stdout.splitlines()[-1].endswith("CURRENT")
    assert command("runs", "store", "--rollback", "../x").exit_code == 2


def test_retention_keeps_the_current_run_and_the_night_before(job):
    write_job(output={"keep": 1})
    names = [night(day)["run"] for day in (10, 11, 12, "05")]
    assert {path.name for path in Path("store/runs").iterdir()} == set(names[1:])
    assert current().name == names[2]


class Killed(BaseException):
    pass


def dying(real, calls, allowed):
    def call(*arguments):
        if next(calls) >= allowed:
            raise Killed
        return real(*arguments)

    return call


def test_a_kill_at_any_write_leaves_a_whole_run_and_a_rerun_succeeds(job, monkeypatch):
    old = night(10)["run"]
    shutil.copytree("store", "clean")
    expected = night(11)["centers"]
    for allowed in count():
        shutil.rmtree("store")
        shutil.copytree("clean", "store")
        with monkeypatch.context() as patch:
            calls = count()
            # Once dead, the process cleans nothing up either.
            for name in ("_draft", "remove", "remove_if_empty"):
                patch.setattr(Location, name, dying(getattr(Location, name), calls, allowed))
            try:
                night(11)
                break
            except Killed:
                pass
        summary = json.loads((current() / "summary.json").read_text())
        assert all((current() / name).exists() for name in summary["files"])
        assert summary["run"] == old or summary["centers"] == expected
        assert night(11)["centers"] == expected
        assert (current().name[:10], len(list(Path("store/runs").iterdir()))) == ("2020-02-11", 2)
    assert allowed > 15


def test_a_name_is_refused_until_the_store_has_published_its_segment(job):
    write_job(names={"1": "Champions"})
    with pytest.raises(dclust.InputError, match=r"names\.1, but"):
        night(10)
    assert not Path("store").exists()
    dclust.run(write_job(), as_of="2020-02-10")
    write_job(names={"3": "Champions"}, model={"k": 4})
    with pytest.raises(dclust.InputError, match=r"names\.3, but"):
        night(11)


def kill_in_lloyd(**options):
    def listen(update):
        if update.stage == "Lloyd":
            raise Killed

    with pytest.raises(Killed), progress.listening(listen):
        night(20, **options)
    assert Path("store/.dclust-checkpoint.json").exists()


@pytest.mark.parametrize(
    ("policy", "refit_first", "refit_then", "resumes"),
    [
        ("step", False, False, True),
        ("frozen", True, True, True),
        ("frozen", False, True, False),
        ("frozen", True, False, False),
    ],
)
def test_a_killed_night_resumes_only_the_same_fit_and_ends_as_an_unbroken_one(
    job, caplog, policy, refit_first, refit_then, resumes
):
    write_job(model={"k": 3, "policy": policy}, gates={"moved": False})
    night(10)
    shutil.copytree("store", "clean")
    expected = night(20, refit=refit_then)
    shutil.rmtree("store")
    Path("clean").rename("store")

    kill_in_lloyd(refit=refit_first)
    with caplog.at_level(logging.INFO, "dclust"):
        found = night(20, refit=refit_then)
    assert ("Resuming" in caplog.text) == resumes
    for key in ("centers", "sizes", "challenger"):
        assert found[key] == expected[key]


def test_a_rerun_clears_what_a_kill_during_the_commit_left(job):
    night(10)
    before = snapshot("store")
    for name in (".dclust-draft-1", "log/.dclust-draft-2", ".dclust-checkpoint.json"):
        Path("store", name).write_text("half")
    assert night(10)["status"] == "unchanged"
    assert snapshot("store") == before


@pytest.mark.parametrize("last", ["night", "night of 0.1.0", "backfill", "rollback"])
def test_the_loss_of_the_newest_log_entry_is_an_error_and_not_a_step_back(job, last):
    night(10)
    night(11)
    if last == "rollback":
        dclust.runs("store", rollback="2020-02-10")
    else:
        night("09" if last == "backfill" else 12)
    if last.endswith("0.1.0"):
        pointer = json.loads(Path("store/current.json").read_text())
        del pointer["entry"]
        Path("store/current.json").write_text(json.dumps(pointer))
    Path("store/log/00000003.json").unlink()
    before = snapshot("store")
    for call in (("run", job, "--as-of", "2020-02-13"), ("runs", "store")):
        result = command(*call)
        assert (result.exit_code, "lost its newest entry" in result.stderr) == (2, True)
    assert snapshot("store") == before
    Path("store/current.json").unlink()
    assert night(12)["previous"].startswith("2020-02-11")


def test_of_two_runs_at_once_one_publishes_even_with_no_lock(job, monkeypatch):
    night(10)
    monkeypatch.setattr(store, "locked", nullcontext)
    real = gates.failures

    def overtaken(*arguments):
        monkeypatch.setattr(gates, "failures", real)
        night(12)
        return real(*arguments)

    monkeypatch.setattr(gates, "failures", overtaken)
    with pytest.raises(dclust.StoreConflictError):
        night(11)
    assert sorted(p.name[:10] for p in Path("store/runs").iterdir()) == ["2020-02-10", "2020-02-12"]


def test_a_store_of_format_1_opens(here):
    Path("store/log").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("store-format-1.json"), "store/log/00000001.json")
    (run,) = dclust.runs("store")["runs"]
    assert (run["as_of"], run["rows"], run["k"]) == ("2020-02-10", 30, 2)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("k = 3", "kk = 3", "model.kk. Did you mean k?"),
        ("[rfm]", "[rmf]", "no key rmf"),
        ("date =", "dat =", "rfm.dat"),
        ('id = "customer"', "", "input.id is missing"),
        ("k = 3", 'policy = "slow"', "model.policy is 'slow'"),
        ("k = 3", 'scale = "big"', "scale must be"),
        ("k = 3", "k = ", "not TOML"),
        ("[rfm]", '[rfm]\ntimezone = "Mars"', "rfm.timezone"),
        ('"at"', '"when"', "no column 'when'"),
        ("[model]", "[gates]\nmoved = 10\n[model]", "gates.moved"),
        ("[model]", '[names]\nvip = "a"\n[model]', "names.vip"),
    ],
)
def test_a_mistake_in_the_job_file_names_the_key(job, old, new, named):
    Path(job).write_text(job_text().replace(old, new))
    result = command("run", job, "--as-of", "2020-02-10")
    assert (result.exit_code, named in result.stderr) == (2, True), result.stderr
    assert not Path("store").exists()
