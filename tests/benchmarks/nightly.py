"""The nightly job: its speed on many orders, and its steadiness over 60 nights of a real shop."""

import shutil
from datetime import date, timedelta
from functools import partial

import numpy as np

from tests.benchmarks.duels import HEADINGS, Duels, cells
from tests.benchmarks.harness import table

FIRST = date(2025, 1, 1)


def make_orders(rows, text_ids, seed, folder):
    import pandas as pd

    rng = np.random.default_rng(seed)
    customers = rows // 10
    price, part = rng.lognormal(3, 0.7, customers), rows // 20
    folder.mkdir()
    for n in range(20):
        buyer = (customers * rng.random(part) ** 1.5).astype(np.int64)
        seconds = np.sort(rng.integers(n * 18 * 86_400, (n + 1) * 18 * 86_400, part))
        orders = {"customer": buyer, "order": np.arange(part) + n * part}
        orders["at"] = np.datetime64(FIRST, "s") + seconds
        orders["amount"] = (price[buyer] * rng.lognormal(0, 0.4, part)).round(2)
        if text_ids:
            orders["customer"] = np.char.mod("C%09d", orders["customer"])
            orders["order"] = np.char.mod("O%010d", orders["order"])
        pd.DataFrame(orders).to_parquet(folder / f"part-{n}.parquet")


def with_pandas(folder, as_of, out):
    import pandas as pd
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import scale

    lines = pd.read_parquet(folder)
    lines = lines[lines["at"] < pd.Timestamp(as_of + timedelta(1))]
    orders = lines.groupby(["customer", "order"], sort=False).agg({"at": "max", "amount": "sum"})
    orders["bought"] = orders["amount"] > 0
    orders["at"] = orders["at"].where(orders["bought"])
    rfm = orders.groupby("customer").agg({"at": "max", "bought": "sum", "amount": "sum"}).dropna()
    recency = (pd.Timestamp(as_of) - rfm["at"].dt.normalize()).dt.days
    rows = np.column_stack([recency, np.log1p(rfm[["bought", "amount"]].clip(lower=0))])
    rfm.assign(cluster=KMeans(5, random_state=0).fit_predict(scale(rows))).to_parquet(out)


def duel(bench, rows, text_ids, seed=0):
    """A night that follows another, so that it has the join and the gates too."""
    from tests.nights import job_text

    home = bench.workspace.folder
    name = f"orders-{rows}-{'text' if text_ids else 'integer'}-{seed}"
    orders = bench.workspace.made(name, partial(make_orders, rows, text_ids, seed))
    job = home / "job.toml"
    job.write_text(job_text(orders, model={"k": 5}))
    last = FIRST + timedelta(359)

    def night(day):
        return bench.harness.command("-m", "dclust", "run", job, "--as-of", day)

    def next_night(_):
        shutil.rmtree(home / "store", ignore_errors=True)
        night(last - timedelta(1))
        return night(last)

    return Duels(bench.harness, home).race(
        next_night, lambda _: bench.harness.call(with_pandas, orders, last, home / "o.pq")
    )


def against_pandas(bench):
    rows = int(20_000_000 * bench.workspace.fraction)
    lines = ((ids, *cells(*duel(bench, rows, ids == "text"))) for ids in ("text", "integer"))
    table(f"A night of {rows:,} orders", ["Ids", *HEADINGS], lines)


def sixty_nights(home):
    import pandas as pd
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import scale

    import dclust
    from tests.nights import RETAIL, customer_file, job_text

    source, nights = customer_file("online_retail.parquet"), []
    shutil.rmtree(home / "replay", ignore_errors=True)
    text = job_text(source, "CustomerID", "replay", rfm=RETAIL, model={"k": 5})
    (home / "replay.toml").write_text(text)
    for day in pd.date_range("2011-10-11", "2011-12-09").date:
        summary = dclust.run(home / "replay.toml", as_of=day)
        rfm = pd.read_parquet(f"{summary['path']}/labels")
        rows = np.column_stack([rfm["recency"], np.log1p(rfm[["frequency", "monetary"]].clip(0))])
        best = KMeans(5, n_init=20, random_state=0).fit(scale(rows)).inertia_
        if summary["changes"]:
            nights.append((summary["changes"]["moved_share"], summary["sse"] / best - 1))
    return np.array(nights).T


def replay(bench):
    outcome = bench.harness.call(sixty_nights, bench.workspace.folder)
    names = "Customers who change segment", "Cost above scikit-learn's best of 20"
    lines = (
        [(outcome.failure, "", "")]
        if outcome.failure
        else [
            (name, f"{np.median(values):.2%}", f"{values.max():.2%}")
            for name, values in zip(names, outcome.value, strict=True)
        ]
    )
    table("60 nights of Online Retail, k=5", ["", "Median night", "Worst night"], lines)
