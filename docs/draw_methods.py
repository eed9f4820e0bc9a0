"""Draw methods.png: every method on a few shapes. Run it as `python docs/draw_methods.py`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn import datasets
from sklearn.preprocessing import scale

from dclust.engine.inputs import as_points
from dclust.kernels.buffers import Array
from dclust.methods.plan import Plan
from dclust.methods.registry import METHODS, method_named
from dclust.report.page import colour

ROWS = 1500


def shapes() -> dict[str, tuple[Array, int]]:
    round_ones = datasets.make_blobs(ROWS, centers=[[0, 0], [7, 0], [3, 6]], random_state=0)[0]
    uneven = datasets.make_blobs(
        ROWS, centers=[[0, 0], [6, 0], [11, 3]], cluster_std=[0.5, 2, 0.5], random_state=0
    )[0]
    return {
        "Round": (round_ones, 3),
        "Long": (round_ones @ [[1, 0.65], [0.65, 1]], 3),
        "Uneven": (uneven, 3),
        "Moons": (datasets.make_moons(ROWS, noise=0.06, random_state=0)[0], 2),
        "Rings": (datasets.make_circles(ROWS, factor=0.4, noise=0.05, random_state=0)[0], 2),
    }


def main() -> None:
    half, sets = -(-len(METHODS) // 2), shapes()
    figure = Figure(figsize=(13, 11), layout="constrained")
    panels = figure.subplots(half, 2 * len(sets), subplot_kw={"xticks": [], "yticks": []})
    for panel in panels.flat:
        panel.set_frame_on(False)
    for number, method in enumerate(METHODS):
        line = panels[number % half, number // half * len(sets) :]
        line[0].set_ylabel(method, fontsize=11, fontweight="bold")
        for panel, (title, (rows, k)) in zip(line, sets.items(), strict=False):
            plan = Plan.of(method, k if method_named(method).k_setting else None, {})
            labels = plan.run(as_points(rows := scale(rows)), 0).model.measure(rows).labels
            panel.scatter(*rows.T, s=3, linewidths=0, c=np.array([*map(colour, labels)]))
            panel.set_title(title if number % half == 0 else "")
    figure.savefig(Path(__file__).with_name("methods.png"), dpi=80)


if __name__ == "__main__":
    main()
