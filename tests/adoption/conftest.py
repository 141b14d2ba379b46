from tests.farms import site
from tests.object_store import s3

__all__ = ["s3", "site"]
