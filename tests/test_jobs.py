"""Every script in `jobs/`."""

import shutil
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
IN_THE_MANUAL = "nightly_segmentation.py", "make_subscribers.py"


@pytest.mark.parametrize("where", [[], ["--workers", 2]])
@pytest.mark.parametrize("script", ARGUMENTS)
def test_a_job_recovers_the_clusters(here, script, where):
    rows, source = blobs(spread=0.1, seed=1)
    data = write_parts("data", frame(rows).assign(key=range(600)), 3)
    done = python(JOBS / script, data, "--id", "key", *ARGUMENTS[script], *where)
    assert done.stdout
    assert same_grouping(labels_in("out")["cluster"], source)


def test_every_script_is_tested():
    assert {path.name for path in JOBS.glob("*.py")} == {*ARGUMENTS, *IN_THE_MANUAL}


def test_the_nightly_job_runs_on_made_up_orders_and_again_as_a_no_op(here):
    job = shutil.copy(JOBS / "nightly_segmentation.toml", here)
    script = JOBS / "nightly_segmentation.py"
    assert "published" in python(script, job, "--make-orders", "--nights", 2).stdout
    assert "unchanged" in python(script, job).stdout
    assert len(list(Path("segments/runs").iterdir())) == 2
