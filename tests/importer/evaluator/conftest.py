import pytest

from tests.importer.evaluator.networks import Net


@pytest.fixture
def net():
    return Net()
