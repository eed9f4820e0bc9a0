"""Results on S3 are made from frames, renamed, compared and exported as those on a disk are."""

import io

import dask.dataframe as dd
import pandas as pd
import pytest

import dclust
from dclust.storage.location import Location
from tests.samples import blobs, frame

pytestmark = pytest.mark.slow


def test_a_result_on_s3_is_handed_over(s3, out):
    table = frame(blobs()[0]).assign(customer_id=range(600))
    result = dclust.fit(dd.from_pandas(table, 3), f"{out}/result", 4)
    place = Location.of(f"{out}/result")
    left = {path.removeprefix(place.path).split("/")[1] for path in place.fs.find(place.path)}
    assert left == {"labels", "model.json", "report.html", "summary.json"}
    dclust.rename(result, {0: "First"})
    assert dclust.compare(result, dclust.fit(table, k=4))["adjusted_rand"] == 1

    dclust.export(result, f"{out}/list.xlsx")
    found = pd.read_excel(io.BytesIO(Location.of(f"{out}/list.xlsx").read_bytes()))
    assert found["segment"].tolist() == result.labels["segment"].compute().tolist()
    assert "First" in set(found["segment"])
