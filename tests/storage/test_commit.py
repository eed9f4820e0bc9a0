import itertools
import json

import fsspec
import pytest

from dclust import InputError
from dclust.storage.commit import recover, staging
from dclust.storage.location import Location
from tests.samples import snapshot


def publish(folder, text, parts):
    names = [f"labels/{part}" for part in range(parts)]
    with staging(Location.of(folder), "summary.json", ["labels/"]) as stage:
        for name in names:
            (stage.hidden / name).write_json(text)
        stage.publish({"text": text}, names)


def whole_result(folder):
    """The text of the result, after checking that its files, and no others, all agree."""
    manifest = json.loads((folder / "summary.json").read_text())
    files = {f"labels/{p.name}": json.loads(p.read_text()) for p in folder.glob("labels/*")}
    assert files == dict.fromkeys(manifest["files"], manifest["text"])
    return manifest["text"]


class Killed(BaseException):
    pass


def test_a_run_killed_at_any_step_leaves_the_old_result_or_the_new(tmp_path, monkeypatch):
    outcomes = []
    for fatal in itertools.count():
        folder, steps = tmp_path / str(fatal), itertools.count()
        publish(folder, "old", 3)

        def mortal(action, steps=steps, fatal=fatal):
            def step(*arguments):
                if next(steps) >= fatal:  # the dead do not clean up either
                    raise Killed
                return action(*arguments)

            return step

        with monkeypatch.context() as patch:
            for name in ("move", "remove", "remove_tree"):
                patch.setattr(Location, name, mortal(getattr(Location, name)))
            try:
                publish(folder, "new", 2)
                break
            except Killed:
                pass
        if (folder / "summary.json").exists():
            whole_result(folder)
        recover(Location.of(folder))
        outcomes.append(whole_result(folder))
        (folder / ".dclust-draft-1").write_text("what a kill inside a write leaves")
        publish(folder, "next", 1)
        assert sorted(snapshot(folder)) == ["labels", "labels/0", "summary.json"]
    assert outcomes == sorted(outcomes, reverse=True)
    assert set(outcomes) == {"old", "new"}


def test_a_failed_run_takes_away_the_folders_that_it_made(tmp_path):
    with pytest.raises(Killed), staging(Location.of(tmp_path / "a/b"), "summary.json", ["labels/"]):
        raise Killed
    assert snapshot(tmp_path) == {}


def test_other_files_in_the_folder_are_kept(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    publish(tmp_path, "old", 2)
    publish(tmp_path, "new", 1)
    assert (whole_result(tmp_path), (tmp_path / "notes.txt").read_text()) == ("new", "mine")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("summary.json", '{"mine": 1}'),
        ("summary.json", '{"dclust_version": "1", "files": ["../precious"]}'),
        ("labels/mine.parquet", ""),
        ("labels", ""),
    ],
)
def test_a_file_that_dclust_did_not_write_is_never_replaced(tmp_path, name, text):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text)
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match="in the way"):
        publish(tmp_path, "new", 1)
    assert snapshot(tmp_path) == before


def test_a_second_writer_is_refused(tmp_path):
    with staging(Location.of(tmp_path), "summary.json", []):  # noqa: SIM117
        with pytest.raises(InputError, match="Another"):
            publish(tmp_path, "second", 1)


def test_a_store_without_renames_works_too(tmp_path):
    url = f"memory://{tmp_path.name}/out[1]"
    publish(url, "old", 3)
    publish(url, "new", 1)
    files = fsspec.filesystem("memory").find(f"/{tmp_path.name}")
    assert [file.split("]/")[1] for file in files] == ["labels/0", "summary.json"]
