import pytest

from tests.db.ledger import Ledger
from tests.servers import database_url, postgres
from trtfarm.client import Farm

__all__ = ["database_url", "postgres"]


@pytest.fixture
def farm(database_url, tmp_path):
    with Farm(database_url=database_url, home=tmp_path) as opened:
        yield opened


@pytest.fixture
def database(farm):
    return farm._backend.database


@pytest.fixture
def ledger(farm):
    return Ledger(farm)
