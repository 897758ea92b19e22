import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real scans. Without it a test skips, except in CI, where it fails."""
    folder = os.environ.get("FOVEOLA_TEST_DATA")
    if folder and Path(folder).is_dir():
        return Path(folder)
    stop = pytest.fail if os.environ.get("CI") else pytest.skip
    return stop("FOVEOLA_TEST_DATA does not name the folder of real scans")
