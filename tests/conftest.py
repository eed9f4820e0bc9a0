import os
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, settings

from tests import servers

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("DCLUST_EXAMPLES", 100)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.environ.pop("DASK_SCHEDULER_ADDRESS", None)


@pytest.fixture(scope="session")
def public():
    """Loads a public set as (features, labels or None)."""
    if not os.environ.get("DCLUST_DATA"):
        pytest.skip("DCLUST_DATA does not name the folder of public data sets")

    def load(name):
        table = pq.read_table(Path(os.environ["DCLUST_DATA"], "benchmarks", f"{name}.parquet"))
        rows = np.column_stack([table[c] for c in table.column_names if c.startswith("x")])
        return rows, table["label"].to_numpy() if "label" in table.column_names else None

    return load


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def postgres():
    with servers.postgres() as connection:
        yield connection


@pytest.fixture(scope="session")
def browser():
    with servers.chromium() as running:
        yield running
