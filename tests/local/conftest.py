from tests.farms import fleet, site
from tests.servers import database_url, postgres, redis

__all__ = ["database_url", "fleet", "postgres", "redis", "site"]
