from tests.farms import site  # noqa: F401
from tests.servers import postgres  # noqa: F401
