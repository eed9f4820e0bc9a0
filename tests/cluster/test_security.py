import subprocess

import psutil
import pytest

import dclust
from dclust.engine import progress
from tests import faults, servers
from tests.clusters import Cluster
from tests.samples import write

pytestmark = pytest.mark.slow

TLS = "DASK_DISTRIBUTED__COMM__TLS__"


def test_a_run_on_threads_listens_nowhere(here):
    def listening():
        return {
            s.laddr for s in psutil.Process().net_connections() if s.status == psutil.CONN_LISTEN
        }

    before, during = listening(), set()
    with dclust.open_scheduler(), progress.listening(lambda _: during.update(listening())):
        dclust.fit(write("t.parquet", faults.TABLE[:500]), "out", 2, settings={"effort": 0})
    assert during == before


def test_mutual_tls_admits_a_client_with_a_certificate_and_no_other(here):
    for name in ("ours", "theirs"):
        making = (
            f"req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem"
        )
        subprocess.run(
            [servers.program("openssl"), *making.split()], check=True, capture_output=True
        )

    def identity(role, name):
        return {
            f"{TLS}{role}__{part}": str(here / f"{name}.{suffix}")
            for part, suffix in (("CERT", "pem"), ("KEY", "key"))
        }

    trust = {
        f"{TLS}CA_FILE": str(here / "ours.pem"),
        "DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True",
    }
    demo = "demo", "--rows", 2000
    with Cluster(
        1, trust | identity("SCHEDULER", "ours") | identity("WORKER", "ours"), "tls"
    ) as cluster:
        assert "5 clusters" in cluster.dclust(*demo, **identity("CLIENT", "ours")).stdout
        for stranger in ({}, identity("CLIENT", "theirs")):
            done = cluster.dclust(*demo, "--out", "no", **faults.QUICK, **stranger)
            assert (done.returncode, "Check the certificates" in done.stderr) == (1, True), (
                done.stderr
            )
    assert not (here / "no").exists()
