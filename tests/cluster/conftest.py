import pytest

from tests import faults, servers
from tests.clusters import Cluster


@pytest.fixture(scope="package")
def s3():
    with servers.s3() as files:
        yield files


@pytest.fixture(scope="package")
def expected(s3):
    return faults.prepare("s3://bucket")


@pytest.fixture(scope="package")
def running(s3):
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(running):
    running.heal()
    return running


@pytest.fixture
def out(request):
    """A prefix for this test alone."""
    return "s3://bucket/" + "".join(filter(str.isalnum, request.node.name))
