"""What was decided of the columns holds from night to night, until a refit is asked for."""

import numpy as np
import pandas as pd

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


def night(table, day, **options):
    write("t.parquet", table)
    job = write_job("t.parquet", "id", rfm=None, gates={"max_age_days": False})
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
