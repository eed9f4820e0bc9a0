"""The whole job: 16 Parquet files to label files, at default settings, with imports."""

import os
import shutil
import statistics
from dataclasses import replace

from tests.benchmarks.duels import Duels
from tests.benchmarks.harness import megabytes, table
from tests.benchmarks.shapes import SHAPES
from tests.benchmarks.workspace import cost


def with_sklearn(source, out, k, seed):
    import pandas as pd
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import StandardScaler

    frame = pd.read_parquet(source)
    scaler = StandardScaler()
    model = KMeans(k, random_state=seed).fit(scaler.fit_transform(frame.drop(columns="id")))
    out.mkdir()
    frame[["id"]].assign(cluster=model.labels_).to_parquet(out / "labels.parquet")
    return scaler.inverse_transform(model.cluster_centers_)


def with_spark(source, out, k, seed):
    from pyspark.ml.clustering import KMeans
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession

    spark = (
        SparkSession.builder.master(f"local[{os.cpu_count()}]")
        .config("spark.driver.memory", "8g")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .getOrCreate()
    )
    frame = spark.read.parquet(str(source))
    assembler = VectorAssembler(inputCols=frame.columns[1:], outputCol="features")
    vectors = assembler.transform(frame).select("id", "features")
    model = KMeans(k=k, seed=seed, solver="block").fit(vectors)
    model.transform(vectors).select("id", "prediction").write.parquet(str(out))
    return model.clusterCenters()


def compare(bench, peer_name, peer, *, scaled):
    harness = bench.harness
    duels = Duels(harness, bench.workspace.folder)
    out = duels.out

    options = () if scaled else ("--scale", "none")

    def rows():
        for name in bench.shapes:
            source, k = bench.workspace.parquet(name), SHAPES[name].k

            def ours(seed, source=source, k=k):
                shutil.rmtree(out, ignore_errors=True)
                outcome = duels.dclust("fit", source, "-k", k, "--seed", seed, *options)
                return replace(outcome, value=outcome.value and outcome.value["centers"])

            def theirs(seed, source=source, k=k):
                shutil.rmtree(out, ignore_errors=True)
                return harness.call(peer, source, out, k, seed)

            runs = harness.race({"dclust": ours, peer_name: theirs}, lambda outcome: outcome.wall)
            for contender, outcomes in runs.items():
                middle, peak = outcomes[0], megabytes(max(each.peak for each in outcomes))
                if middle.failure:
                    yield name, contender, middle.failure, "", "", peak
                    continue
                sse = statistics.median(
                    cost(bench.workspace.array(name), o.value, scaled) for o in outcomes
                )
                ratio = middle.wall / runs["dclust"][0].wall
                yield name, contender, f"{middle.wall:.2f}", f"{ratio:.1f}", f"{sse:.5g}", peak

    headings = ["Shape", "", "Seconds", "Times dclust", "Median SSE", "Peak MB"]
    table("The whole job, Parquet to labels", headings, rows())
    shutil.rmtree(out, ignore_errors=True)


def against_sklearn(bench):
    compare(bench, "pandas and scikit-learn", with_sklearn, scaled=True)


def against_spark(bench):
    compare(bench, "Spark", with_spark, scaled=False)
