"""Each service's memory and CPU time, and what a scan adds to the store, as the chart runs them.

The soak test that holds these to the chart's limits measures them.
"""

import sys

import pytest

TEST = "tests/deploy/test_operations.py"

if __name__ == "__main__":
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CI", "1")  # so that a missing program fails it, and does not skip it
        sys.exit(pytest.main(["-m", "soak", "--capture=no", "--quiet", TEST]))
