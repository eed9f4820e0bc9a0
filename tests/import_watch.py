"""Notes each module that is first imported inside a task, in the file that DCLUST_IMPORT_LOG names.

Run as a module, it is the command line. Preloaded into a worker, it watches that worker.
"""

import os
import sys
import threading
import traceback

# The frames under which Dask's schedulers run a task, and under which a pass over a sample runs.
TASK_FRAMES = {"execute_task", "_run_task", "_run_task_simple"}
SAMPLE_THREADS = "dclust_"


def inside_a_task():
    frames = {frame.f_code.co_name for frame, _ in traceback.walk_stack(None)}
    return frames & TASK_FRAMES or threading.current_thread().name.startswith(SAMPLE_THREADS)


class Watch:
    def find_spec(self, name, path=None, target=None):
        others = [finder for finder in sys.meta_path if finder is not self]
        # A library may look for an optional module that is not there, which loads nothing.
        if inside_a_task() and any(finder.find_spec(name, path, target) for finder in others):
            with open(os.environ["DCLUST_IMPORT_LOG"], "a") as log:
                print(name, file=log)


sys.meta_path.insert(0, Watch())

if __name__ == "__main__":
    from dclust.cli.main import main

    main()
