"""What `gc` may let go of, once no rollback can need it."""

from sqlalchemy import ColumnElement, Connection, and_, delete, exists, or_, select

from trtfarm.db import events
from trtfarm.db import recipes as recipe_store
from trtfarm.db.releases import ledger
from trtfarm.db.schema.engines import engines
from trtfarm.db.schema.fleet import platforms, workers
from trtfarm.db.schema.rollouts import rollout_items, rollouts


def expire(conn: Connection, before: ColumnElement[float]) -> None:
    """A platform's last promotion can always be rolled back. Earlier ones can until they are as old as `before`."""
    conn.execute(select(platforms.c.name).with_for_update(read=True, key_share=True))  # Against a rollback.
    later = rollouts.alias("later")
    superseded = exists().where(
        later.c.platform == rollouts.c.platform,
        later.c.state == "promoted",
        later.c.closed_at.between(rollouts.c.closed_at, before),
        later.c.id != rollouts.c.id,
    )
    over = and_(rollouts.c.closed_at <= before, or_(rollouts.c.state != "promoted", superseded))
    whole = exists().where(rollout_items.c.rollout_id == rollouts.c.id)
    for rollout_id in conn.scalars(select(rollouts.c.id).where(over, whole).with_for_update(key_share=True)).all():
        conn.execute(delete(rollout_items).where(rollout_items.c.rollout_id == rollout_id))
        events.append(conn, [events.Event("expire", events.FARM, rollout_id=rollout_id)])

    # The engines of a toolchain that an expired promotion left behind, unless something still uses it.
    every = conn.execute(select(rollouts, over.label("over"))).all()
    left = {(row.platform, row.from_toolchain) for row in every if row.over and row.state == "promoted"}
    left -= {(row.platform, one) for row in every if not row.over for one in (row.from_toolchain, row.to_toolchain)}
    running = set(conn.scalars(select(workers.c.toolchain).where(workers.c.expires_at > before)))
    for platform, toolchain in sorted(left - set(ledger.current_toolchains(conn).items())):
        if toolchain not in running:
            _unbind(conn, platform, toolchain)


def _unbind(conn: Connection, platform: str, toolchain: str) -> None:
    found = conn.scalars(select(engines.c.id).where(engines.c.platform == platform, engines.c.toolchain == toolchain))
    rows = ledger.bound_among(conn, found.all())
    recipe_store.lock_names(conn, (row.name or "" for row in rows))
    events.append(conn, (row.again("unbind", events.FARM, "no rollback can reach its toolchain") for row in rows))
