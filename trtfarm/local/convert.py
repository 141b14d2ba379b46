"""`convert`: a submission and its own private worker, in one process."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from trtfarm.api.batches import SubmittedModel
from trtfarm.api.jobs import Job, ListJobs, Progress, Status
from trtfarm.core import digests, ids, toolchains
from trtfarm.core.errors import Damaged, FarmError
from trtfarm.db import blobs, recipes, targets
from trtfarm.db.jobs import cancel_retry, submit
from trtfarm.db.schema.jobs import jobs
from trtfarm.local import fetch, uploads, waiting
from trtfarm.manifest.sources import ModelSpec
from trtfarm.service import Service, intake
from trtfarm.workers.builder.protocol import PORTABLE
from trtfarm.workers.local_files import LocalFiles, Original
from trtfarm.workers.slots import Slots

if TYPE_CHECKING:
    from trtfarm.workers.worker import Worker

_LOOK_SECONDS = 0.25
_LARGE_BYTES = 16 << 20  # From here on, hashing a file takes longer than searching for its size.


class Conversion:
    """Build processes start at the first sign of something to build, and not at all where every engine is stored."""

    def __init__(
        self,
        service: Service,
        specs: Sequence[ModelSpec],
        output: Path | None,
        make_slots: Callable[[], Slots],
        on_progress: Callable[[Progress], object] | None,
    ) -> None:
        self._service, self._specs, self._output = service, specs, output
        self._make_slots, self._on_progress = make_slots, on_progress
        self._several = {spec.name for spec in specs if len(spec.gpu_archs) > 1}
        self._paths = {spec.name: spec.path for spec in specs}
        self._stack, self._local_files = ExitStack(), LocalFiles(wants_engines=output is not None)
        self._slots: Slots | None = None
        self._worker: Worker | None = None
        self._has_news = threading.Event()  # Set once there is a file that the farm lacks.
        self._actor = service.caller.name
        self.met_damage = False

    def run(self, *, check_slots: bool) -> Status:
        """With `check_slots`, the flags that make them are checked even if nothing needs building."""
        self._check_output()
        with self._stack:
            if check_slots:
                self._warm_up()
            choose = self._chooser()
            with self._service.database.write() as conn:
                batch_id, _ = submit.open_batch(conn, self._actor)
            try:
                self._build(batch_id, choose)
            except BaseException:
                # Nobody is left to build the rest. What has been built stays, for the next run to find.
                with suppress(FarmError), self._service.database.write() as conn:
                    cancel_retry.cancel(conn, self._actor, jobs.c.batch_id == batch_id)
                raise
        self._service.announce()
        return waiting.everything(self._service, ListJobs(ref=ids.show("batch", batch_id)))

    def _build(self, batch_id: int, choose: intake.Chooser) -> None:
        watch = waiting.Watch(self._service, ids.show("batch", batch_id))
        groups = uploads.grouped(self._specs)
        # A small one is built while the largest is stored. The smallest stays last, so that the slots end together.
        storing = self._store_in_background(groups.pop(-2 if len(groups) > 2 else -1))
        look_at = math.inf  # An empty batch would seem to be done.
        for following in [*groups, None]:
            is_stored = False
            while not is_stored:
                if self._worker is None and self._has_news.is_set():
                    self._start_worker(batch_id, wait=False)
                if self._worker and time.monotonic() >= look_at:
                    self._step(batch_id, watch)
                    look_at = time.monotonic() + _LOOK_SECONDS
                is_stored = bool(wait([storing], 0.05).done)
            models = storing.result()
            if following:
                storing = self._store_in_background(following)
            self._add(batch_id, models, choose)
            look_at = min(look_at, time.monotonic() + _LOOK_SECONDS)
        while not self._step(batch_id, watch):
            assert self._worker is not None
            self._worker.progressed.wait(_LOOK_SECONDS)
            self._worker.progressed.clear()

    def _store_in_background(self, group: Sequence[uploads.ModelFiles]) -> Future[list[SubmittedModel]]:
        stored: Future[list[SubmittedModel]] = Future()
        digest_of = partial(self._local_files.digest, read=self._store_or_hash)

        def run() -> None:
            try:
                stored.set_result(uploads.store(self._service, group, on_new=self._has_news.set, digest_of=digest_of))
            except Exception as error:
                stored.set_exception(error)

        threading.Thread(target=run, daemon=True).start()  # An executor's thread would hold up Ctrl-C.
        return stored

    def _store_or_hash(self, path: Path) -> str:
        """A large file that is sure to be new is hashed as it is stored."""
        size = path.stat().st_size
        if size < _LARGE_BYTES or blobs.has_size(self._service.database, size):
            return digests.of_file(path)
        self._has_news.set()
        return blobs.put_file(self._service.database, path).digest

    def _add(self, batch_id: int, models: list[SubmittedModel], choose: intake.Chooser) -> None:
        for model in models:
            self._offer_original(model)
        with self._service.database.write() as conn:
            intake.add(conn, batch_id, models, self._actor, choose)
        if self._worker:
            self._worker.wake()

    def _offer_original(self, model: SubmittedModel) -> None:
        path = self._paths[model.name]
        main = path.parent.resolve() / path.name
        files = {main if at == model.main_file else main.parent / at: digest for at, digest in model.files.items()}
        if files and main.suffix == Path(model.main_file).suffix:
            self._local_files.originals[recipes.Model(model.main_file, model.files).digest] = Original(main, files)

    def _step(self, batch_id: int, watch: waiting.Watch) -> bool:
        progress = waiting.patiently(watch.look)
        if self._worker is not None:
            if self._worker.error:
                raise self._worker.error
        elif not progress.done:
            self._start_worker(batch_id)
        for job in progress.finished:
            self._write(job)
        if self._on_progress:
            self._on_progress(progress.model_copy(update={"waiting": None}))
        return progress.done

    def _start_worker(self, batch_id: int, *, wait: bool = True) -> None:
        slots = self._warm_up()
        from trtfarm.workers.worker import Worker  # Celery loads while TensorRT does.

        if not (wait or slots.is_warm()):
            return
        slots.assign(sorted(self._gpu_archs))
        if (loaded := slots.describe().name) != self._toolchain:
            raise FarmError(f"the package of {self._toolchain} loads {loaded}. Install TensorRT again")
        worker = Worker(self._service.database, self._service.settings, slots, batch_id, self._local_files)
        self._worker = self._stack.enter_context(worker)

    def _warm_up(self) -> Slots:
        if self._slots is None:
            self._slots = self._stack.enter_context(self._make_slots())
        return self._slots

    def _chooser(self) -> intake.Chooser:
        """Every job gets the TensorRT beside us. RTX's package says all that a portable build's key needs."""
        try:
            name = toolchains.installed_name(self._service.settings.tensorrt)
        except toolchains.ToolchainError as error:
            raise FarmError(str(error)) from error
        named = {arch for spec in self._specs for arch in spec.gpu_archs}
        needed = {plugin for spec in self._specs for plugin in spec.options.plugins}
        default, loaded = PORTABLE, {}
        if name is None or not name.startswith("tensorrt-rtx-") or named or needed:
            slots = self._warm_up()
            slots.assign(sorted(named))
            info = slots.describe()
            name, default, loaded = info.name, info.gpu_archs[0], {p.name: p.digest for p in info.plugins}
        if absent := sorted(needed - loaded.keys()):
            raise FarmError(f"a model needs the plugin library {absent[0]}. Give its path with --plugin")
        for wanted in {spec.toolchain for spec in self._specs if spec.toolchain}:
            if not toolchains.matches(wanted, name):
                raise FarmError(f"convert builds with {name}, which is installed here. Use submit for {wanted}")
        self._toolchain = name
        self._gpu_archs = named | {default for spec in self._specs if not spec.gpu_archs}

        def choose(_: str | None, arch: str | None, plugins: tuple[str, ...], __: str | None) -> targets.Target:
            libraries = tuple(sorted((plugin, loaded[plugin]) for plugin in plugins))
            return targets.Target(self._toolchain, toolchains.platform(), arch or default, libraries)

        return choose

    def _check_output(self) -> None:
        if self._output is None:
            return
        files = Counter(self._file(spec.name, arch) for spec in self._specs for arch in spec.gpu_archs or [None])
        if clashes := [file for file, count in files.items() if count > 1]:
            raise FarmError(f"two engines would be written to {self._output / clashes[0]}. Rename one model")
        try:
            self._output.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FarmError(f"cannot make the folder {self._output}: {error.strerror}") from error
        for folder in {(self._output / file).parent for file in files}:
            fetch.remove_leftovers(folder)

    def _file(self, name: str, gpu_arch: str | None) -> str:
        return f"{name}.{gpu_arch}.plan" if name in self._several else f"{name}.plan"

    def _write(self, job: Job) -> None:
        if job.engine is not None and self._output is not None:
            path = self._output / self._file(job.name, job.gpu_arch)
            spare = self._local_files.engines.pop(job.engine.digest, None)
            try:
                fetch.save(self._service, job.engine, path, spare)
            except Damaged:
                self.met_damage = True
            if spare:
                spare.unlink(missing_ok=True)
