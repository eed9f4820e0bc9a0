"""Each kind of model writes and reads its own state, and a method's findings keep to their keys."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import dclust
from dclust.engine.blocks import Labels
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.kmeans import KMeansMethod
from dclust.methods.findings import Estimate
from dclust.methods.means import WithMeans
from dclust.methods.models import Model
from dclust.methods.result import FitResult
from dclust.results.array_store import ArrayStore
from dclust.results.model_state import decode_model, encode_model
from dclust.storage.location import Location
from tests.samples import blobs, frame, labels_in, write

ROWS = np.array([[0.0], [4.0], [9.0]])


@dataclass(frozen=True)
class Shifted(Model, kind="test-shifted"):
    """Version 1 held the shift with the other sign."""

    state_version = 2

    inner: Centroids
    shift: float

    @property
    def k(self):
        return self.inner.k

    def assign(self, rows):
        labels = self.inner.assign(rows + self.shift).values
        return Labels(labels, {"depth": rows[:, 0]})

    @classmethod
    def from_state(cls, state, version):
        return cls(state["inner"], state["shift"] if version == 2 else -state["shift"])


@pytest.fixture
def stored(here):
    """A model inside a model, as JSON; and where its arrays are."""
    centers = np.array([[0.0], [10.0]])
    arrays = ArrayStore(Location.of(here))
    document = encode_model(WithMeans(centers, Shifted(Centroids(centers), 2.0)), arrays)
    return json.loads(json.dumps({"method": "kmeans", **document})), arrays


def fit_with(monkeypatch, result, **options):
    monkeypatch.setattr(KMeansMethod, "fit", lambda *_: result)
    table = frame(blobs(60, 1)[0]).assign(depth=np.arange(60))
    return dclust.fit(write("t.parquet", table), "out", 2, columns="x0", **options)


def test_a_state_may_hold_another_model(stored):
    assert decode_model(*stored).assign(ROWS).values.tolist() == [0, 1, 1]


def test_an_older_state_is_read_by_its_kind_and_a_newer_one_refused(stored):
    document, arrays = stored
    del document["fitted"]["state_version"]
    assert decode_model(document, arrays).assign(ROWS).values.tolist() == [0, 0, 1]
    document["fitted"]["state_version"] = 3
    with pytest.raises(dclust.InputError, match="Upgrade dclust"):
        decode_model(document, arrays)


def test_an_unknown_kind_is_named(stored):
    document, arrays = stored
    with pytest.raises(dclust.InputError, match="'rings'"):
        decode_model(document | {"kind": "rings"}, arrays)


def test_two_models_cannot_share_a_kind():
    with pytest.raises(TypeError, match="already that of Centroids"):

        class Rival(Model, kind="centroids"):
            pass


@pytest.mark.parametrize("key", ["seed", "rows", "files"])
def test_a_finding_cannot_replace_a_key_of_the_summary(here, monkeypatch, key):
    result = FitResult(Centroids(ROWS[:2]), findings=[Estimate(key, 7)])
    with pytest.raises(TypeError, match=f"'{key}' twice"):
        fit_with(monkeypatch, result)
    assert not Path("out").exists()


def test_a_models_detail_does_not_replace_an_id_of_the_same_name(here, monkeypatch):
    fit_with(monkeypatch, FitResult(Shifted(Centroids(ROWS[:2]), 1.0)), id="depth")
    assert labels_in("out")["input_depth"].tolist() == list(range(60))


def test_labels_past_a_models_own_k_are_refused_before_a_kernel_sees_them(here, monkeypatch):
    monkeypatch.setattr(Shifted, "k", 1)
    with pytest.raises(ValueError, match="from -1 to k - 1"):
        fit_with(monkeypatch, FitResult(Shifted(Centroids(ROWS[:2]), 9.0)))
