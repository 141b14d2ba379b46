"""What a rollout must build. It is worked out afresh from what names serve, so later submissions join by themselves."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache

from sqlalchemy import ColumnElement, Connection, and_, bindparam, delete, func, or_, select, update

from trtfarm.core.states import IN_FLIGHT, State
from trtfarm.db import control, submit
from trtfarm.db.releases import BUILT
from trtfarm.db.schema.engines import builds, engines
from trtfarm.db.schema.fleet import workers
from trtfarm.db.schema.jobs import jobs
from trtfarm.db.schema.recipes import names, recipes
from trtfarm.db.schema.rollouts import rollout_items
from trtfarm.db.sql import AnyRow, pieces
from trtfarm.db.targets import Fleet, Target
from trtfarm.options import BuildOptions


@dataclass(frozen=True)
class Wanted:
    name: str
    recipe_id: int
    gpu_arch: str
    old_state: str
    old_engine_id: int | None
    old_importer: int | None  # The version of our importer that made the old engine.
    is_built: bool  # The new toolchain has an engine for it already.


@dataclass
class _Revision:
    """What has become of one revision on the rollout's platform."""

    id: int
    repair: int | None = None  # The recipe that stands in for it on the new toolchain.
    built: dict[str, dict[str, AnyRow]] = field(default_factory=lambda: defaultdict(dict))  # By toolchain and arch.
    tried: dict[str, str] = field(default_factory=dict)  # By arch: "failed", "building" or "none".
    incoming: bool = False  # It will be served if its jobs succeed.


def matches(name: str, *patterns: str) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def wanted(conn: Connection, rollout: AnyRow) -> Iterator[Wanted]:
    """For every name that is not retired, whether or not the rollout's patterns cover it."""
    instead_of_portable = _archs_for_portable(conn, rollout)
    for name, (served, revisions) in _revisions(conn, rollout).items():
        standing = served or max(revisions)
        for number, revision in revisions.items():
            if number != standing and not revision.incoming:
                continue
            old = revision.built[rollout.from_toolchain]
            archs = set(old) or {arch for by_arch in revision.built.values() for arch in by_arch}
            for old_arch in sorted(archs if archs and number == served else archs | set(revision.tried)):
                engine = old.get(old_arch)
                for arch in instead_of_portable if old_arch == "portable" else [old_arch]:
                    yield Wanted(
                        name,
                        revision.repair or revision.id,
                        arch,
                        "built" if engine else revision.tried.get(old_arch, "none"),
                        engine.engine_id if engine else None,
                        engine.importer_version if engine else None,
                        arch in revision.built[rollout.to_toolchain],
                    )


def _revisions(conn: Connection, rollout: AnyRow) -> dict[str, tuple[int | None, dict[int, _Revision]]]:
    """By name: the number that it serves, and its revisions by number."""
    by_name: dict[str, tuple[int | None, dict[int, _Revision]]] = {}
    by_id: dict[int, _Revision] = {}
    columns = (recipes.c.id, recipes.c.name, recipes.c.revision, recipes.c.stands_in_for, recipes.c.only_toolchain)
    query = select(*columns, names.c.served_revision).join_from(recipes, names).where(names.c.retired_at.is_(None))
    for recipe_id, name, number, base, toolchain, served in conn.execute(query.order_by(*columns[1:3])):
        revisions = by_name.setdefault(name, (served, {}))[1]
        if base is None:
            by_id[recipe_id] = revisions[number] = _Revision(recipe_id)
        elif base in revisions:
            by_id[recipe_id] = revisions[base]
            if toolchain == rollout.to_toolchain:
                revisions[base].repair = recipe_id

    # In order of revision, so that a stand-in's engine replaces that of the revision that it stands in for.
    built = select(builds, engines.c.id.label("engine_id"), engines.c.importer_version).select_from(BUILT)
    for row in conn.execute(built.where(builds.c.platform == rollout.platform).order_by(recipes.c.revision)):
        if revision := by_id.get(row.recipe_id):
            revision.built[row.toolchain][row.gpu_arch] = row

    unbuilt = select(jobs.c.recipe_id, jobs.c.gpu_arch, jobs.c.state, jobs.c.serves).where(
        jobs.c.state.in_([state for state in State if state != State.SUCCEEDED]),
        jobs.c.platform == rollout.platform,
        or_(jobs.c.rollout_id.is_(None), jobs.c.rollout_id != rollout.id),
        or_(jobs.c.rollout_id.is_(None), jobs.c.toolchain == rollout.from_toolchain),
    )
    for recipe_id, arch, state, serves in conn.execute(
        unbuilt.group_by(*unbuilt.selected_columns).order_by(func.max(jobs.c.id))
    ):
        if revision := by_id.get(recipe_id):
            revision.tried[arch] = "building" if state in IN_FLIGHT else "none" if state == "cancelled" else "failed"
            revision.incoming |= serves and state in IN_FLIGHT
    return {name: entry for name, entry in by_name.items() if entry[1]}


def _archs_for_portable(conn: Connection, rollout: AnyRow) -> list[str]:
    """Only RTX builds portable engines. On the datacenter build, such a name needs one for each architecture."""
    if rollout.to_toolchain.startswith("tensorrt-rtx-"):
        return ["portable"]
    offered = conn.scalars(select(workers.c.gpu_archs).where(_builds_for(rollout)))
    return sorted({arch for archs in offered for arch in archs}) or ["portable"]


def _builds_for(rollout: AnyRow) -> ColumnElement[bool]:
    return and_(workers.c.toolchain == rollout.to_toolchain, workers.c.platform == rollout.platform)


def newest_importer(conn: Connection, rollout: AnyRow) -> int:
    return conn.scalar(select(func.max(workers.c.importer_version)).where(_builds_for(rollout))) or 0


@dataclass(frozen=True)
class Difference:
    """How a rollout's items differ from what it must build."""

    new: list[Wanted]
    changed: list[tuple[int, Wanted]]
    gone: list[int]

    def __bool__(self) -> bool:
        return bool(self.new or self.changed or self.gone)


def difference(conn: Connection, rollout: AnyRow) -> Difference:
    due = {(one.recipe_id, one.gpu_arch): one for one in wanted(conn, rollout) if matches(one.name, *rollout.patterns)}
    changed, gone = [], []
    for item in conn.execute(select(rollout_items).where(rollout_items.c.rollout_id == rollout.id)):
        one = due.pop((item.recipe_id, item.gpu_arch), None)
        if one is None:
            gone.append(item.id)
        # In a refresh, a name that had no engine gets its first at once, and that is not the old one.
        elif (one.old_state, one.old_engine_id) != (item.old_state, item.old_engine_id) and not (
            is_refresh(rollout) and item.old_engine_id is None
        ):
            changed.append((item.id, one))
    return Difference(list(due.values()), changed, gone)


def is_refresh(rollout: AnyRow) -> bool:
    return bool(rollout.from_toolchain == rollout.to_toolchain)


def synchronize(conn: Connection, rollout: AnyRow) -> None:
    """Queue what is new, and drop what no name needs any more. The caller holds the rollout's row."""
    found = difference(conn, rollout)
    drop(conn, found.gone)
    if found.changed:
        rows = [{"item": id_, "old_state": w.old_state, "old_engine_id": w.old_engine_id} for id_, w in found.changed]
        conn.execute(update(rollout_items).where(rollout_items.c.id == bindparam("item")), rows)
    if found.new:
        _queue(conn, rollout, found.new)


def drop(conn: Connection, item_ids: Collection[int]) -> None:
    for piece in pieces(item_ids):
        removed = delete(rollout_items).where(rollout_items.c.id.in_(piece)).returning(rollout_items.c.job_id)
        control.cancel(conn, jobs.c.id.in_(conn.scalars(removed).all()))


def _queue(conn: Connection, rollout: AnyRow, new: Sequence[Wanted]) -> None:
    fleet, importer, canaries = Fleet.load(conn), newest_importer(conn, rollout), set(rollout.canaries)
    query = select(recipes.c.id, recipes.c.digest, recipes.c.options)
    ids = {one.recipe_id for one in new}
    stored = {row.id: row for piece in pieces(ids) for row in conn.execute(query.where(recipes.c.id.in_(piece)))}

    @cache
    def target(arch: str, plugins: tuple[str, ...]) -> Target | None:
        if plugins:  # Their digests are in the build key, and only a worker knows them.
            return fleet.choose(rollout.to_toolchain, arch, plugins, rollout.platform)
        return Target(rollout.to_toolchain, rollout.platform, arch)

    def job(one: Wanted) -> submit.NewJob:
        options = BuildOptions.from_json(stored[one.recipe_id].options)
        outdated = is_refresh(rollout) and one.old_importer is not None and one.old_importer < importer
        return submit.NewJob(
            one.name,
            one.recipe_id,
            stored[one.recipe_id].digest,
            options,
            target(one.gpu_arch, options.plugins),
            wanted_toolchain=rollout.to_toolchain,
            wanted_arch=one.gpu_arch,
            wanted_platform=rollout.platform,
            force=outdated,
            staged=outdated,
            withheld=rollout.state != "building" and one.name not in canaries,
            rollout_id=rollout.id,
        )

    before = conn.scalar(select(func.max(jobs.c.id)).where(jobs.c.batch_id == rollout.batch_id)) or 0
    submit.add_jobs(conn, rollout.batch_id, list(map(job, new)))
    added = select(jobs.c.recipe_id, jobs.c.wanted_arch, jobs.c.id).where(jobs.c.batch_id == rollout.batch_id)
    job_ids = {(recipe_id, arch): id_ for recipe_id, arch, id_ in conn.execute(added.where(jobs.c.id > before))}
    conn.execute(
        rollout_items.insert(),
        [
            {name: getattr(one, name) for name in ("recipe_id", "gpu_arch", "old_state", "old_engine_id")}
            | {"rollout_id": rollout.id, "job_id": job_ids[one.recipe_id, one.gpu_arch]}
            for one in new
        ],
    )
