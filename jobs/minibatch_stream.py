"""Learn from the files that are new in a folder, and label them. Safe to run again and again.

python jobs/minibatch_stream.py dclust-demo/customers --state state -k 5 --id customer_id
"""

import argparse

import dclust


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="where Parquet files arrive")
    parser.add_argument("--state", required=True, help="keeps the model and the labels")
    parser.add_argument("-k", type=int, default=8, help="the number of clusters")
    parser.add_argument("--half-life", type=float, help="in rows; by default nothing fades")
    parser.add_argument("--id", help="the column that names each row")
    parser.add_argument("--workers", type=int, help="run on this many local processes")
    parser.add_argument("--scheduler", help="run on the Dask cluster at this address")
    args = parser.parse_args()

    try:
        files = dclust.Stream(args.folder, args.state, args.k, half_life=args.half_life, id=args.id)
        with dclust.open_scheduler(args.workers, args.scheduler), files:
            summary = files.drain()
    except dclust.InputError as error:
        parser.exit(2, f"Error: {error}\n")

    print(f"{summary['rows']:,} rows from {summary['consumed']:,} files so far.")
    for cluster, size in zip(summary["cluster_ids"], summary["sizes"], strict=True):
        print(f"cluster {cluster}: {size:,} rows")


if __name__ == "__main__":  # worker processes import this file
    main()
