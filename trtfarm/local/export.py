"""Choosing the engines that go into a Triton model repository."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from trtfarm.api.base import Backend
from trtfarm.api.engines import ListEngines, ServedEngine
from trtfarm.api.fields import MAX_LIMIT
from trtfarm.api.fleet import ListWorkers
from trtfarm.api.local import Export, ExportedModel
from trtfarm.api.names import GetHistory
from trtfarm.core.errors import Conflict, NoEngine
from trtfarm.core.names import normal
from trtfarm.core.toolchains import select_toolchain
from trtfarm.local import triton as repository


class _Choice(NamedTuple):
    toolchain: str
    platform: str
    engines: dict[str, list[ServedEngine]]
    without_engine: list[str]


def triton(backend: Backend, folder: Path, names: Sequence[str], toolchain: str | None, platform: str | None) -> Export:
    choose = cache(partial(_choose, backend, names, toolchain, platform))

    def under_the_lock() -> Iterator[repository.Model]:
        choose.cache_clear()
        yield from (_model(backend, engines) for engines in choose().engines.values())

    if not folder.exists():
        choose()  # So that a refusal leaves no empty folder.
    models = [ExportedModel(**asdict(model)) for model in repository.write_repository(folder, under_the_lock())]
    return Export(**choose()._asdict(), models=models)


def _choose(backend: Backend, names: Sequence[str], toolchain: str | None, platform: str | None) -> _Choice:
    named = set(map(normal, names))
    served = [engine for engine in _served(backend) if not named or engine.name in named]
    if retired := sorted({engine.name for engine in served if engine.retired} & named):
        raise Conflict(f"{retired[0]} is retired. `trtfarm retire --undo {retired[0]}` brings it back")
    served = [engine for engine in served if not engine.retired and platform in (None, engine.platform)]
    if absent := sorted(named - {engine.name for engine in served}):
        backend.ask(GetHistory(name=absent[0]))  # Says so if there is no such name.
        raise NoEngine(f"{absent[0]} serves no engine here. See `trtfarm history {absent[0]}`")
    if not served:
        raise NoEngine("no name serves an engine, so there is nothing to export")
    if len(platforms := sorted({engine.platform for engine in served})) > 1:
        raise Conflict(f"there are engines for {' and '.join(platforms)}. Choose one with --platform")

    if toolchain is None:
        current = [engine for engine in served if engine.current]
        newest = max(current or served, key=lambda engine: engine.created_at).toolchain
        chosen = newest if current else backend.ask(ListWorkers()).current_toolchains.get(platforms[0], newest)
    else:
        chosen = select_toolchain(toolchain, (engine.toolchain for engine in served))
    by_name = defaultdict(list)
    for engine in served:
        if engine.toolchain == chosen:
            by_name[engine.name].append(engine)
    return _Choice(chosen, platforms[0], by_name, sorted({engine.name for engine in served} - by_name.keys()))


def _served(backend: Backend) -> Iterator[ServedEngine]:
    cursor = None
    while True:
        page = backend.ask(ListEngines(limit=MAX_LIMIT, cursor=cursor))
        yield from page.engines
        if (cursor := page.next_cursor) is None:
            return


def _model(backend: Backend, engines: Sequence[ServedEngine]) -> repository.Model:
    first = engines[0]
    # A repair may have built for some architectures only, and one Triton model has one config.
    if any(
        (engine.revision, engine.inputs, engine.outputs) != (first.revision, first.inputs, first.outputs)
        for engine in engines
    ):
        raise Conflict(f"the engines of {first.name} differ in revision, inputs or outputs. See `trtfarm engines`")
    plans = [repository.Plan(e.gpu_arch, e.digest, partial(backend.read_blob, e.digest)) for e in engines]
    provenance = first.model_dump(include={"model_digest", "options", "platform", "importer", "importer_version"})
    inputs, outputs = ([asdict(spec) for spec in specs] for specs in (first.inputs, first.outputs))
    return repository.Model(first.name, first.revision, first.toolchain, inputs, outputs, plans, provenance)
