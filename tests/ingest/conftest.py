import pytest

from foveola.lab.dicom_writer import to_dataset
from tests.ingest.files import small_scan, write_export


@pytest.fixture
def scan():
    return small_scan()


@pytest.fixture
def dataset(scan):
    return to_dataset(scan)


@pytest.fixture
def export(tmp_path, scan):
    return write_export(tmp_path / "export", scan)


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Save a dataset to a new file, and give its path."""

    def save(dataset):
        path = tmp_path_factory.mktemp("dicom") / "scan.dcm"
        dataset.save_as(path, enforce_file_format=True)
        return path

    return save
