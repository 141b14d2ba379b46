from tests.farm.toolchains import releases
from tests.farms import site

__all__ = ["releases", "site"]
