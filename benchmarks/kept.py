"""`@kept` shares a function's results among the benchmarks of one `make bench`. Alone, it does nothing."""

import os

from joblib import Memory

FOLDER_VARIABLE = "BENCHMARKS_KEPT"

kept = Memory(os.environ.get(FOLDER_VARIABLE), verbose=0).cache
