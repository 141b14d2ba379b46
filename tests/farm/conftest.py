from tests.farm.toolchains import releases
from tests.farms import fleet, site
from tests.servers import database_url, own_postgres, postgres, redis

__all__ = ["database_url", "fleet", "own_postgres", "postgres", "redis", "releases", "site"]
