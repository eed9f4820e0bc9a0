"""Cluster a folder of Parquet files with k-means, and print the segments.

python jobs/kmeans_parquet.py dclust-demo/customers --out result -k 5 --id customer_id
"""

import argparse

import pandas as pd

import dclust


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", help="a Parquet file, folder, glob or URL")
    parser.add_argument("--out", required=True, help="the result folder")
    parser.add_argument("-k", type=int, default=8, help="the number of clusters")
    parser.add_argument("--id", help="the column that names each row")
    parser.add_argument("--workers", type=int, help="run on this many local processes")
    parser.add_argument("--scheduler", help="run on the Dask cluster at this address")
    args = parser.parse_args()

    try:
        with dclust.open_scheduler(args.workers, args.scheduler):
            summary = dclust.fit(args.input, args.out, args.k, id=args.id)
    except dclust.InputError as error:
        parser.exit(2, f"Error: {error}\n")

    segments = pd.DataFrame(summary["centers"], summary["cluster_ids"], summary["features"])
    segments.insert(0, "rows", summary["sizes"], allow_duplicates=True)
    print(segments.round(2).to_string())


if __name__ == "__main__":  # worker processes import this file
    main()
