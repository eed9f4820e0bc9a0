"""Every script in `jobs/`."""

from pathlib import Path

import pytest

from tests.command import python
from tests.samples import blobs, frame, labels_in, same_grouping, write_parts

JOBS = Path(__file__).parents[1] / "jobs"
ARGUMENTS = {
    "kmeans_parquet.py": ["--out", "out", "-k", 4],
    "canopy_kmeans.py": ["--out", "out"],
    "minibatch_stream.py": ["--state", "out", "-k", 4],
}


@pytest.mark.parametrize("where", [[], ["--workers", 2]])
@pytest.mark.parametrize("script", sorted(path.name for path in JOBS.glob("*.py")))
def test_a_job_recovers_the_clusters(here, script, where):
    rows, source = blobs(spread=0.1, seed=1)
    data = write_parts("data", frame(rows).assign(key=range(600)), 3)
    done = python(JOBS / script, data, "--id", "key", *ARGUMENTS[script], *where)
    assert done.stdout
    assert same_grouping(labels_in("out")["cluster"], source)
