from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect, text

from trtfarm.client import Farm, FarmError, Unavailable
from trtfarm.db import schema, versions
from trtfarm.db.database import Database


def invariants(conn):
    """What Alembic's comparison leaves out: checks, and the conditions of partial indexes."""
    found = inspect(conn)
    tables = schema.whole().tables
    checks = {(t, check["name"], check["sqltext"]) for t in tables for check in found.get_check_constraints(t)}
    indexes = {
        (t, index["name"], *(str(value) for value in index.get("dialect_options", {}).values()))
        for t in tables
        for index in found.get_indexes(t)
    }
    return checks, indexes


def test_the_migrations_make_the_schema(database):
    with database.write() as conn:
        created = invariants(conn)
        schema.whole().drop_all(conn)
        conn.execute(text(f"DROP TABLE {versions.VERSION_TABLE}"))
        command.upgrade(versions.alembic_config(conn), "head")
        context = MigrationContext.configure(conn, opts={"version_table": versions.VERSION_TABLE})
        assert compare_metadata(context, schema.whole()) == []
        assert invariants(conn) == created
        assert versions.stored(conn) == versions.known()[-1]


def test_many_may_set_up_a_new_database_at_once(database_url):
    with ThreadPoolExecutor(4) as pool:
        for opened in pool.map(Database.open, [database_url] * 4):
            with opened.read() as conn:
                assert versions.stored(conn) == versions.known()[-1]
            opened.close()


def test_an_older_database_waits_for_its_upgrade(database_url, tmp_path):
    first, *_, last = versions.known()
    old = Database(database_url)
    with old.write() as conn:
        command.upgrade(versions.alembic_config(conn), first)
    old.close()
    with Farm(database_url=database_url, home=tmp_path) as farm:
        with pytest.raises(FarmError, match="trtfarm db upgrade"):
            farm.status()
        assert farm.db_upgrade().model_dump() == {"before": first, "after": last}
        assert farm.status().jobs == []
        assert farm.db_upgrade().before == last


def test_a_newer_database_is_refused(farm, database):
    with database.write() as conn:
        conn.execute(text(f"UPDATE {versions.VERSION_TABLE} SET version_num = '9999'"))
    farm.close()
    for verb in (farm.status, farm.db_upgrade):
        with pytest.raises(FarmError, match="made by a newer trtfarm"):
            verb()


def test_another_programs_database_is_left_alone(database_url):
    other = Database(database_url)
    with other.write() as conn:
        conn.execute(text("CREATE TABLE jobs (x integer)"))
    other.close()
    with pytest.raises(FarmError, match="another program's table jobs"):
        Database.open(database_url)


def test_a_file_that_is_no_database(tmp_path):
    (tmp_path / "notes.db").write_text("not a database, " * 100)
    with pytest.raises(FarmError, match="not a database"):
        Database.open(f"sqlite:///{tmp_path}/notes.db")


def test_a_refusal_shows_no_password(postgres):
    with pytest.raises(Unavailable, match="does not exist") as caught:
        Database.open(postgres.url("absent").replace("farm@", "farm:hunter2@") + "?password=hunter2")
    assert "hunter2" not in str(caught.value)
