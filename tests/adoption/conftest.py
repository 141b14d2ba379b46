from tests.farms import site
from tests.s3_server import s3

__all__ = ["s3", "site"]
