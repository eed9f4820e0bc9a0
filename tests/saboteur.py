"""The command line, but at some moment of the run it sends a signal to some processes.

Its first argument is (moment, signal, pids). A moment is a stage and which of its reports, or None
and which of all; then seconds to wait. Pid 0 is this process.
"""

import ast
import os
import sys
import threading
from collections import Counter

from dclust.cli.main import main
from dclust.engine import progress

(stage, number, delay), signal, pids = ast.literal_eval(sys.argv.pop(1))
seen = Counter()


def strike():
    print("Struck.", flush=True)
    for pid in pids:
        os.kill(pid or os.getpid(), signal)


def listen(update):
    if update.stage == "Searching" and stage is None:  # hundreds of reports, with the cluster idle
        return
    seen.update([None, update.stage])
    if seen[stage] == number and stage in (None, update.stage):
        timer = threading.Timer(delay, strike)
        timer.daemon = True
        timer.start() if delay else strike()


with progress.listening(listen):
    main()
