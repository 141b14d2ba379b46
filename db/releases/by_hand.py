"""What people do to a name: release one of its revisions, and retire it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection, delete, select

from trtfarm.core.errors import Blocked, Conflict, NoEngine
from trtfarm.db import events, queries
from trtfarm.db import recipes as recipe_store
from trtfarm.db.jobs import submit
from trtfarm.db.releases import breaking, ledger, line
from trtfarm.db.releases.ledger import Engines, Place
from trtfarm.db.schema.jobs import jobs
from trtfarm.db.schema.releases import release_requests
from trtfarm.db.sql import AnyRow
from trtfarm.db.targets import Fleet


@dataclass(frozen=True)
class Released:
    breaks: Sequence[breaking.Break] = ()
    batch_id: int | None = None  # Where it has to build first.


def release(
    conn: Connection,
    name: str,
    revision: int,
    actor: str,
    *,
    reason: str | None = None,
    build: bool = False,
    allow_breaking: bool = False,
) -> Released:
    """Serve a revision. With `build`, one that lacks the current toolchain is built for it first."""
    fleet = Fleet.load(conn)
    recipe_store.lock_names(conn, [name])
    by_number = recipe_store.revisions(conn, name)
    asked = recipe_store.pick(by_number, name, revision)
    recipe = recipe_store.pick(by_number, name, asked.stands_in_for or revision)
    why = reason or ("released by hand" if asked is recipe else f"released by hand, with its repair {revision}")
    request = line.Request(name, recipe.id, recipe.revision, actor, why, by_hand=True, allow_breaking=allow_breaking)
    with line.Releaser(conn, [name], [recipe.id, asked.id]) as releaser:
        if asked is not recipe:
            new = _accepted(releaser, recipe, asked)
        else:  # To back out is to get what was served before, and not a held build that came after it.
            new = releaser.staged(recipe.id) if releaser.released.get(name) == recipe.id else {}
        engines = releaser.outcome(request, new)
        known = releaser.bound[recipe.id].in_effect | engines
        if not known:
            raise NoEngine(f"{name}@{revision} has not built, so it cannot be served. See `trtfarm history {name}`")
        usable = _sound(conn, ledger.on_current(engines, fleet.current))
        lacking = sorted({place[1:] for place in known} - {place[1:] for place in usable})
        if build and lacking and asked is recipe:
            return Released(batch_id=_build(conn, fleet, request, recipe, lacking))
        if not usable:
            raise _no_engine(releaser, recipe, asked, by_number)
        breaks = releaser.breaks(name, engines)
        if releaser.is_refused(request, breaks):
            raise Blocked(
                f"{name} is protected, and revision {revision} would break its callers. To release it anyway, add "
                "--allow-breaking" + "".join(f"\n  {one}" for one in breaks)
            )
        releaser.grant(request, new)
    _start_line_anew(conn, request)
    return Released(breaks)


def _accepted(releaser: line.Releaser, recipe: AnyRow, repair: AnyRow) -> Engines:
    """A repair's engines, on the targets where a promotion has accepted it."""
    accepted = {Place.of(row): row for row in releaser.bound[recipe.id].rows if row.repair_id == repair.id}
    if not accepted:
        raise Conflict(
            f"{repair.name}@{repair.revision} stands in for revision {recipe.revision} on {repair.only_toolchain}, "
            f"once its rollout is promoted. Release {repair.name}@{recipe.revision}"
        )
    base = {"recipe_id": recipe.id, "revision": recipe.revision, "repair_id": repair.id}
    return {place: replace(row, **base) for place, row in releaser.bound[repair.id].own.items() if place in accepted}


def _sound(conn: Connection, engines: Engines) -> list[Place]:
    stored = queries.engine_rows(conn, [row.verification_id for row in engines.values()])
    return [place for place, row in engines.items() if not stored[row.verification_id].damaged]


def _no_engine(releaser: line.Releaser, recipe: AnyRow, asked: AnyRow, by_number: dict[int, AnyRow]) -> NoEngine:
    current = " or ".join(sorted(set(releaser.current.values())))
    message = (
        f"{asked.name}@{asked.revision} has no sound engine"
        if not current
        else (f"{asked.name}@{asked.revision} has no engine for the current toolchain, {current}")
    )
    if asked is not recipe:
        return NoEngine(f"{message}: it is a repair for {asked.only_toolchain} alone")
    message += ". Add --build to build it from the stored model, and serve it once that is done"
    repairs = {row.repair_id for row in ledger.on_current(releaser.bound[recipe.id].repairs, releaser.current).values()}
    others = [f", or release its repair, {row.name}@{row.revision}" for row in by_number.values() if row.id in repairs]
    return NoEngine(message + "".join(others))


def _build(
    conn: Connection, fleet: Fleet, request: line.Request, recipe: AnyRow, places: Sequence[tuple[str, ...]]
) -> int:
    batch_id, _ = submit.open_batch(conn, request.actor)
    line.enqueue(conn, [replace(request, batch_id=batch_id)])
    plugins = recipe.options.get("plugins", ())
    new = [
        submit.NewJob(
            recipe.name,
            recipe.id,
            recipe.digest,
            recipe.options,
            fleet.choose(None, arch, plugins, platform),
            wanted_arch=arch,
            wanted_platform=platform,
        )
        for platform, arch in places
    ]
    submit.add_jobs(conn, batch_id, new)
    return batch_id


def _start_line_anew(conn: Connection, request: line.Request) -> None:
    """Every earlier request has lost. The revision's unbuilt jobs, held ones too, are released with it."""
    conn.execute(delete(release_requests).where(release_requests.c.name == request.name))
    unbuilt = (jobs.c.recipe_id == request.recipe_id, jobs.c.rollout_id.is_(None), jobs.c.engine_id.is_(None))
    batch_ids = conn.scalars(select(jobs.c.batch_id).distinct().where(*unbuilt).order_by(jobs.c.batch_id))
    line.enqueue(conn, [replace(request, batch_id=batch_id, by_hand=False) for batch_id in batch_ids])


def retire(conn: Connection, name: str, actor: str, *, undo: bool = False, reason: str | None = None) -> None:
    recipe_store.lock_names(conn, [name])
    recipe_store.revisions(conn, name)
    events.append(conn, [events.Event("restore" if undo else "retire", actor, reason, by_hand=True, name=name)])
