"""Run the named benchmarks, each in a process of its own, and say how long each took.

One that fails does not stop the rest, but it fails the run.
"""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from tempfile import TemporaryDirectory

from benchmarks.kept import FOLDER_VARIABLE
from benchmarks.tables import table
from foveola.domain.threads import cores

# These read no clock, so they share the machine, with a core each. The longest start first.
UNTIMED = (
    *("training", "forest", "statistical", "longitudinal", "trends", "prior"),
    *("alignment", "cross_validation", "accuracy", "denoise", "corrections", "quality", "formats"),
)
NEED_FOLDS = {"cross_validation", "forest", "statistical", "prior"}
FIND_FOLDS = "from benchmarks.shared import fold_folders; fold_folders()"


def run(name, **variables):
    """Its name, seconds, exit status and output."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-u", "-m", f"benchmarks.{name}"],
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return name, time.perf_counter() - start, done.returncode, done.stdout


def run_all(names):
    with ThreadPoolExecutor(cores()) as pool:
        started = [pool.submit(run, name, OMP_NUM_THREADS="1") for name in UNTIMED if name in names]
        try:
            yield from (future.result() for future in as_completed(started))
        finally:
            pool.shutdown(cancel_futures=True)
    yield from (run(name) for name in names if name not in UNTIMED)


def main(names):
    if NEED_FOLDS & {*names} and subprocess.call([sys.executable, "-c", FIND_FOLDS]):
        return 2
    start, rows = time.perf_counter(), []
    for name, seconds, status, output in run_all(names):
        rows.append((name, f"{seconds:.0f} s", f"failed, with status {status}" if status else "done"))
        print("\n## {}: {}, {}".format(*rows[-1]), output.strip("\n"), sep="\n\n", flush=True)
    table(("Benchmark", "Time", "Result"), rows)
    print(f"{(time.perf_counter() - start) / 60:.1f} minutes on {cores()} cores")
    return int(any(result != "done" for *_, result in rows))


if __name__ == "__main__":
    with TemporaryDirectory() as os.environ[FOLDER_VARIABLE]:
        sys.exit(main(sys.argv[1:]))
