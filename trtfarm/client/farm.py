"""`Farm`: every verb of the command line."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from trtfarm.client import downloads, uploads, waiting
from trtfarm.client.backend import Connected
from trtfarm.client.requests import EngineQuery, JobQuery, Submission, checked_limit
from trtfarm.client.results import (
    Attempt,
    Check,
    CheckedModel,
    Cleanup,
    Engine,
    Engines,
    Health,
    Progress,
    Report,
    Status,
    Upgrade,
    Workers,
)
from trtfarm.client.rollouts import RolloutVerbs
from trtfarm.client.tokens import TokenVerbs
from trtfarm.client.uploads import StrPath
from trtfarm.core.errors import Damaged
from trtfarm.core.states import Failure, State
from trtfarm.options import InputError
from trtfarm.sources import ModelSpec, parse_gpu_archs

OnProgress = Callable[[Progress], object]


class Farm(RolloutVerbs, TokenVerbs, Connected):
    """A farm, as the settings name it.

    `**build` takes the build flags of the command line, as in `precision="fp16", shapes="*:1x128", force=True`.
    A model that does not convert is a job with its cause, and never an exception. Wrong arguments raise
    `InputError`, and everything else `FarmError`.
    """

    def convert(
        self,
        *paths: StrPath,
        manifest: StrPath | None = None,
        output: StrPath | None = None,
        slots: int | None = None,
        gpu: str | None = None,
        plugin_files: Sequence[StrPath] = (),
        on_progress: OnProgress | None = None,
        **build: object,
    ) -> Status:
        """Build in this process with the TensorRT beside it, and write each engine to `output`/NAME.plan."""
        from trtfarm.client.convert import Conversion
        from trtfarm.workers.slots import Slots, check_count

        check_count(slots)
        libraries = [Path(file).absolute() for file in plugin_files]
        specs = _with_plugins(uploads.gather(paths, manifest, build), libraries)
        direct, folder = self._direct("convert"), None if output is None else Path(output)
        jobs = sum(len(spec.gpu_archs) or 1 for spec in specs)
        make = partial(Slots, gpu=gpu, count=slots, at_most=jobs, plugins=libraries, tensorrt=self._settings.tensorrt)
        # Reading a damaged file marks it, so a second round stores or builds it afresh.
        for _ in range(2):
            conversion = Conversion(direct, specs, folder, make, on_progress)
            status = conversion.run(check_slots=gpu is not None or bool(libraries))
            if not conversion.met_damage and not any(job.failure is Failure.STORAGE for job in status.jobs):
                return status
        raise Damaged("files keep coming back damaged from the database. Run `trtfarm doctor --deep`")

    def check(
        self,
        *paths: StrPath,
        manifest: StrPath | None = None,
        plugin_files: Sequence[StrPath] = (),
        on_checked: Callable[[CheckedModel], object] | None = None,
        **build: object,
    ) -> Check:
        """Say which models would convert, and what stops the others. Nothing is stored."""
        from trtfarm.client import check

        libraries = [Path(file).absolute() for file in plugin_files]
        specs = _with_plugins(uploads.gather(paths, manifest, build), libraries)
        return check.run(self._settings, specs, libraries, on_checked)

    def submit(
        self,
        *paths: StrPath,
        manifest: StrPath | None = None,
        platform: str | None = None,
        rollout: str | None = None,
        idempotency_key: str | None = None,
        wait: bool = False,
        on_progress: OnProgress | None = None,
        **build: object,
    ) -> Status:
        """Store models and queue their jobs. `build` also takes `toolchain`, `gpu_arch`, `priority` and `hold`.

        With `rollout`, each model repairs the name that it has, on that rollout's toolchain alone.
        """
        submission = self._upload(paths, manifest, platform, idempotency_key, build)
        if rollout is not None:
            repairs = self._backend.repair(rollout, submission)
            if not wait:
                return repairs
            return Status.of([self.wait(job.id, on_progress=on_progress).jobs[0] for job in repairs.jobs])
        batch = self._backend.create_batch(submission)
        return self.wait(batch, on_progress=on_progress) if wait else self._whole(batch)

    def wait(
        self, ref: str | None = None, *, timeout: float | None = None, on_progress: OnProgress | None = None
    ) -> Status:
        """Wait until a batch, a job or the whole farm has nothing left to build. Raises TimeoutError."""
        watch, started = waiting.Watch(self._backend, ref), time.monotonic()
        while True:
            progress = waiting.patiently(watch.look)
            if on_progress:
                on_progress(progress)
            if progress.done:
                return self.status() if ref is None else waiting.patiently(lambda: self._whole(ref))
            elapsed = time.monotonic() - started
            if timeout is not None and elapsed > timeout:
                raise TimeoutError(f"{ref or 'the farm'} is still building after {timeout:g} s")
            time.sleep(min(0.1 + elapsed / 50, 1))

    def status(
        self,
        ref: str | None = None,
        *,
        state: str | Sequence[str] = (),
        name: str | None = None,
        limit: int = 1000,
        cursor: str | None = None,
    ) -> Status:
        """The jobs of a batch, one job, or every job, newest first. `name` is any part of a name."""
        states = tuple(_state(one) for one in ([state] if isinstance(state, str) else state))
        status = self._backend.status(
            JobQuery(ref=ref, states=states, name=name, limit=checked_limit(limit), cursor=cursor)
        )
        whole_batch = ref is not None and cursor is None and status.next_cursor is None
        return status.model_copy(update={"jobs": waiting.by_name(status.jobs)}) if whole_batch else status

    def attempts(self, job: str) -> list[Attempt]:
        return self._backend.attempts(job)

    def logs(self, job: str) -> str:
        """The log of each attempt so far."""
        return "".join(waiting.follow_log(self._backend, job, follow=False))

    def follow_logs(self, job: str) -> Iterator[str]:
        """The log, piece by piece as it is written, until the job ends."""
        return waiting.follow_log(self._backend, job, follow=True)

    def report(self, ref: str | None = None, *, limit: int = 1000) -> Report:
        """The problems of a batch or a job or, with neither, of each name's last submission."""
        return self._backend.report(ref, limit=checked_limit(limit))

    def cancel(self, ref: str) -> Status:
        """Stop a job, or each unfinished job of a batch. The result lists those that were stopped."""
        return self._changed(ref, self._backend.cancel(ref))

    def retry(self, ref: str) -> Status:
        """Queue again a job, or each job of a batch, that ended with no engine. The result lists those."""
        return self._changed(ref, self._backend.retry(ref))

    def fetch(
        self,
        ref: str,
        output: StrPath,
        *,
        toolchain: str | None = None,
        gpu_arch: str | None = None,
        platform: str | None = None,
    ) -> Engine:
        """Write the engine that a name serves, or that a job built, to a file."""
        engine = self._backend.find_engine(ref, toolchain=toolchain, gpu_arch=gpu_arch, platform=platform)
        downloads.save(self._backend, engine, Path(output))
        return engine

    def engines(
        self, name: str | None = None, *, toolchain: str | None = None, limit: int = 1000, cursor: str | None = None
    ) -> Engines:
        """What each name serves, on every toolchain. `name` is any part of a name, and `limit` counts names."""
        return self._backend.engines(
            EngineQuery(name=name, toolchain=toolchain, limit=checked_limit(limit), cursor=cursor)
        )

    def workers(self) -> Workers:
        return self._backend.workers()

    def worker(
        self,
        *,
        gpu: str | None = None,
        gpu_arch: str | Sequence[str] = (),
        slots: int | None = None,
        plugin_files: Sequence[StrPath] = (),
        until_idle: bool = False,
        stop: threading.Event | None = None,
    ) -> None:
        """Build the farm's jobs until `stop` is set, SIGTERM arrives or, with `until_idle`, none is left."""
        from trtfarm.workers.signals import stopping_on_sigterm
        from trtfarm.workers.slots import Slots

        self._refuse_server("worker")
        stop, archs = stop or threading.Event(), parse_gpu_archs(gpu_arch)
        libraries = [Path(file).absolute() for file in plugin_files]
        with (
            stopping_on_sigterm(stop),
            Slots(gpu=gpu, count=slots, plugins=libraries, tensorrt=self._settings.tensorrt) as made,
        ):
            from trtfarm.workers import service

            database = self._direct("worker").database
            made.assign(archs)
            service.run(database, self._settings, made, stop, until_idle=until_idle)

    def gc(self, *, retention: str | float | None = None, dry_run: bool = False) -> Cleanup:
        """Remove what nothing needs and is older than `retention`, such as "30d"."""
        from trtfarm.core import quantities
        from trtfarm.db import gc

        try:
            seconds = self._settings.retention if retention is None else quantities.parse_duration(retention)
        except ValueError as error:
            raise InputError(f"--retention: {error}") from None
        removed = gc.collect(self._direct("gc").database, seconds, dry_run=dry_run)
        return Cleanup(dry_run=dry_run, **removed)

    def doctor(self, *, deep: bool = False, quick: bool = False) -> Health:
        """Check the set-up. `quick` asks only the database and the broker, and `deep` reads every stored file."""
        from trtfarm.client import doctor

        return doctor.run(self._settings, lambda: self._backend, deep=deep, quick=quick)

    def db_upgrade(self) -> Upgrade:
        """Bring the database's schema up to this release's."""
        from trtfarm.db import versions
        from trtfarm.db.database import Database
        from trtfarm.db.rollouts import advancing

        self._refuse_server("db upgrade")
        database = Database(self._settings.database)
        try:
            before, after = versions.upgrade(database)
            advancing.advance(database)
        finally:
            database.close()
        return Upgrade(before=before, after=after)

    def _upload(
        self,
        paths: Sequence[StrPath],
        manifest: StrPath | None,
        platform: str | None,
        key: str | None,
        build: dict[str, object],
    ) -> Submission:
        specs = uploads.gather(paths, manifest, build)
        if any(len(word or "") > 200 for word in (key, platform, *(spec.toolchain for spec in specs))):
            raise InputError("a toolchain, a platform or an idempotency key is at most 200 characters long")
        models = [model for group in uploads.store(self._backend, specs, platform) for model in group]
        return Submission(models=models, idempotency_key=key or uuid.uuid4().hex)

    def _whole(self, ref: str) -> Status:
        return waiting.everything(self._backend, JobQuery(ref=ref))

    def _changed(self, ref: str, job_ids: list[str]) -> Status:
        status, changed = self._whole(ref), set(job_ids)
        return status.model_copy(update={"jobs": [job for job in status.jobs if job.id in changed]})


def _with_plugins(specs: list[ModelSpec], libraries: Sequence[Path]) -> list[ModelSpec]:
    """A model that names no plugin library is built with all that were given."""
    given = tuple(sorted(library.name for library in libraries))
    return [replace(spec, options=replace(spec.options, plugins=spec.options.plugins or given)) for spec in specs]


def _state(text: str) -> State:
    try:
        return State(text.strip().lower())
    except ValueError:
        raise InputError(f"--state: {text!r} is not one of {', '.join(State)}") from None
