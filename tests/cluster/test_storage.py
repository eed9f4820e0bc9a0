"""Every command on a real S3 server."""

import errno
import http.client
import json
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest

import dclust
from dclust.engine.shuffle import regrouped
from dclust.engine.tasks import compute, task
from dclust.storage import retry
from dclust.storage.location import Location, without_secrets
from dclust.tables.sources.listing import list_files
from dclust.tables.sources.parquet import ParquetFragment
from tests import faults
from tests.clusters import ROOT, Cluster
from tests.command import python
from tests.nights import shop_orders, write_job
from tests.samples import write
from tests.servers import S3_KEYS

pytestmark = pytest.mark.slow


def succeeded(done):
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def test_every_command_works_on_a_cluster_and_stores_no_key(cluster, out, s3, here):
    shop_orders().to_csv(f"{out}/orders.csv", index=False)
    job, data = write_job(f"{out}/orders.csv", store=f"{out}/store"), f"{out}/customers"
    commands = [
        ("demo", "--rows", 3000, "--out", out),
        ("predict", f"{out}/result", data, "--out", f"{out}/scored"),
        ("evaluate", f"{out}/result", f"{data}/*.parquet", "--truth", "orders_per_year"),
        ("stream", data, "--state", f"{out}/state", "-k", 5, "--once", "--scale", "standard"),
        ("run", job, "--as-of", "2020-02-20"),
        ("run", job, "--as-of", "2020-02-21"),
    ]
    summaries = [succeeded(cluster.dclust(*command, "--json")) for command in commands]
    assert [summary["rows"] for summary in summaries[:4]] == [3000] * 4
    assert summaries[-1]["changes"]["stayed"] > 300
    assert dclust.runs(f"{out}/store", rollback="2020-02-20")["current"] == summaries[-2]["run"]
    assert json.loads(s3.cat(f"{out}/store/current.json"))["run"] == summaries[-2]["run"]
    assert dclust.export_sql(f"{out}/state", "duckdb", "t").startswith("SELECT")
    everything = b"".join(s3.cat(s3.find(out)).values()).decode("latin-1") + json.dumps(summaries)
    assert not [key for key in list(S3_KEYS.values())[:2] if key in everything]


@pytest.mark.parametrize(
    "script",
    ["kmeans_parquet.py --out", "canopy_kmeans.py --out", "minibatch_stream.py -k 3 --state"],
)
def test_a_job_script_works_on_a_cluster(cluster, expected, out, script):
    name, *options = script.split()
    python(ROOT / "jobs" / name, "s3://bucket/data", *options, out, "--scheduler", cluster.address)
    assert len(pd.read_parquet(f"{out}/labels")) == len(faults.TABLE)


def test_a_shuffle_on_workers_gives_each_group_its_parcels_in_order(cluster):
    with dclust.open_scheduler(scheduler=cluster.address):
        senders = [
            task("parcels", partial(dict.fromkeys, range(0, 7, 1 + n % 2), n)) for n in range(5)
        ]
        assert compute(regrouped(senders, 8)) == [[0, 1, 2, 3, 4], [0, 2, 4]] * 3 + [
            [0, 1, 2, 3, 4],
            [],
        ]


def test_of_many_writers_one_creates_the_file(s3, out):
    file = Location.of(out) / "entry.json"
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(file.create_json, range(8)))
    assert won == [n == file.read_json() for n in range(8)]


def test_a_listing_goes_past_its_first_page_and_over_folder_markers(s3, out):
    s3.pipe({f"{out}/part.{n}.csv": b"x" for n in range(1010)})
    s3.call_s3("put_object", Bucket="bucket", Key=f"{out[12:]}/empty/")
    assert [file.location.name for file in list_files([out])] == [
        f"part.{n}.csv" for n in range(1010)
    ]


def test_a_failed_write_leaves_the_object_that_was_there(s3, out):
    Location.of(out).write_json(1)
    with pytest.raises(KeyError), Location.of(out).writing() as stream:
        stream.write(b"half")
        raise KeyError
    assert Location.of(out).read_json() == 1


def test_a_missing_bucket_is_not_made(s3, expected):
    with pytest.raises(dclust.InputError, match="bucket"):
        dclust.fit("s3://bucket/data", "s3://typo/out", 2)
    assert not s3.exists("typo")


def test_secrets_in_a_path_are_not_shown():
    with pytest.raises(dclust.InputError) as refusal:
        Location.of("s3://key:se/cret@bucket/data")
    assert "cret" not in str(refusal.value)
    assert without_secrets("'https://me:pw@host/a.csv?sig=pw' x") == "'https://host/a.csv' x"


class Flaky(BaseHTTPRequestHandler):
    """Passes requests on to S3, but refuses some, and loses the answer to some."""

    protocol_version = "HTTP/1.1"

    def relay(self):
        body, luck = (
            self.rfile.read(int(self.headers["Content-Length"] or 0)),
            self.server.rng.random(),
        )
        self.close_connection = True
        if luck < 0.02:
            self.server.faults += 1
            self.send_error(503)
            return
        upstream = http.client.HTTPConnection(self.server.upstream)
        upstream.request(self.command, self.path, body, dict(self.headers))
        answer = upstream.getresponse()
        content = answer.read()
        if luck < 0.04:
            self.server.faults += 1
            return
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = do_HEAD = do_DELETE = do_POST = relay

    def log_message(self, *_):
        pass


def test_errors_of_s3_that_pass_change_nothing(expected, out):
    with ThreadingHTTPServer(("127.0.0.1", 0), Flaky) as proxy:
        proxy.upstream = os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")
        proxy.rng, proxy.faults = random.Random(0), 0
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        with Cluster(1, {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{proxy.server_port}"}) as cluster:
            succeeded(
                cluster.dclust("fit", "s3://bucket/data", *faults.OPTIONS, "--out", out, "--json")
            )
        proxy.shutdown()
    assert proxy.faults >= 3
    assert faults.outcome(out) == expected


@pytest.mark.parametrize("failures", [2, 99])
def test_a_disk_error_is_tried_again_but_not_for_ever(here, monkeypatch, failures):
    data, real, left = (
        write("t.parquet", faults.TABLE[:100]),
        ParquetFragment.batches,
        iter(range(failures)),
    )

    def batches(*arguments):
        if next(left, None) is not None:
            raise OSError(errno.ESTALE, "Stale file handle")
        return real(*arguments)

    monkeypatch.setattr(ParquetFragment, "batches", batches)
    monkeypatch.setattr(retry, "_PAUSES", (0, 0, 0))
    if failures == 2:
        assert dclust.fit(data, "out", 2)["rows"] == 100
    else:
        with pytest.raises(OSError, match=r"keeps failing.*Stale"):
            dclust.fit(data, "out", 2)
