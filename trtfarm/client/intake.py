"""From a submission to recipes and jobs."""

from collections.abc import Callable, Sequence
from functools import cache

from sqlalchemy import Connection

from trtfarm.client.requests import SubmittedModel
from trtfarm.db import recipes, submit
from trtfarm.db.targets import Fleet, Target
from trtfarm.options import BuildOptions

# Gives the target for a toolchain, an architecture, plugins' names and a platform, as `Fleet.choose` does.
Chooser = Callable[[str | None, str | None, tuple[str, ...], str | None], Target | None]


def new_recipe(model: SubmittedModel) -> recipes.NewRecipe:
    files = recipes.Model(model.main_file, model.files)
    return recipes.NewRecipe(model.name, files, BuildOptions.from_json(model.options), held=model.hold)


def add(conn: Connection, batch_id: int, models: Sequence[SubmittedModel], choose: Chooser | None = None) -> None:
    """Add one job for each model and architecture, in the order given."""
    choose = cache(choose or Fleet.load(conn).choose)
    sound = [(model, new_recipe(model)) for model in models if model.problem is None]
    recipe_ids = recipes.add(conn, [recipe for _, recipe in sound])
    jobs = [
        submit.NewJob(
            name=model.name,
            recipe_id=recipe_ids[model.name],
            recipe_digest=recipe.digest,
            options=recipe.options,
            target=choose(model.toolchain, arch, recipe.options.plugins, model.platform),
            wanted_toolchain=model.toolchain,
            wanted_arch=arch,
            wanted_platform=model.platform,
            priority=submit.DEFAULT_PRIORITY if model.priority is None else model.priority,
            force=model.force,
            serves=not model.hold,
        )
        for model, recipe in sound
        for arch in model.gpu_archs or [None]
    ]
    submit.add_jobs(conn, batch_id, jobs)
    for model in models:
        if model.problem is not None:
            submit.add_rejected(conn, batch_id, model.name, model.problem)
