"""A name's revisions, and choosing which one it serves."""

from collections.abc import Sequence

from sqlalchemy import Connection, and_, func, select, update

from trtfarm.core.errors import Conflict, NoEngine, NotFound
from trtfarm.db import queries, submit
from trtfarm.db import recipes as recipe_store
from trtfarm.db.schema.blobs import BlobState, blobs
from trtfarm.db.schema.engines import builds, engines
from trtfarm.db.schema.recipes import names, recipes
from trtfarm.db.schema.rollouts import events
from trtfarm.db.sql import AnyRow, now
from trtfarm.db.targets import Fleet
from trtfarm.options import BuildOptions

# Each recipe's builds, with the engine that stands for each.
BUILT = (
    recipes.join(builds)
    .join(engines, and_(engines.c.build_key == builds.c.build_key, engines.c.is_current))
    .join(blobs, and_(blobs.c.digest == engines.c.digest, blobs.c.state == BlobState.COMPLETE))
)


def known(conn: Connection, name: str) -> AnyRow:
    row = queries.name_row(conn, name)
    if row is None:
        raise NotFound(f"no model is named {name!r}. `trtfarm engines` lists the names")
    return row


def revisions(conn: Connection, name: str) -> Sequence[AnyRow]:
    return conn.execute(select(recipes).where(recipes.c.name == name).order_by(recipes.c.revision.desc())).all()


def built(conn: Connection, name: str) -> Sequence[AnyRow]:
    query = select(builds, recipes.c.revision, recipes.c.stands_in_for).select_from(BUILT)
    return conn.execute(query.where(recipes.c.name == name).order_by(*builds.primary_key)).all()


def release(conn: Connection, name: str, revision: int, actor: str, *, build: bool = False) -> int | None:
    """Serve a revision. With `build`, one that lacks the current toolchain gets a batch, whose id is given."""
    fleet = Fleet.load(conn)
    recipe_store.lock_names(conn, [name])
    known(conn, name)
    by_number = {row.revision: row for row in revisions(conn, name)}
    if (recipe := by_number.get(revision)) is None:
        raise NotFound(f"{name} has no revision {revision}. It has: {', '.join(map(str, sorted(by_number)))}")
    if recipe.only_toolchain:
        raise Conflict(
            f"{name}@{revision} stands in for revision {recipe.stands_in_for} on {recipe.only_toolchain}. "
            f"Release {name}@{recipe.stands_in_for}"
        )
    has = [row for row in built(conn, name) if revision in (row.revision, row.stands_in_for)]
    if not has:
        raise NoEngine(f"{name}@{revision} has not built, so it cannot be served. See `trtfarm history {name}`")
    usable = {(row.platform, row.gpu_arch) for row in has if fleet.current.get(row.platform) in (None, row.toolchain)}
    lacking = sorted({(row.platform, row.gpu_arch) for row in has} - usable)
    if not usable and not build:
        raise NoEngine(
            f"{name}@{revision} has no engine for the current toolchain, {fleet.current[lacking[0][0]]}. "
            "Add --build to build it from the stored model, and serve it once that is done"
        )
    conn.execute(update(recipes).where(recipes.c.id == recipe.id).values(held=False))
    conn.execute(events.insert().values(action="release", actor=actor, name=name, revision=revision))
    if build and lacking:
        return _build(conn, fleet, recipe, lacking, actor)
    recipe_store.serve(conn, [(name, revision, conn.execute(select(now())).scalar_one())])
    return None


def _build(conn: Connection, fleet: Fleet, recipe: AnyRow, places: Sequence[tuple[str, str]], actor: str) -> int:
    options = BuildOptions.from_json(recipe.options)
    batch_id, _ = submit.open_batch(conn, actor)
    jobs = [
        submit.NewJob(
            recipe.name,
            recipe.id,
            recipe.digest,
            options,
            fleet.choose(None, arch, options.plugins, platform),
            wanted_arch=arch,
            wanted_platform=platform,
            serves=True,
        )
        for platform, arch in places
    ]
    submit.add_jobs(conn, batch_id, jobs)
    return batch_id


def retire(conn: Connection, name: str, actor: str, *, undo: bool = False) -> None:
    known(conn, name)
    retired_at = None if undo else func.coalesce(names.c.retired_at, now())
    conn.execute(update(names).where(names.c.name == name).values(retired_at=retired_at))
    conn.execute(events.insert().values(action="restore" if undo else "retire", actor=actor, name=name))
