from tests.farms import fleet, site
from tests.server.conftest import built, served
from tests.servers import database_url, postgres, redis

__all__ = ["built", "database_url", "fleet", "postgres", "redis", "served", "site"]
