import pytest

from tests.deploy.cluster import api_server


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("kubernetes")) as client:
        yield client
