import pytest

from tests.db.ledger import Ledger
from tests.farms import fleet, site
from tests.server.browsing import chromium, expect, page, visit
from tests.server.served import mixed_models, open_served
from tests.servers import database_url, own_postgres, postgres, redis

__all__ = ["chromium", "database_url", "expect", "fleet", "own_postgres", "page", "postgres", "redis", "site", "visit"]


@pytest.fixture
def served(tmp_path):
    """A server before an empty farm."""
    with open_served(tmp_path) as made:
        yield made


@pytest.fixture
def ledger(served):
    """Plays the workers of the farm behind `served`."""
    return Ledger(served.site.farm)


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A server whose batch-1 has ended. Tests share it, so they leave that batch and its names as they are."""
    folder = tmp_path_factory.mktemp("built")
    with open_served(folder) as made:
        made.farm("submit").submit(mixed_models(folder / "models"))
        made.build()
        made.jobs = {job.name: job for job in made.site.farm.status("batch-1").jobs}
        yield made
