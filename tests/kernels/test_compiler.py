import os
import platform

import numpy as np
import pytest

from tests.command import python
from tests.samples import frame, write

FIT = """
import hashlib, numpy as np, dclust
from dclust.kernels.compiler import LANES
rng = np.random.default_rng(0)
rows = rng.integers(-999, 999, (6000, 21)).astype(np.float32) / 7
model = dclust.KMeans(70, effort=0.2).fit(rows, sample_weight=rng.random(6000))
print(LANES, hashlib.sha256(model.cluster_centers_.tobytes()).hexdigest(), model.inertia_)
"""

MANY_CENTERS = """
import hashlib, numpy as np, dclust
from scipy import sparse
from dclust.kernels.compiler import LANES
print(LANES)
halves = (np.random.default_rng(0).integers(-999, 999, (2000, 130)) / 7).astype(np.float16)
for rows in (halves, sparse.random_array((900, 700), density=0.01, rng=0)):
    model = dclust.KMeans(300).fit(rows)
    print(hashlib.sha256(model.cluster_centers_.tobytes()).hexdigest(), model.inertia_)
for k in (27, 300):  # one tagged bound, and one for each group
    print(dclust.KMeans(init=halves[:k], tol=0).fit(halves).inertia_)
"""

DRAW = "from dclust.kernels.random_stream import RandomStream; print(RandomStream(0).uniform(1))"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the targets are x86's")
@pytest.mark.parametrize(
    ("cpu", "features", "lanes"), [("generic", "", 4), ("haswell", "+avx,+avx2,+fma", 8)]
)
@pytest.mark.parametrize(
    "fit", [FIT, pytest.param(MANY_CENTERS, marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_other_vector_widths_give_the_same_centres(cpu, features, lanes, fit):
    native = python("-c", fit).stdout.split()
    if int(native[0]) < lanes:
        pytest.skip("this CPU cannot run the target")
    target = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    assert python("-c", fit, env=os.environ | target).stdout.split() == [str(lanes), *native[1:]]


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the targets are x86's")
def test_an_older_cpu_prepares_a_table_to_the_same_model(here):
    rows = np.random.default_rng(0).lognormal(0, 1.5, (3000, 3))
    rows[:3, 0] *= 1e12
    write("t.parquet", frame(rows))
    vectors = np.show_config("dicts")["SIMD Extensions"]["found"]
    older = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    older["NPY_DISABLE_CPU_FEATURES"] = " ".join(vectors)
    for out, target in (("here", {}), ("older", older)):
        options = "-k", 5, "--log", "x1", "--no-report", "--out", out
        python("-m", "dclust", "fit", "t.parquet", *options, env=os.environ | target)
    model = (here / "here/model.json").read_text()
    assert all(step in model for step in ("logged", "pivots", "ceilings"))
    assert (here / "older/model.json").read_text() == model


def test_only_the_first_run_compiles_and_it_says_so(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = python("-c", DRAW, env=env), python("-c", DRAW, env=env)
    assert "Compiling" in first.stderr
    assert (second.stdout, second.stderr) == (first.stdout, "")


def test_a_cut_off_cache_entry_is_compiled_again(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first = python("-c", DRAW, env=env)
    (entry,) = tmp_path.glob("dclust/*/*")
    entry.write_bytes(entry.read_bytes()[:100])
    assert python("-c", DRAW, env=env).stdout == first.stdout


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache")}
    assert python("-c", DRAW, env=env).stdout == python("-c", DRAW).stdout


@pytest.mark.parametrize(
    "change",
    [
        "del compiler.CompileResult._rebuild",
        "compiler.CompileResult._rebuild = classmethod(lambda cls, one: None)",
        "caching.NullCache.load_overload = lambda self, signature, context, more=None: None",
    ],
)
def test_kernels_run_without_the_cache_if_numba_has_changed_its_private_parts(change):
    expected = python("-c", DRAW).stdout
    changed = python("-c", f"from numba.core import caching, compiler; {change}\n{DRAW}")
    assert changed.stdout == expected
    assert changed.stderr.count("cannot be kept with Numba") == 1
