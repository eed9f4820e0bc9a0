"""What was decided of the columns holds from night to night, until a refit is asked for."""

import numpy as np
import pandas as pd
import pytest

import dclust
from tests.nights import current, published, write_job
from tests.samples import write

RNG = np.random.default_rng(0)
GROUP = np.arange(900) % 3
TABLE = pd.DataFrame(
    {
        "id": np.arange(900),
        "age": 20 + 20 * GROUP + RNG.normal(size=900),
        "visits": 5 * GROUP + RNG.normal(size=900),
        "spend": RNG.lognormal(3, 1, 900),
        "plan": np.array(["a", "b", "c"])[GROUP],
        "street": [f"street {n % 200}" for n in range(900)],
    }
)


def night(table, day, policy="step", **options):
    model = {"k": 3, "policy": policy}
    write("t.parquet", table)
    job = write_job("t.parquet", "id", rfm=None, gates={"max_age_days": False}, model=model)
    return dclust.run(job, as_of=f"2020-01-0{day}", **options)


def test_a_night_keeps_the_features_and_their_shapes_and_a_refit_decides_anew(here):
    first = night(TABLE, 1)
    assert (first["features"], first["scale"]) == (["age", "visits", "spend", "plan"], "auto")
    later = TABLE.assign(street=TABLE["plan"], spend=TABLE["spend"].clip(0, 60))
    later.loc[:19, "plan"] = "new"
    later.loc[20:29, "age"] = -1

    second = night(later, 2)
    assert second["action"] == "step"
    assert (second["columns"], second["missing"]) == (first["columns"], {})
    assert dclust.load(current()).preparation.pivots()["spend"] > 0
    assert (published()["cluster"] == published()["previous_cluster"]).mean() > 0.95

    third = night(later, 3, refit=True)
    assert ("street" in third["features"], third["missing"]) == (True, {"age": 10})
    assert dclust.load(current()).preparation.pivots()["spend"] == 0


def test_no_new_category_comes_in_unasked_and_new_levels_are_told_of(here):
    first = night(TABLE.assign(source="web"), 1)
    later = TABLE.assign(source=["web", "app"] * 450, batch=["a", "b", "c"] * 300)
    later.loc[:44, "plan"] = "new"
    for day, policy in ((2, "frozen"), (3, "step")):
        summary = night(later, day, policy)
        assert (summary["action"], summary["features"]) == (policy, first["features"])
        assert any("In 5% of the rows, 'plan'" in warning for warning in summary["warnings"])


def test_a_refit_that_finds_a_placeholder_is_no_broken_load(here):
    table = TABLE.assign(days=np.where(GROUP, -1, RNG.integers(1, 300, 900)))
    write("t.parquet", table)
    for day, scale in ((1, "standard"), (2, "auto")):
        model = {"k": 3, "scale": scale}
        job = write_job("t.parquet", "id", rfm=None, gates={"max_age_days": False}, model=model)
        summary = dclust.run(job, as_of=f"2020-01-0{day}")
    assert (summary["status"], summary["missing"]) == ("published", {"days": 600})


def test_a_refit_that_finds_a_placeholder_still_sees_a_broken_load(here):
    days = RNG.integers(1, 300, 900)
    night(TABLE.assign(days=days), 1)
    with pytest.raises(dclust.GateError, match="'days' is missing in 33"):
        night(TABLE.assign(days=np.choose(GROUP, [days, -1, np.nan])), 2, refit=True)
