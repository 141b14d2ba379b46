from tests.farm.toolchains import releases
from tests.farms import fleet, site
from tests.servers import postgres, redis

__all__ = ["fleet", "postgres", "redis", "releases", "site"]
