"""The four benchmark tables: overlapping Gaussians, since separated blobs flatter pruning."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: int
    k: int


SHAPES = {
    "rfm": Shape(10_000_000, 4, 8),
    "tabular": Shape(4_000_000, 16, 32),
    "wide": Shape(1_000_000, 64, 256),
    "embed": Shape(100_000, 384, 1024),
}


def draw(shape, rows, part=0):
    """float32 rows from 4k Gaussians in up to 12 dimensions, rotated into the columns.

    Every part comes from the same mixture.
    """
    mixture = np.random.default_rng(0)
    dimensions, components = min(shape.columns, 12), 4 * shape.k
    means = mixture.normal(0, 1.5, (components, dimensions)).astype(np.float32)
    widths = mixture.uniform(0.5, 1.5, (components, 1)).astype(np.float32)
    shares = mixture.dirichlet(np.full(components, 2.0))
    rotation = np.linalg.qr(mixture.normal(size=(shape.columns, dimensions)))[0]

    rng = np.random.default_rng([1, part])
    source = rng.choice(components, rows, p=shares)
    latent = means[source] + widths[source] * rng.standard_normal((rows, dimensions), np.float32)
    table = latent @ rotation.T.astype(np.float32)
    if shape.columns > dimensions:
        table += np.float32(0.1) * rng.standard_normal(table.shape, np.float32)
    return table
