"""Models and recipes, and switching the revision that a name serves."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import ColumnElement, Connection, Update, bindparam, case, or_, select, update

from trtfarm.core import digests
from trtfarm.core.errors import Conflict
from trtfarm.db.schema.blobs import BlobState, blobs
from trtfarm.db.schema.recipes import model_files, models, names, recipe_files, recipes
from trtfarm.db.sql import pieces, upsert
from trtfarm.options import BuildOptions

_MODEL_FILES = (
    select(models.c.main_file, model_files.c.path, model_files.c.blob_digest)
    .join_from(models, model_files)
    .where(models.c.digest == bindparam("model"))
)
_NOTE_OPERATORS = update(models).where(models.c.digest == bindparam("model"), models.c.operators.is_(None))
_LOCK_NAMES = (
    select(names.c.name)
    .where(names.c.name.in_(bindparam("names")))
    .order_by(names.c.name.collate("C"))
    .with_for_update(key_share=True)
)


@dataclass(frozen=True)
class Model:
    """An ONNX file and its external data: blob digests, by path below the model's folder."""

    main_file: str
    files: Mapping[str, str]

    @cached_property
    def digest(self) -> str:
        return digests.of_json([self.main_file, dict(self.files)])


@dataclass(frozen=True)
class NewRecipe:
    name: str
    model: Model
    options: BuildOptions
    held: bool = False
    only_toolchain: str | None = None
    stands_in_for: int | None = None

    @cached_property
    def digest(self) -> str:
        return digests.of_json([self.model.digest, self.options.key()])


def add(conn: Connection, new: Sequence[NewRecipe]) -> dict[str, int]:
    """The id of each recipe, by name. Content that its name neither serves nor had last makes the next revision."""
    ids: dict[str, int] = {}
    _add_models(conn, [recipe.model for recipe in new])
    for piece in pieces(sorted(new, key=lambda recipe: recipe.name)):
        ids |= _add_recipes(conn, piece)
    links = [{"recipe_id": ids[r.name], "blob_digest": digest} for r in new for digest in r.options.files().values()]
    if links:
        _sizes(conn, (str(link["blob_digest"]) for link in links))
        conn.execute(upsert(conn, recipe_files).on_conflict_do_nothing(), links)
    return ids


def load_model(conn: Connection, digest: str) -> Model:
    rows = conn.execute(_MODEL_FILES, {"model": digest}).all()
    return Model(rows[0].main_file, {row.path: row.blob_digest for row in rows})


def note_operators(conn: Connection, model_digest: str, operators: Mapping[str, int]) -> None:
    if operators:
        conn.execute(_NOTE_OPERATORS, {"model": model_digest, "operators": dict(operators)})


def lock_names(conn: Connection, wanted: Iterable[str]) -> None:
    """Whoever changes a name or its recipes holds its row until the transaction ends."""
    if conn.dialect.name != "sqlite":
        for piece in pieces(sorted(set(wanted))):
            conn.execute(_LOCK_NAMES, {"names": piece})


def switching(revision: ColumnElement[int], chosen_at: ColumnElement[float]) -> Update:
    """The statement that makes names serve a revision that was chosen at some time, unless a later choice stands."""
    previous = case((names.c.served_revision != revision, names.c.served_revision), else_=names.c.previous_revision)
    statement = update(names).where(names.c.chosen_at <= chosen_at)
    return statement.values(previous_revision=previous, served_revision=revision, chosen_at=chosen_at)


def serve(conn: Connection, choices: Iterable[tuple[str, int, float]]) -> None:
    """Switch each name to its revision, as chosen at its time."""
    if rows := [{"key": name, "revision": revision, "at": at} for name, revision, at in choices]:
        conn.execute(switching(bindparam("revision"), bindparam("at")).where(names.c.name == bindparam("key")), rows)


def _add_models(conn: Connection, new: Iterable[Model]) -> None:
    by_digest = {model.digest: model for model in new}
    for piece in pieces(sorted(by_digest)):
        group = [by_digest[digest] for digest in piece]
        sizes = _sizes(conn, (digest for model in group for digest in model.files.values()))
        rows = [
            {"digest": m.digest, "main_file": m.main_file, "bytes": sum(sizes[digest] for digest in m.files.values())}
            for m in group
        ]
        # The update locks a model that is there already, so that `gc` cannot take it before its recipe is added.
        insert = upsert(conn, models)
        conn.execute(
            insert.on_conflict_do_update(index_elements=["digest"], set_={"bytes": insert.excluded.bytes}), rows
        )
        files = [{"model_digest": m.digest, "path": p, "blob_digest": d} for m in group for p, d in m.files.items()]
        conn.execute(upsert(conn, model_files).on_conflict_do_nothing(), files)


def _sizes(conn: Connection, wanted: Iterable[str]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for piece in pieces(sorted(set(wanted))):
        query = select(blobs.c.digest, blobs.c.bytes).where(blobs.c.digest.in_(piece))
        whole = query.where(blobs.c.state == BlobState.COMPLETE).with_for_update(read=True, key_share=True)
        sizes.update((digest, size) for digest, size in conn.execute(whole))
        if absent := [digest for digest in piece if digest not in sizes]:
            raise Conflict(f"the farm does not hold {absent[0]}. Store a model's files before you submit it")
    return sizes


def _add_recipes(conn: Connection, new: Sequence[NewRecipe]) -> dict[str, int]:
    wanted = [recipe.name for recipe in new]
    conn.execute(upsert(conn, names).on_conflict_do_nothing(), [{"name": name} for name in wanted])
    lock_names(conn, wanted)
    counts = select(names.c.name, names.c.latest_revision).where(names.c.name.in_(wanted))
    latest: dict[str, int] = dict(conn.execute(counts).all())
    standing = (
        select(recipes)
        .join(names)
        .where(names.c.name.in_(wanted))
        .where(or_(recipes.c.revision == names.c.latest_revision, recipes.c.revision == names.c.served_revision))
    )
    known = {(row.name, row.digest, row.only_toolchain, row.stands_in_for): row for row in conn.execute(standing)}

    ids: dict[str, int] = {}
    inserts: list[dict[str, Any]] = []
    for recipe in new:
        options = recipe.options.to_json()
        if row := known.get((recipe.name, recipe.digest, recipe.only_toolchain, recipe.stands_in_for)):
            ids[recipe.name] = row.id
            # A held submission changes nothing about a revision that is not held.
            if (row.held or not recipe.held) and (row.options, row.held) != (options, recipe.held):
                conn.execute(update(recipes).where(recipes.c.id == row.id).values(options=options, held=recipe.held))
            continue
        inserts.append(
            {
                "name": recipe.name,
                "revision": latest[recipe.name] + 1,
                "model_digest": recipe.model.digest,
                "options": options,
                "digest": recipe.digest,
                "held": recipe.held,
                "only_toolchain": recipe.only_toolchain,
                "stands_in_for": recipe.stands_in_for,
            }
        )
    if inserts:
        added = conn.execute(recipes.insert().returning(recipes.c.name, recipes.c.id), inserts)
        ids.update((name, recipe_id) for name, recipe_id in added)
        revised = update(names).where(names.c.name.in_([row["name"] for row in inserts]))
        conn.execute(revised.values(latest_revision=names.c.latest_revision + 1))
    return ids
