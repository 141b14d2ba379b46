"""What every table shares."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import CheckConstraint, MetaData, text

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_N_name)s_fk",
        "uq": "%(table_name)s_%(column_0_N_name)s_unique",
        "ix": "%(table_name)s_%(column_0_N_name)s",
    }
)


def one_of(table: str, column: str, values: Iterable[str]) -> CheckConstraint:
    listed = ", ".join(f"'{value}'" for value in values)
    return CheckConstraint(f"{column} IN ({listed})", name=f"{table}_{column}_is_known")


def only(condition: str) -> dict[str, Any]:
    """The arguments that make an index partial."""
    return {"sqlite_where": text(condition), "postgresql_where": text(condition)}
