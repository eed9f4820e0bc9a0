"""Segment customers from their orders, as cron would every night, and print the segments.

python jobs/nightly_segmentation.py --make-orders --nights 3
"""

import argparse
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

import dclust


def make_orders(folder: Path, last_day: date, days: int = 365, customers: int = 20_000) -> None:
    """Made-up orders of customers who join, buy at their own pace, and in time leave."""
    rng = np.random.default_rng(0)
    pace, price = rng.lognormal(-3.8, 1, customers), rng.lognormal(2.5, 0.6, customers)
    joins = rng.uniform(-days, days, customers)
    leaves = joins + rng.exponential(days, customers)
    odds = rng.random((days, customers)) < pace
    day, buyer = np.nonzero(odds & (joins < (n := np.arange(days)[:, None])) & (n < leaves))
    first = np.datetime64(last_day - timedelta(days - 1), "s")
    orders = pd.DataFrame({"order_id": np.arange(len(day)), "customer_id": buyer})
    orders["ordered_at"] = first + day * 86_400 + rng.integers(86_400, size=len(day))
    orders["quantity"], orders["price"] = rng.integers(1, 6, len(day)), price[buyer].round(2)
    folder.mkdir()  # never into a folder of real orders
    orders.to_parquet(folder / "orders.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", nargs="?", default=str(Path(__file__).with_suffix(".toml")))
    parser.add_argument("--make-orders", action="store_true", help="fill orders/ beside the job")
    parser.add_argument("--nights", type=int, default=1, help="run this many, up to yesterday's")
    parser.add_argument("--workers", type=int, help="run on this many local processes")
    parser.add_argument("--scheduler", help="run on the Dask cluster at this address")
    args = parser.parse_args()

    today = datetime.now(UTC).date()
    if args.make_orders and not (folder := Path(args.job).parent / "orders").exists():
        make_orders(folder, today - timedelta(1))
    try:
        with dclust.open_scheduler(args.workers, args.scheduler):
            for ago in range(max(1, args.nights), 0, -1):
                summary = dclust.run(args.job, as_of=today - timedelta(ago))
                print(summary["run"], summary["status"])
    except dclust.InputError as error:
        parser.exit(2, f"Error: {error}\n")
    except dclust.GateError as refusal:
        parser.exit(3, f"Refused: {refusal}\n")

    segments = {"name": summary["names"], "customers": summary["sizes"]}
    print(pd.DataFrame(segments, summary["cluster_ids"]).to_string())
    print(f"The report is {summary['path']}/report.html")


if __name__ == "__main__":  # worker processes import this file
    main()
