"""The headline: the default commands on the customers tables, beside pandas with scikit-learn."""

import statistics

import numpy as np

from tests.benchmarks import peers
from tests.benchmarks.customer_tables import CUSTOMERS, table_in
from tests.benchmarks.duels import HEADINGS, Duels, cells
from tests.benchmarks.harness import table
from tests.benchmarks.workspace import cost

TABLES = ["customers", "customers-mixed", "customers-csv"]


def report(bench):
    duels = Duels(bench.harness, bench.workspace.folder)
    sources = {name: table_in(bench.workspace, name) for name in TABLES}
    peers_fits = {}

    def lines():
        for name, source in sources.items():
            ours, peers_fits[name] = duels.fit(source, CUSTOMERS.k)
            passes = max(each.value["passes"] for each in ours) if ours[0].value else ""
            yield "fit", name, *cells(ours, peers_fits[name]), passes
        for name, source in sources.items():
            yield "predict", name, *cells(*duels.predict(source, CUSTOMERS.k)), ""

    table("Default commands", ["Command", "Table", *HEADINGS, "Passes"], lines())
    _same_preparation(bench, duels, sources["customers"], peers_fits["customers"])
    _workers(duels, sources["customers"])


def keep_standardised(source, path):
    """Save the rows as the peer prepares them. Returns the columns' means and deviations."""
    frame = peers.read(source)
    np.save(path, peers.prepared(frame))
    numbers = frame.select_dtypes("number")
    numbers = numbers.fillna(numbers.median())
    return numbers.mean().to_numpy(), numbers.std(ddof=0).to_numpy()


def _same_preparation(bench, duels, source, theirs):
    path = bench.workspace.folder / "standardised.npy"
    means, deviations = bench.harness.call(keep_standardised, source, path).value
    options = "-k", CUSTOMERS.k, "--scale", "standard"
    ours = [duels.dclust("fit", source, *options, "--seed", seed) for seed in range(len(theirs))]
    centers = {
        "dclust --scale standard": [(each.value["centers"] - means) / deviations for each in ours],
        "The peer": [each.value for each in theirs if not each.failure],
    }
    lines = [
        (name, f"{statistics.median(cost(path, each) for each in fits):.5g}")
        for name, fits in centers.items()
        if fits
    ]
    table("The same preparation of customers", ["", "Median SSE"], lines)
    path.unlink()


def _workers(duels, source):
    """The summary's own seconds leave out imports, and the start of the workers."""
    fit = "fit", source, "-k", CUSTOMERS.k
    sides = duels.race(lambda _: duels.dclust(*fit), lambda _: duels.dclust(*fit, "--workers", 2))
    seconds = [statistics.median(each.value["seconds"] for each in side) for side in sides]
    line = *(f"{each:.2f}" for each in seconds), f"{seconds[1] / seconds[0]:.2f}"
    table("A fit of customers, start-up aside", ["Threads, s", "2 workers, s", "Times"], [line])
