"""Let canopies find the number of segments, and refine them with k-means.

python jobs/canopy_kmeans.py dclust-demo/customers --out result --id customer_id
"""

import argparse

import dclust


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", help="a Parquet file, folder, glob or URL")
    parser.add_argument("--out", required=True, help="the result folder")
    parser.add_argument("--t2", type=float, help="the tight distance; by default, estimated")
    parser.add_argument("--id", help="the column that names each row")
    parser.add_argument("--workers", type=int, help="run on this many local processes")
    parser.add_argument("--scheduler", help="run on the Dask cluster at this address")
    args = parser.parse_args()

    try:
        with dclust.open_scheduler(args.workers, args.scheduler):
            summary = dclust.fit(
                args.input, args.out, method="canopy-kmeans", settings={"t2": args.t2}, id=args.id
            )
    except dclust.InputError as error:
        parser.exit(2, f"Error: {error}\n")

    print(f"T2={summary['t2']:.3g} gave {summary['canopies']} canopies.")
    print(f"{summary['k']} were large enough to seed a segment. Sizes: {summary['sizes']}")


if __name__ == "__main__":  # worker processes import this file
    main()
