"""Which schema a database has, and bringing it up to date. Alembic is slow to load, so only an upgrade loads it."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Column, Connection, MetaData, String, Table, func, inspect, select

from trtfarm import __version__
from trtfarm.core.errors import FarmError
from trtfarm.db import schema
from trtfarm.db.database import Database

if TYPE_CHECKING:
    from alembic.config import Config

MIGRATIONS = Path(__file__).parent / "migrations"
VERSION_TABLE = "trtfarm_version"
_SETUP_LOCK = 0x7472_7466

_version = Table(VERSION_TABLE, MetaData(), Column("version_num", String(32), primary_key=True))


def known() -> list[str]:
    """Every revision, oldest first. A migration's file name starts with its revision."""
    return sorted(file.name[:4] for file in (MIGRATIONS / "versions").glob("[0-9][0-9][0-9][0-9]_*.py"))


def stored(conn: Connection) -> str | None:
    return conn.scalar(select(_version.c.version_num)) if inspect(conn).has_table(VERSION_TABLE) else None


def require_current(database: Database) -> None:
    with database.read() as conn:
        found = stored(conn)
    if found is None:
        with database.write() as conn:
            found = _lock(conn) or _create(conn, database)
    _refuse_newer(database, found)
    if found != known()[-1]:
        raise FarmError(
            f"the database at {database} is from an older trtfarm. Back it up, and run `trtfarm db upgrade`"
        )


def upgrade(database: Database) -> tuple[str | None, str]:
    """Migrate in one transaction. Gives the revisions before and after."""
    from alembic import command

    with database.migrating() as conn:
        before = _lock(conn)
        if before is None:
            _create(conn, database)
        else:
            _refuse_newer(database, before)
            command.upgrade(alembic_config(conn), "head")
    return before, known()[-1]


def alembic_config(conn: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": conn})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def _lock(conn: Connection) -> str | None:
    """Wait for whoever else is changing the schema, and give the revision that they left."""
    if conn.dialect.name == "postgresql":
        conn.execute(select(func.pg_advisory_xact_lock(_SETUP_LOCK)))
    return stored(conn)


def _create(conn: Connection, database: Database) -> str:
    metadata = schema.whole()
    if taken := sorted(metadata.tables.keys() & inspect(conn).get_table_names()):
        raise FarmError(f"the database at {database} has another program's table {taken[0]}. Give trtfarm its own")
    metadata.create_all(conn, checkfirst=False)
    _version.create(conn)
    conn.execute(_version.insert().values(version_num=known()[-1]))
    return known()[-1]


def _refuse_newer(database: Database, revision: str) -> None:
    if revision not in known():
        raise FarmError(
            f"the database at {database} was made by a newer trtfarm (schema {revision}; trtfarm {__version__} "
            f"knows up to {known()[-1]}). Upgrade trtfarm here"
        )
