import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import dclust
from dclust.nightly import gates
from dclust.nightly.job import Gates, read_job
from dclust.nightly.summary import NightFacts
from tests.command import dclust as command
from tests.nights import RETAIL, current, customer_file, shop_orders, write_job
from tests.samples import blobs, frame, snapshot, write

LAST = "2011-12-09"


def times_100(lines, chosen):
    return lines.assign(UnitPrice=lines["UnitPrice"].mask(chosen, lines["UnitPrice"] * 100))


BREAKS = {
    "a missing week": (
        "day_change",
        lambda t: t[~t["InvoiceDate"].between("2011-03-07", "2011-03-14")],
    ),
    "a doubled last day": ("duplicates", lambda t: pd.concat([t, t[t["InvoiceDate"] >= LAST]])),
    "all prices times 100": ("day_change", lambda t: times_100(t, t["InvoiceDate"].notna())),
    "the last prices times 100": ("day_factor", lambda t: times_100(t, t["InvoiceDate"] >= LAST)),
    "no ids on the last day": (
        "null_jump",
        lambda t: t.assign(CustomerID=t["CustomerID"].mask(t["InvoiceDate"] >= LAST)),
    ),
    "no order numbers on the last day": (
        "null_jump",
        lambda t: t.assign(InvoiceNo=t["InvoiceNo"].mask(t["InvoiceDate"] >= LAST)),
    ),
    "a last day cut short": ("day_factor", lambda t: t[t["InvoiceDate"] < f"{LAST} 08:45"]),
    "a stalled feed": ("max_age_days", lambda t: t[t["InvoiceDate"] < "2011-11-20"]),
}


@pytest.fixture(scope="module")
def retail(tmp_path_factory):
    """The lines, and a folder with the night before the last."""
    lines = pd.read_parquet(customer_file("online_retail.parquet"))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("retail"))
        lines.to_parquet("orders.parquet")
        dclust.run(write_job(id="CustomerID", rfm=RETAIL, model={"k": 5}), as_of="2011-12-08")
    return lines, folder


@pytest.mark.parametrize("name", BREAKS)
def test_a_broken_load_is_refused_kept_and_can_be_forced(retail, here, name):
    (lines, folder), (gate, damage) = retail, BREAKS[name]
    shutil.copytree(folder, here, dirs_exist_ok=True)
    damage(lines).to_parquet("orders.parquet", index=False)
    before = snapshot("store/runs"), current()
    result = command("run", "job.toml", "--as-of", LAST)
    assert (result.exit_code, f"gates.{gate}" in result.stderr) == (3, True), result.stderr
    assert (snapshot("store/runs"), current()) == before
    assert "Refused" in Path("store/refused", LAST, "report.html").read_text()
    if gate == "duplicates":
        assert command("run", "job.toml", "--as-of", LAST, "--force").exit_code == 0
        assert dclust.runs("store")["runs"][-1]["forced"]


def test_every_clean_day_passes_the_gates_on_days(retail, here, monkeypatch):
    shutil.copytree(retail[1], here, dirs_exist_ok=True)
    monkeypatch.setattr("dclust.nightly.orders.RECENT_DAYS", 400)
    summary = dclust.run("job.toml", as_of=LAST)
    days = pd.read_parquet(current() / "days.parquet").set_index("day")
    assert days["duplicates"].sum() == retail[0].dropna(subset="CustomerID").duplicated().sum()
    night = None
    for day in pd.date_range("2010-12-01", LAST).date:
        so_far = days[days.index <= day]
        before, night = (
            night,
            gates.Night(NightFacts(**summary | {"as_of": day, "newest": so_far.index[-1]}), so_far),
        )
        assert gates.failures(Gates(), night, before) == []


TABLE = frame(blobs(spread=0.5)[0]).assign(customer=range(600))


@pytest.mark.parametrize(
    ("gate", "table"),
    [
        ("unique_ids", pd.concat([TABLE, TABLE[:1]])),
        ("unique_ids", TABLE.assign(customer=TABLE["customer"].mask(TABLE.index == 0))),
        ("customer_drop", TABLE[:590]),
        ("null_jump", TABLE.assign(x0=TABLE["x0"].mask(TABLE.index < 40))),
        ("null_jump", TABLE.assign(x0=float("nan"))),
        ("gone", TABLE.assign(customer=[f"C{n}" for n in range(600)])),
        ("moved", TABLE.assign(customer=range(599, -1, -1))),
    ],
)
def test_a_table_of_customers_has_gates_that_the_job_can_turn_off(here, gate, table):
    job = {"path": write("t.parquet", TABLE), "rfm": None, "model": {"k": 4}}
    dclust.run(write_job(**job), as_of="2020-01-01")
    table.to_parquet("t.parquet", index=False)
    with pytest.raises(dclust.GateError) as refusal:
        dclust.run("job.toml", as_of="2020-01-02")
    failed = {each["gate"] for each in refusal.value.summary["gates"]}
    assert gate in failed
    write_job(**job, gates=dict.fromkeys(failed, False))
    assert dclust.run("job.toml", as_of="2020-01-02")["status"] == "published"


THRESHOLDS = (
    "moved",
    "customer_drop",
    "gone",
    "null_jump",
    "day_change",
    "duplicates",
    "max_age_days",
)


@pytest.mark.parametrize("gate", THRESHOLDS)
def test_zero_is_a_threshold_and_only_false_turns_a_gate_off(here, gate):
    for value in (0, 0.0, False):
        job = read_job(write_job(gates={gate: value}))[0]
        assert (getattr(job.gates, gate) is False) == (value is False)
    with pytest.raises(dclust.InputError, match=f"gates.{gate}"):
        read_job(write_job(gates={gate: True}))


@pytest.mark.parametrize("zero", [0, 0.0])
def test_the_strictest_gate_refuses_the_loss_of_one_customer(here, zero):
    job = {"path": write("t.parquet", TABLE), "rfm": None, "model": {"k": 4, "clip": zero}}
    dclust.run(write_job(**job, gates={"customer_drop": zero}), as_of="2020-01-01")
    write("t.parquet", TABLE[:599])
    with pytest.raises(dclust.GateError, match="from 600 to 599"):
        dclust.run("job.toml", as_of="2020-01-02")
    with pytest.raises(dclust.InputError, match="day_factor"):
        read_job(write_job(gates={"day_factor": zero}))


def on_last_day(change):
    def damage(orders):
        last = orders["at"] >= "2020-02-29"
        return pd.concat([orders[~last], change(orders[last])])

    return damage


SHOP_BREAKS = {
    "nothing": (set(), lambda t: t),
    "a lost day": ({"day_change"}, lambda t: t[t["at"].dt.day_of_year != 20]),
    "a doubled day": ({"duplicates"}, on_last_day(lambda t: pd.concat([t, t]))),
    "cents": ({"day_factor"}, on_last_day(lambda t: t.assign(amount=t["amount"] * 100))),
    "a day cut short": ({"day_factor"}, on_last_day(lambda t: t[:2])),
    "no ids": ({"null_jump"}, on_last_day(lambda t: t.assign(customer=None))),
}


@pytest.mark.parametrize("name", SHOP_BREAKS)
def test_the_gates_on_days_tell_a_broken_load_of_a_made_up_shop_from_a_clean_one(here, name):
    expected, damage = SHOP_BREAKS[name]
    orders = shop_orders().astype({"customer": "Int64"})
    write("orders.parquet", orders)
    dclust.run(write_job(gates={"moved": False, "customer_drop": False}), as_of="2020-02-28")
    damage(orders).astype({"customer": "Int64"}).to_parquet("orders.parquet", index=False)
    result = command("run", "job.toml", "--as-of", "2020-02-29", "--json")
    assert {failure["gate"] for failure in json.loads(result.stdout)["gates"]} == expected
    assert result.exit_code == (3 if expected else 0)
    assert current().name.startswith("2020-02-28" if expected else "2020-02-29")
