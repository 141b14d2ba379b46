"""The tables, one module for each subject. Times are seconds since 1970, on the database's clock."""

import pkgutil
from functools import cache
from importlib import import_module

from sqlalchemy import MetaData

from trtfarm.db.schema.base import metadata


@cache
def whole() -> MetaData:
    """The metadata, with every module of this package loaded into it."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return metadata
