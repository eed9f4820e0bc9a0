"""What a release stored opens, gives the same labels, and can be carried on from."""

import json
import re
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dclust
from dclust.methods.models import KINDS
from dclust.methods.registry import METHODS, method_named
from tests.nights import current, published
from tests.releases import record
from tests.samples import labels_in

RELEASES = ["0.1.0"]


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


def assert_same_labels(found, expected):
    """Later releases may add columns. Logs and kernels vary in the last digits between CPUs."""
    pd.testing.assert_frame_equal(found[expected.columns], expected, rtol=1e-6, atol=1e-9)


def read_json(path):
    return json.loads(Path(path).read_text("utf-8"))


def test_every_kind_of_model_is_recorded(release):
    kinds = {read_json(file)["kind"] for file in release.glob("models/*/model/model.json")}
    for name in METHODS:
        method_named(name)
    assert kinds <= set(KINDS)


@pytest.mark.parametrize("name", record.MODELS)
def test_a_model_gives_the_labels_that_it_gave(release, here, name):
    home, new = release / "models" / name, release / "models/new.parquet"
    expected = labels_in(home / "expected")
    summary = dclust.predict(home / "model", new, "out")
    assert_same_labels(labels_in("out"), expected)
    assert summary["names"] == read_json(home / "model/summary.json")["names"]
    for folder in (home / "model", "out"):  # `predict` stores the model anew
        clusters = dclust.load(folder).predict(pd.read_parquet(new))
        np.testing.assert_array_equal(clusters, expected["cluster"])


def test_a_result_folder_can_be_fitted_into_again(release, here):
    shutil.copytree(release / "models/arrays-in-parquet/model", "out")
    dclust.fit(release / "models/new.parquet", "out", 2, columns="x")
    assert not list(Path("out").glob("model-*"))


@pytest.mark.parametrize("kind", ["orders", "customers"])
def test_a_store_goes_on_from_its_rollback_with_its_ids_and_names(release, here, kind):
    shutil.copytree(release / kind, here, dirs_exist_ok=True)
    history = dclust.runs("store")
    assert [run["as_of"][-2:] for run in history["runs"]] == ["20", "21", "22", "23"]
    assert history["current"] == history["runs"][2]["run"]

    summary = dclust.run("job.toml", as_of="2020-02-24")
    expected = read_json(current("expected") / "summary.json")
    for key in ("status", "action", "previous", "cluster_ids", "names", "sizes", "changes"):
        assert summary[key] == expected[key], key
    assert_same_labels(published(), published("expected"))
    assert {"Champions", "Köpare"} < set(published()["segment"])

    first = history["runs"][0]["run"]
    assert dclust.runs("store", rollback=first)["current"] == current().name == first
    assert "segment" in dclust.export_sql(current(), "duckdb", "customers")


def test_a_night_of_the_release_is_published_again_only_if_this_cpu_rounds_otherwise(release, here):
    shutil.copytree(release / "orders", here, dirs_exist_ok=True)
    before = published()
    status = dclust.run("job.toml", as_of="2020-02-22")["status"]
    assert_same_labels(published(), before)
    assert (status == "unchanged") == published().equals(before)


def test_a_stream_takes_only_the_new_files_and_ends_as_it_would_have(release, here):
    shutil.copytree(release / "stream", here, dirs_exist_ok=True)
    shutil.copytree("later", "incoming", dirs_exist_ok=True)
    options = {"id": "customer", "half_life": 500, "missing": "drop"}
    with dclust.Stream("incoming", "state", 3, **options) as stream:
        summary = stream.drain()
    expected = read_json("expected/summary.json")
    for key in ("rows", "consumed", "cluster_ids", "sizes", "centers"):
        assert summary[key] == expected[key], key
    assert_same_labels(labels_in("state"), labels_in("expected"))
    assert summary["row_counts"]["dropped"] == pd.read_parquet("incoming")["patchy"].isna().sum()


def test_a_store_keeps_the_defaults_that_it_began_with_until_a_refit(release, here):
    shutil.copytree(release / "customers", here, dirs_exist_ok=True)
    # As if the job had never named its columns.
    job = Path("job.toml")
    job.write_text(re.sub("columns = .*", "", job.read_text("utf-8")), "utf-8")
    for file in Path("store").glob("**/summary.json"):
        summary = read_json(file)
        summary["definition"]["input"]["columns"] = []
        file.write_text(json.dumps(summary))
    table = pd.read_parquet("tonight.parquet")
    table.assign(plan=["a", "b"] * (len(table) // 2)).to_parquet("tonight.parquet")

    for day in ("24", "25"):
        summary = dclust.run("job.toml", as_of=f"2020-02-{day}")
        assert (summary["action"], summary["scale"]) == ("step", "standard")
        assert summary["features"] == ["x", "y", "spend", "city"]
    for day, refit in (("26", True), ("27", False)):
        summary = dclust.run("job.toml", as_of=f"2020-02-{day}", refit=refit)
        assert (summary["scale"], "plan" in summary["features"]) == ("auto", True)
    assert summary["action"] == "step"


def test_a_stream_takes_the_flags_of_its_old_defaults_too_and_no_others(release, here):
    shutil.copytree(release / "stream", here, dirs_exist_ok=True)
    shutil.copytree("later", "incoming", dirs_exist_ok=True)
    options = {"id": "customer", "half_life": 500, "missing": "drop"}
    for given in ({}, {"scale": "standard", "text": False}, {}):
        with dclust.Stream("incoming", "state", 3, **options, **given) as stream:
            assert stream.drain()["scale"] == "standard"
    with pytest.raises(dclust.InputError, match="started with 'standard'"):
        dclust.Stream("incoming", "state", 3, scale="robust", **options).__enter__()


def test_a_null_that_the_release_matched_only_as_text_stays_so(release, here):
    shutil.copytree(release / "customers", here, dirs_exist_ok=True)
    job = Path("job.toml")
    job.write_text(job.read_text("utf-8").replace("[input]", '[input]\nnulls = ["0"]'), "utf-8")
    for file in Path("store").glob("**/model.json"):  # as if the job had always had that line
        model = read_json(file)
        model["features"] = [feature | {"nulls": ["0"]} for feature in model["features"]]
        file.write_text(json.dumps(model))
    table = pd.read_parquet("tonight.parquet")
    table.assign(y=table["y"].mask(table["y"].abs() < 0.5, 0)).to_parquet("tonight.parquet")
    assert dclust.run(job, as_of="2020-02-24")["missing"] == {}
