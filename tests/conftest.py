import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from foveola.ingest.stage import read_scan
from foveola.lab.phantom import Anatomy, phantom_visit
from foveola.lab.real_scans import interleaved_repeats, optovue_scan
from foveola.model.stage import load_model
from foveola.pipeline import segment_alone
from tests.gateway.servers import Backing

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


@pytest.fixture(scope="module")
def one_thread():
    """For tests that train. Beside another worker, torch's threads spend most of their time waiting."""
    usual = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(usual)


@pytest.fixture(scope="session")
def backing(tmp_path_factory):
    """NATS, PostgreSQL and S3."""
    with Backing(tmp_path_factory.mktemp("backing")) as servers:
        yield servers


@pytest.fixture(scope="session")
def model():
    return load_model()


@pytest.fixture(scope="session")
def phantom():
    """A right eye, scanned as a Spectralis would."""
    return phantom_visit(Anatomy(3))


@pytest.fixture(scope="session")
def single(phantom, model):
    return segment_alone(phantom.scan.pixels, phantom.scan.geometry, model)


@pytest.fixture(scope="session")
def real_volumes(data):
    """One volume of each of five eyes."""
    return {
        "healthy": read_scan(data / "spectralis-xml" / "healthy"),
        "amd": read_scan(data / "spectralis-xml" / "amd"),
        "rfsw": read_scan(data / "rfsw-rp" / "visit1"),
        "bonn": interleaved_repeats(data)[0],
        "optovue": optovue_scan(data),
    }
