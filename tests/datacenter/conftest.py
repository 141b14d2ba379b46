from tests.farm.toolchains import releases
from tests.farms import site
from tests.servers import postgres

__all__ = ["postgres", "releases", "site"]
