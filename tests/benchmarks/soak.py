"""Each command many times over, two at once, as users start it. Every run must exit 0."""

import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from tests.benchmarks.harness import table
from tests.nights import job_text, shop_orders
from tests.samples import blobs, frame, write_parts

ROWS = 150_000
SECONDS = 120
COMMANDS = {
    "fit customers --out {out}": 200,
    "predict model customers --out {out}": 50,
    "run {out}.toml --as-of 2020-02-29": 50,
    "stream customers --state {out} -k 4 --once": 50,
}


def outcome(folder, command, number):
    out = f"{command.split()[0]}-{number}"
    Path(folder, f"{out}.toml").write_text(job_text("orders", store=out))
    call = [sys.executable, "-m", "dclust", *command.format(out=out).split()]
    try:
        done = subprocess.run(call, cwd=folder, capture_output=True, text=True, timeout=SECONDS)
    except subprocess.TimeoutExpired:
        return "hung"
    if done.returncode:
        print(done.stderr, file=sys.stderr)
    return "failed" if done.returncode else "exit 0"


def report(bench):
    ids = [f"C{number}" for number in np.random.default_rng(0).permutation(ROWS)]
    orders = shop_orders(ROWS)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        write_parts(Path(folder, "customers"), frame(blobs(ROWS, 4)[0]).assign(customer_id=ids), 4)
        write_parts(Path(folder, "orders"), orders.astype({"customer": str}), 4)
        outcome(folder, "fit customers --out model", 0)
        lines = []
        for command, runs in COMMANDS.items():
            runs = max(2, int(runs * bench.workspace.fraction))
            counts = Counter(pool.map(partial(outcome, folder, command), range(runs)))
            lines.append([command.split()[0], counts["exit 0"], counts["failed"], counts["hung"]])
    table("Repeated runs", ["Command", "Exit 0", "Failed", "Hung"], lines)
