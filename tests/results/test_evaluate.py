import numpy as np
import pytest
from sklearn import metrics

import dclust
from tests.command import dclust as run
from tests.command import summary_of
from tests.samples import blobs, frame, labels_in, write, write_parts

ROWS, SOURCE = blobs(spread=5)


def test_the_scores_are_scikit_learns_on_the_prepared_rows(here):
    table = frame(ROWS).assign(kind=[f"kind {n}" for n in SOURCE])
    fitted = dclust.fit(write_parts("data", table, 3), "out", 5, exclude="kind")
    scores = summary_of("evaluate", "out", "data", "--truth", "kind")
    labels, scaled = labels_in("out")["cluster"], (ROWS - ROWS.mean(axis=0)) / ROWS.std(axis=0)
    for name in ("silhouette", "calinski_harabasz", "davies_bouldin"):
        assert scores[name] == pytest.approx(
            getattr(metrics, f"{name}_score")(scaled, labels), 1e-9
        )
    for name in ("adjusted_rand", "v_measure", "adjusted_mutual_info"):
        assert scores[name] == pytest.approx(
            getattr(metrics, f"{name}_score")(SOURCE, labels), 1e-9
        )
    assert (scores["sse"], scores["mean_distortion"] * 600) == pytest.approx((fitted["sse"],) * 2)
    assert "adjusted_rand" in run("evaluate", "out", "data", "--truth", "kind").stdout


def test_a_class_is_one_whatever_type_each_file_gives_it_and_gaps_are_counted(here):
    write("data/a.parquet", {"x": [0.0, 9], "t": [1, 2]})
    write("data/b.parquet", {"x": [0.1, 9.1, 5, None], "t": [1.0, 2.0, np.nan, 1]})
    dclust.fit("data", "out", 2, columns="x", missing="drop")
    scores = dclust.evaluate("out", "data", truth="t")
    assert (scores["adjusted_rand"], scores["without_truth"], scores["dropped"]) == (1, 1, 1)


def test_noise_is_a_class_of_its_own_and_one_cluster_has_no_silhouette(here):
    data = write("t.parquet", {"x": [*range(0, 18, 2), 1000], "t": [*"a" * 9, "b"]})
    dclust.fit(data, "out", 1, outliers=0.1)
    scores = summary_of("evaluate", "out", data, "--truth", "t")
    assert (scores["noise"], scores["v_measure"], scores["silhouette"]) == (1, 1, None)
    assert run("evaluate", "out", data, "--truth", "nope").exit_code == 2
