"""The data that benchmarks run on, made once in a folder, and the judge of their centres."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.benchmarks.shapes import SHAPES, draw


@dataclass(frozen=True)
class Workspace:
    """`fraction` cuts the rows of every shape, for a quick trial."""

    folder: Path
    fraction: float

    def rows(self, name):
        return int(SHAPES[name].rows * self.fraction)

    def made(self, name, make):
        """The path of a file or a folder, which `make(path)` writes unless it is there."""
        path = self.folder / name
        if not path.exists():
            draft = self.folder / f"draft-{os.getpid()}-{name}"
            make(draft)
            draft.rename(path)
        return path

    def array(self, name):
        """The path of a shape's rows as a .npy file."""
        rows = self.rows(name)
        return self.made(f"{name}-{rows}.npy", lambda path: np.save(path, draw(SHAPES[name], rows)))

    def parquet(self, name):
        """The same rows as 16 Parquet files."""
        parts = np.array_split(np.load(self.array(name), mmap_mode="r"), 16)
        return self._write(f"{name}-{self.rows(name)}", iter(parts))

    def long_parquet(self, name, rows):
        """`rows` rows of a shape, in files of a million, never all in memory."""
        starts = range(0, rows, 10**6)
        parts = (draw(SHAPES[name], min(10**6, rows - start), start) for start in starts)
        return self._write(f"{name}-long-{rows}", parts)

    def public(self, name):
        """The path of a public set's features as a .npy file, and its labels if it has any."""
        import pyarrow.parquet as pq

        if "DCLUST_DATA" not in os.environ:
            raise SystemExit("This suite needs the public data sets: set DCLUST_DATA.")
        source = pq.read_table(Path(os.environ["DCLUST_DATA"], "benchmarks", f"{name}.parquet"))
        path = self.folder / f"{name}.npy"
        features = [source[column] for column in source.column_names if column.startswith("x")]
        np.save(path, np.column_stack(features))
        return path, source["label"].to_numpy() if "label" in source.column_names else None

    def _write(self, name, parts):
        import pyarrow as pa
        import pyarrow.parquet as pq

        folder, start = self.folder / name, 0
        if not (folder / "_SUCCESS").exists():
            folder.mkdir(exist_ok=True)
            for number, part in enumerate(parts):
                columns = {f"x{index}": column for index, column in enumerate(part.T)}
                table = pa.table({"id": np.arange(start, start + len(part)), **columns})
                pq.write_table(table, folder / f"part-{number:04d}.parquet")
                start += len(part)
            (folder / "_SUCCESS").touch()
        return folder


def cost(path, centers, standardised=False):
    """The SSE in float64, by NumPy alone: no contender's own figure is trusted."""
    rows = np.load(path, mmap_mode="r")
    deviations = rows.std(axis=0, dtype=np.float64) if standardised else 1
    centers = np.asarray(centers, np.float64) / deviations
    total, step = 0.0, max(1, 2**20 // len(centers))
    for start in range(0, len(rows), step):
        part = rows[start : start + step].astype(np.float64) / deviations
        labels = ((centers**2).sum(axis=1) / 2 - part @ centers.T).argmin(axis=1)
        total += ((part - centers[labels]) ** 2).sum()
    return total
