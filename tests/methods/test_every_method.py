"""What every method promises."""

import json
from dataclasses import fields
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import dclust
from dclust.engine.inputs import as_points
from dclust.engine.local_points import LocalPoints
from dclust.methods.plan import Plan
from dclust.methods.registry import METHODS, method_named
from tests.command import dclust as command
from tests.command import summary_of
from tests.samples import blobs, frame, in_parts, labels_in, split, write, write_parts

SETTINGS = {"maxmin": {"theta": 0.3}, "meanshift": {"quantile": 0.25}}
"""Where the defaults do not suit three blobs."""


def estimator_of(name):
    if name == "canopy-kmeans":
        return dclust.KMeans(3, init=dclust.Canopy())
    k_setting = method_named(name).k_setting
    settings = SETTINGS.get(name, {}) | ({k_setting: 3} if k_setting else {})
    return getattr(dclust, METHODS[name].estimator)(**settings)


ESTIMATORS = {name: estimator_of(name) for name in METHODS}
SOURCE = np.arange(600) % 3
ROWS = np.array([[0, 0], [12, 1], [5, 10]])[SOURCE] + blobs(600, 2, 1, 0.6)[0]
EXCUSED = {
    f"check_sample_weight_equivalence_on_{kind}_data": "seeding is by position, as in scikit-learn"
    for kind in ("dense", "sparse")
}
every = pytest.mark.parametrize("name", METHODS)


def fit_files(name, data, out, **options):
    chosen = SETTINGS.get(name, {})
    k = 3 if method_named(name).k_setting else None
    return dclust.fit(data, out, k, method=name, settings=chosen, scale="none", **options)


def assert_same(name, first, second):
    np.testing.assert_allclose(
        first, second, rtol=0 if method_named(name).is_exact else 1e-9, atol=0
    )


@pytest.mark.filterwarnings("ignore::dclust.FewerClustersWarning")
@parametrize_with_checks(list(ESTIMATORS.values()), expected_failed_checks=lambda _: EXCUSED)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@every
def test_the_estimator_has_the_settings_and_defaults_of_its_method(name):
    kind = type(ESTIMATORS[name])
    defaults = {field.name: field.default for field in fields(kind._method_class)}
    assert defaults.items() <= kind().get_params().items()


@every
def test_any_split_gives_the_same_clusters(name):
    whole = clone(ESTIMATORS[name]).fit(ROWS)
    assert adjusted_rand_score(SOURCE, whole.labels_) > 0.8
    for form in (in_parts(ROWS, 7), split(ROWS, 0, 1, 599), dd.from_pandas(frame(ROWS), 3)):
        model = clone(ESTIMATORS[name]).fit(form)
        assert_same(name, model.cluster_centers_, whole.cluster_centers_)
        np.testing.assert_array_equal(model.labels_.compute(), whole.labels_)


@every
def test_fractional_weights_give_the_same_fit_on_any_split(name):
    weights = 0.5 + np.random.default_rng(0).random(600)
    whole, parts = (
        clone(ESTIMATORS[name]).fit(form, sample_weight=weights)
        for form in (ROWS, split(ROWS, 77, 301))
    )
    assert_same(name, parts.cluster_centers_, whole.cluster_centers_)
    if method_named(name).is_exact:
        for finding in whole._read_only:
            np.testing.assert_equal(getattr(parts, finding), getattr(whole, finding), finding)


@pytest.mark.parametrize("starts", [[0], [0, 1, 250]])
@every
def test_a_sample_on_the_driver_gives_the_clusters_that_dask_does(name, starts):
    plan = Plan.of(name, 3 if method_named(name).k_setting else None, SETTINGS.get(name, {}))
    on_dask, local = (
        plan.run(points, 0).model for points in (as_points(ROWS), LocalPoints(ROWS, starts=starts))
    )
    assert_same(name, local.centers, on_dask.centers)
    np.testing.assert_array_equal(local.assign(ROWS).values, on_dask.assign(ROWS).values)


@every
def test_dask_tells_two_fits_with_the_same_parameters_apart(name):
    first, second = (clone(ESTIMATORS[name]).fit(rows) for rows in (ROWS, -ROWS))
    lazy = [
        in_parts(ROWS, 2).map_blocks(model.predict, drop_axis=1, meta=np.empty(0, np.int32))
        for model in (first, second)
    ]
    np.testing.assert_array_equal(dask.compute(*lazy), [first.predict(ROWS), second.predict(ROWS)])


@every
def test_rows_of_weight_zero_are_labelled_but_shape_nothing(name):
    rows, weights = (
        np.vstack([ROWS, ROWS[:40] + 500]),
        np.append(1 + np.arange(600) // 7 % 2, [0] * 40),
    )
    model = clone(ESTIMATORS[name]).fit(rows, sample_weight=weights)
    assert len(model.labels_) == 640
    assert model.cluster_centers_.max() < 100
    assert adjusted_rand_score(SOURCE, model.labels_[:600]) > 0.6


@pytest.mark.parametrize(
    ("factor", "dtype"), [(1e-7, "f8"), (1e7, "f8"), (1e-22, "f4"), (1e19, "f4")]
)
@every
def test_the_unit_of_the_data_does_not_matter(name, factor, dtype):
    forms = ROWS, (ROWS * factor).astype(dtype)
    plain, scaled = (clone(ESTIMATORS[name]).fit(rows).labels_ for rows in forms)
    assert adjusted_rand_score(plain, scaled) > 0.99


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("factor", "weight"), [(6e98, 4e79), (1e-100, 1e-80)])
@every
def test_values_and_weights_work_up_to_their_limits(name, factor, weight):
    weights = weight * (1 + np.arange(600) // 7 % 2)
    labels = clone(ESTIMATORS[name]).fit(ROWS * factor, sample_weight=weights).labels_
    assert adjusted_rand_score(SOURCE, labels) > 0.6


@pytest.mark.parametrize("slight", [1e-100, 1e-300])
@every
def test_weights_that_are_slight_beside_the_others_do_no_harm(name, slight):
    weights = np.where(np.arange(600) % 2, 1e30, slight)
    labels = clone(ESTIMATORS[name]).fit(ROWS, sample_weight=weights).labels_
    assert adjusted_rand_score(SOURCE, labels) > 0.5


@every
def test_values_and_weights_too_small_to_measure_are_refused(name):
    with pytest.raises(dclust.InputError, match="limit of 1e-100"):
        clone(ESTIMATORS[name]).fit(np.column_stack([ROWS * 1e-200, np.ones(600)]))
    with pytest.raises(dclust.InputError, match="limit of 1e-80"):
        clone(ESTIMATORS[name]).fit(ROWS, sample_weight=np.full(600, 1e-300))


@every
def test_settings_may_be_numpy_scalars(here, name):
    defaults = {field.name: field.default for field in fields(method_named(name))}
    settings = {key: np.array(value)[()] for key, value in defaults.items() if value is not None}
    if "min_samples" in defaults:
        settings["min_samples"] = np.int64(4)
    k, data = np.int64(3) if method_named(name).k_setting else None, write("t.parquet", frame(ROWS))
    options = {"seed": np.int64(1), "pca": np.int64(2), "report": False}
    summary = dclust.fit(data, "out", k, method=name, settings=settings, **options)
    assert summary == json.loads(Path("out/summary.json").read_text())


@pytest.mark.filterwarnings("ignore::dclust.FewerClustersWarning")
@every
def test_two_distinct_rows_give_two_clusters_at_most(name):
    model = clone(ESTIMATORS[name]).fit(np.float32([[0, 0], [9, 9]] * 20))
    assert np.isfinite(model.cluster_centers_).all()
    assert set(model.labels_) == set(range(len(model.cluster_centers_))) <= {0, 1}


@every
def test_files_give_the_estimators_model_which_reloads_predicts_and_is_scored(here, name):
    table, expected = frame(ROWS).assign(truth=SOURCE), clone(ESTIMATORS[name]).fit(ROWS)
    summary = fit_files(name, write_parts("data", table, 3), "out", exclude="truth")
    np.testing.assert_array_equal(labels_in("out")["cluster"], expected.labels_)
    np.testing.assert_array_equal(dclust.load("out").predict(table), expected.labels_)
    assert summary["rows"] == sum(summary["sizes"]) + summary["noise"] == 600
    assert command("predict", "out", "data", "--out", "again").exit_code == 0
    assert labels_in("again").equals(labels_in("out").drop(columns="kind", errors="ignore"))
    scores = summary_of("evaluate", "out", "data", "--truth", "truth")
    assert scores["adjusted_rand"] == pytest.approx(adjusted_rand_score(SOURCE, expected.labels_))
    assert "Segments" in Path("out/report.html").read_text()
    document = json.loads(Path("out/model.json").read_text())
    for key, value in document["fitted"].items():
        if isinstance(value, dict):
            cut = value | {"shape": [0], "values": []}
            Path("out/model.json").write_text(
                json.dumps(document | {"fitted": document["fitted"] | {key: cut}})
            )
            print(f"With {key} cut short, the model must not be sound.")
            with pytest.raises(dclust.InputError, match="damaged"):
                dclust.load("out")


@every
def test_the_command_needs_no_option_but_the_method_and_copes_with_dropped_rows(here, name):
    table = frame(ROWS).assign(x0=lambda t: t["x0"].mask(t.index < 5))
    summary = summary_of(
        "fit", write("t.parquet", table), "--method", name, "--missing", "drop", "--out", "o"
    )
    assert summary["k"] == 3 or not method_named(name).k_setting
    assert (summary["dropped"], labels_in("o")["cluster"][:5].tolist()) == (5, [-1] * 5)


@pytest.mark.slow
def test_worker_processes_give_the_results_of_threads(here):
    rows = np.tile(ROWS, (60, 1)) + blobs(36_000, 2, 1, 0.2)[0]
    data, found = write_parts("data", frame(rows), 3), {}
    for workers in (None, 2):
        with dclust.open_scheduler(workers):
            for name in METHODS:
                centers = fit_files(name, data, name, report=False)["centers"]
                first = found.setdefault(name, (centers, labels_in(name)["cluster"]))
                assert_same(name, centers, first[0])
                assert labels_in(name)["cluster"].equals(first[1]), name
