"""The verbs of `Farm` for releases, rollouts and exports."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from trtfarm.client import waiting
from trtfarm.client.backend import Connected
from trtfarm.client.requests import EventQuery, check_glob, checked_limit
from trtfarm.client.rollout_types import (
    Event,
    Events,
    Export,
    History,
    Protections,
    RebuildRequest,
    Rollout,
    Rollouts,
    Switch,
)
from trtfarm.client.uploads import StrPath
from trtfarm.options import InputError

OnRollout = Callable[[Rollout], object]


class RolloutVerbs(Connected):
    def history(self, name: str) -> History:
        """A name's revisions, newest first, and who has switched it."""
        return self._backend.history(name)

    def release(
        self, name: str, revision: int, *, build: bool = False, allow_breaking: bool = False, reason: str | None = None
    ) -> History:
        """Serve a revision that has built. With `build`, one that lacks the current toolchain is built for it first.

        Raises Blocked where the name is protected and its callers would break, unless `allow_breaking` is set.
        """
        return self._backend.release(name, revision, build=build, allow_breaking=allow_breaking, reason=reason)

    def retire(self, name: str, *, undo: bool = False, reason: str | None = None) -> History:
        """Take a name out of rollouts and exports. Its engines stay, and can be fetched."""
        return self._backend.retire(name, undo=undo, reason=reason)

    def protect(self, pattern: str | None = None, *, undo: bool = False) -> Protections:
        """Hold each revision of the names that match, where it would break their callers. Gives all protected globs."""
        if pattern is None and undo:
            raise InputError("--undo needs the glob that is no longer to be protected")
        return self._backend.protections() if pattern is None else self._backend.protect(pattern, undo=undo)

    def events(self, *, after: int | None = None, name: str | None = None, limit: int = 1000) -> Events:
        """What has happened, oldest first. `after` is the `cursor` of an earlier answer, or an event's `id`."""
        if after is not None and not 0 <= after < 2**62:
            raise InputError("--after takes the id of an event")
        return self._backend.events(EventQuery(after=after, name=name and check_glob(name), limit=checked_limit(limit)))

    def follow_events(self, *, after: int | None = None, name: str | None = None) -> Iterator[Event]:
        """Those events, and then each new one as it happens, for ever."""
        while True:
            page = waiting.patiently(partial(self.events, after=after, name=name))
            yield from page.events
            after = page.cursor
            if not page.more:
                time.sleep(0.5)

    def rebuild(
        self,
        to: str,
        *,
        names: str | Sequence[str] = (),
        platform: str | None = None,
        canary: int | None = None,
        max_slowdown: float | None = None,
        dry_run: bool = False,
        wait: bool = False,
        on_progress: OnRollout | None = None,
    ) -> Rollout:
        """Start or resume the rollout to a toolchain. `names` are globs, and `max_slowdown` is a ratio, such as 1.2."""
        globs = (names,) if isinstance(names, str) else tuple(names)
        try:
            request = RebuildRequest(
                to=to, names=globs, platform=platform, canary=canary, max_slowdown=max_slowdown, dry_run=dry_run
            )
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"--{str(first['loc'][0]).replace('_', '-')}: {first['msg'].lower()}") from None
        rollout = self._backend.rebuild(request)
        return self.wait_for_rollout(rollout.rollout, on_progress=on_progress) if wait and rollout.rollout else rollout

    def wait_for_rollout(
        self, ref: str, *, timeout: float | None = None, on_progress: OnRollout | None = None
    ) -> Rollout:
        """Wait until nothing more will happen by itself. Raises TimeoutError."""
        started = time.monotonic()
        while True:
            asked = time.monotonic()
            rollout = waiting.patiently(lambda: self.rollout(ref, limit=0))
            if on_progress:
                on_progress(rollout)
            if not rollout.moving and not (rollout := waiting.patiently(lambda: self.rollout(ref))).moving:
                return rollout
            if timeout is not None and asked - started > timeout:
                raise TimeoutError(f"{ref} is still building after {timeout:g} s")
            time.sleep(0.2 + 4 * (time.monotonic() - asked))  # A large rollout is asked about less often.

    def rollouts(self, *, limit: int = 100, cursor: str | None = None) -> Rollouts:
        """Newest first."""
        return self._backend.rollouts(limit=checked_limit(limit), cursor=cursor)

    def rollout(self, ref: str, *, limit: int | None = None) -> Rollout:
        """Its verdicts, the worst first. `limit` bounds the names that are listed."""
        if limit is not None and limit < 0:
            raise InputError("--limit cannot be negative")
        return self._backend.rollout(ref, limit=limit)

    def continue_rollout(self, ref: str) -> Rollout:
        """Go on past a canary's regression, and try again whatever was lost or cancelled."""
        return self._backend.continue_rollout(ref)

    def abort_rollout(self, ref: str) -> Rollout:
        return self._backend.abort_rollout(ref)

    def promote(self, ref: str, *, force: bool = False) -> Switch:
        """Make its toolchain the platform's current one. Raises Blocked while a name is pending or has regressed."""
        return self._backend.promote(ref, force=force)

    def rollback(self, ref: str) -> Switch:
        return self._backend.rollback(ref)

    def export(self, *names: str, triton: StrPath, toolchain: str | None = None, platform: str | None = None) -> Export:
        """Write what these names serve, or all that are not retired, as a Triton model repository."""
        from trtfarm.client import export

        return export.triton(self._backend, Path(triton), names, toolchain, platform)
