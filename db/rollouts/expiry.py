"""What `gc` may let go of, once no rollback can need it."""

from sqlalchemy import ColumnElement, Connection, and_, delete, exists, or_, select

from trtfarm.db.schema.engines import builds
from trtfarm.db.schema.fleet import platforms, workers
from trtfarm.db.schema.rollouts import events, rollout_items, rollouts


def expire(conn: Connection, before: ColumnElement[float]) -> None:
    """A platform's last promotion can always be rolled back. Earlier ones can until they are as old as `before`."""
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
        conn.execute(events.insert().values(action="expire", actor="trtfarm", rollout_id=rollout_id))

    # The engines of a toolchain that an expired promotion left behind, unless something still uses it.
    here = rollouts.c.platform == builds.c.platform
    left = exists().where(here, over, rollouts.c.state == "promoted", rollouts.c.from_toolchain == builds.c.toolchain)
    in_use = or_(
        exists().where(
            here,
            or_(rollouts.c.closed_at.is_(None), ~over),
            builds.c.toolchain.in_([rollouts.c.from_toolchain, rollouts.c.to_toolchain]),
        ),
        exists().where(platforms.c.name == builds.c.platform, platforms.c.current_toolchain == builds.c.toolchain),
        exists().where(workers.c.toolchain == builds.c.toolchain, workers.c.expires_at > before),
    )
    conn.execute(delete(builds).where(left, ~in_use))
