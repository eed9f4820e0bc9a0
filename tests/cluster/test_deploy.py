"""The files of `deploy/` against their schemas, and their very commands on hosts of their own."""

import configparser
import json
import os
import re
import shlex
import shutil
import subprocess
import uuid
from contextlib import ExitStack
from importlib import metadata

import jsonschema
import kubernetes_validate
import psutil
import pytest
import yaml

from tests import servers
from tests.clusters import PROGRAMS, ROOT, eventually
from tests.command import python

pytestmark = pytest.mark.slow

DEPLOY = ROOT / "deploy"
DASK_CLUSTER, CRON_JOB, POLICY = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())


def compose():
    keys = dict(zip(("S3_KEY", "S3_SECRET"), servers.S3_KEYS.values(), strict=False))
    command = servers.program("docker-compose"), "--profile", "job", "config", "--format", "json"
    return json.loads(subprocess.check_output(command, cwd=DEPLOY, env=os.environ | keys))


def test_compose_is_valid_and_publishes_no_port():
    config = compose()
    assert config["networks"]["default"]["internal"]
    assert not [name for name, service in config["services"].items() if "ports" in service]


def test_compose_builds_the_image_once_and_starts_the_job_after_its_bucket():
    services = compose()["services"]
    assert [name for name, service in services.items() if "build" in service] == ["scheduler"]
    ours = [each for each in services.values() if each["image"].startswith("dclust")]
    assert {service["pull_policy"] for service in ours} == {"never"}
    assert services["bucket"]["depends_on"]["s3"]["condition"] == "service_healthy"
    assert services["job"]["depends_on"]["bucket"]["condition"] == "service_completed_successfully"


def test_the_kubernetes_objects_are_valid_closed_and_never_overlap():
    try:
        files = metadata.files("dask-kubernetes")
    except metadata.PackageNotFoundError:
        servers.give_up("dask-kubernetes, which has the schema, is not installed")
    crd = yaml.safe_load(next(f for f in files if f.match("crds/daskcluster.yaml")).read_text())

    def strict(schema):
        """Kubernetes would drop an unknown key without a word."""
        if isinstance(schema, dict):
            closed = {"additionalProperties": False} if "properties" in schema else {}
            return closed | {key: strict(value) for key, value in schema.items()}
        return schema

    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    jsonschema.Draft4Validator(strict(schema)).validate(DASK_CLUSTER["spec"])
    for manifest in (CRON_JOB, POLICY):
        kubernetes_validate.validate(manifest, kubernetes_validate.latest_version(), strict=True)
    assert CRON_JOB["spec"]["concurrencyPolicy"] == "Forbid"
    assert DASK_CLUSTER["spec"]["scheduler"]["service"]["type"] == "ClusterIP"
    job_labels = CRON_JOB["spec"]["jobTemplate"]["spec"]["template"]["metadata"]["labels"]
    assert {"podSelector": {"matchLabels": job_labels}} in POLICY["spec"]["ingress"][0]["from"]


def test_the_systemd_units_are_valid(here):
    for unit in DEPLOY.glob("dclust-nightly.*"):
        (here / unit.name).write_text(unit.read_text().replace("/opt/dclust/bin", str(PROGRAMS)))
    command = servers.program("systemd-analyze"), "verify", *map(str, here.iterdir())
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "dclust" in done.stderr) == (0, False), done.stderr


def test_the_image_installs_from_what_it_copies_and_is_not_root(here):
    text = (DEPLOY / "Dockerfile").read_text()
    for *sources, target in (line.split()[1:] for line in re.findall("^COPY .*", text, re.M)):
        (here / "src").mkdir(exist_ok=True)
        for source in sources:
            (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(
                ROOT / source, f".{target}"
            )
    install = shlex.split(re.search(r"pip (install .*?) \\", text)[1].replace("/src", "./src"))
    assert (
        "Would install dclust"
        in python("-m", "pip", *install, "--dry-run", "--no-index", "--no-build-isolation").stdout
    )
    assert re.search(r"^USER [1-9]", text, re.M)
    assert f"dclust:{metadata.version('dclust')}" in set(
        re.findall(r"dclust:[\d.]+", (DEPLOY / "kubernetes.yaml").read_text())
    )


class Hosts(ExitStack):
    """Network namespaces on one bridge, with no way out. Each sees only its own files of `home`."""

    def __init__(self, home, names, environment):
        super().__init__()
        self._home, self._prefix, self._environment = (
            home,
            f"dclust-{uuid.uuid4().hex[:6]}",
            environment,
        )
        hub = self._namespace("hub")
        self._ip(f"-n {hub} link add hub type bridge", f"-n {hub} link set hub up")
        for number, name in enumerate(names, 1):
            host = self._namespace(name)
            self._ip(
                f"-n {hub} link add v{number} type veth peer name eth0 netns {host}",
                f"-n {hub} link set v{number} master hub up",
                f"-n {host} address add 10.77.0.{number}/24 dev eth0",
                f"-n {host} link set eth0 up",
                f"-n {host} link set lo up",
            )
            (home / "hosts" / name).mkdir(parents=True)
        known = (f"10.77.0.{n} {name} dclust-{name}\n" for n, name in enumerate(names, 1))
        (home / "names").write_text("127.0.0.1 localhost\n" + "".join(known))

    def start(self, name, command, **environment):
        process = psutil.Popen(**self._call(name, command, environment), stderr=subprocess.DEVNULL)
        self.callback(self.stop, process)
        return process

    def run(self, name, command, **environment):
        return subprocess.run(
            **self._call(name, command, environment), capture_output=True, text=True, timeout=200
        )

    @staticmethod
    def stop(process):
        if process.poll() is None:
            for member in [process, *process.children(recursive=True)]:
                member.kill()
            process.wait()

    def _call(self, name, command, environment):
        setup = 'hostname "$1" && mount --bind names /etc/hosts && mount --bind "hosts/$1" hosts'
        script = f'{setup} && cd hosts && shift && exec "$@"'
        entering = "ip", "netns", "exec", f"{self._prefix}-{name}", "unshare", "-u"
        inherited = {n: v for n, v in os.environ.items() if not n.lower().endswith("_proxy")}
        own = {"PATH": f"{PROGRAMS}:{os.environ['PATH']}"} | self._environment | environment
        return {
            "args": [*entering, "sh", "-c", script, "-", name, *command],
            "cwd": self._home,
            "env": inherited | own,
        }

    def _namespace(self, name):
        self._ip(f"netns add {self._prefix}-{name}")
        self.callback(self._ip, f"netns delete {self._prefix}-{name}")
        return f"{self._prefix}-{name}"

    def _ip(self, *commands):
        for command in commands:
            subprocess.run(["ip", *command.split()], check=True)


def test_the_commands_of_every_deployment_publish_a_night_across_hosts(here):
    if (
        os.geteuid()
        or subprocess.run(
            [servers.program("unshare"), "-n", servers.program("ip"), "link"]
        ).returncode
    ):
        servers.give_up("this user may not make network namespaces")
    services = compose()["services"]
    names = ["s3", "scheduler", "first", "second", "client"]
    with Hosts(here, names, services["job"]["environment"]) as hosts:

        def client(*command, **environment):
            done = hosts.run("client", command, **environment)
            assert done.returncode == 0, done.stderr
            return done.stdout

        hosts.start("s3", [servers.program("weed"), *services["s3"]["command"]])
        dask = [hosts.start("scheduler", services["scheduler"]["command"])]
        dask += [hosts.start(name, services["worker"]["command"]) for name in names[2:4]]
        _, probe, *arguments = services["s3"]["healthcheck"]["test"]
        eventually(lambda: hosts.run("s3", [servers.program(probe), *arguments]).returncode == 0)
        client(*services["bucket"]["command"])
        shutil.copy(DEPLOY / "nightly.toml", here / "hosts/client")
        script = str(ROOT / "jobs/nightly_segmentation.py")
        making = f"""
import datetime, pathlib, runpy, s3fs
today = datetime.datetime.now(datetime.UTC).date()
runpy.run_path({script!r})["make_orders"](pathlib.Path("orders"), today)
s3fs.S3FileSystem().put("orders/orders.parquet", "dclust/orders/orders.parquet")
"""
        client("python", "-c", making)
        assert "Published" in client(*services["job"]["command"])
        assert "backfill" in client(
            "python", script, "nightly.toml", "--nights", "2", "--scheduler", "scheduler:8786"
        )
        for local in (["orders", "--out", "s3://dclust/x"], ["s3://dclust/orders", "--out", "x"]):
            done = hosts.run("client", ["dclust", "fit", *local])
            assert (done.returncode, "cannot see" in done.stderr) == (2, True), done.stderr

        for process in dask:
            hosts.stop(process)
        spec = DASK_CLUSTER["spec"]
        hosts.start("scheduler", spec["scheduler"]["spec"]["containers"][0]["args"])
        for name in names[2:4]:
            arguments = spec["worker"]["spec"]["containers"][0]["args"]
            hosts.start(name, [each.replace("$(DASK_WORKER_NAME)", name) for each in arguments])
        job = here / "hosts/client/nightly.toml"
        job.write_text(job.read_text().replace("k = 5", "k = 6"))
        pod = CRON_JOB["spec"]["jobTemplate"]["spec"]["template"]["spec"]
        assert "6 clusters" in client(*pod["containers"][0]["args"], DASK_SCHEDULER_ADDRESS="")

        unit = configparser.RawConfigParser()
        unit.read(DEPLOY / "dclust-nightly.service")
        start = unit["Service"]["ExecStart"].removeprefix("/opt/dclust/bin/").split()
        assert "Nothing to do" in client(*start, DASK_SCHEDULER_ADDRESS="")
