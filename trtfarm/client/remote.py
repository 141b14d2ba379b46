"""The backend that works through a server, and needs no database."""

import time
from base64 import b64encode
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from pathlib import Path

from trtfarm.client import wire
from trtfarm.client.connection import Connection, segment
from trtfarm.client.remote_rollouts import RemoteRollouts
from trtfarm.client.requests import EngineQuery, JobQuery, Submission
from trtfarm.client.results import Attempt, Engine, Engines, LogPage, Report, Status, Workers
from trtfarm.core import ids
from trtfarm.core.errors import Unavailable
from trtfarm.core.settings import Settings

_BLOCK_BYTES = 1 << 20
_BUNDLE_BYTES = 4 << 20
_RETRY_PAUSES = (0.2, 1, 3)


class Remote(RemoteRollouts):
    def __init__(self, settings: Settings) -> None:
        self._server = Connection(settings.url or "", settings.token)

    def close(self) -> None:
        self._server.close()

    def missing_blobs(self, digests: Collection[str], *, verify: bool = False) -> list[str]:
        wanted, missing = list(dict.fromkeys(digests)), []
        for start in range(0, len(wanted), wire.MAX_DIGESTS):
            query = wire.BlobQuery(digests=wanted[start : start + wire.MAX_DIGESTS], verify=verify)
            missing += self._server.post(wire.MissingBlobs, "/blobs/missing", query).missing
        return missing

    def store_blobs(self, files: Mapping[str, Path]) -> None:
        bundle: dict[str, str] = {}
        waiting = 0
        for digest, path in files.items():
            if (size := path.stat().st_size) > wire.MAX_SMALL_BYTES:
                self._upload(digest, path, size)
                continue
            bundle[digest] = b64encode(path.read_bytes()).decode()
            waiting += size
            if waiting >= _BUNDLE_BYTES or len(bundle) >= wire.MAX_DIGESTS:
                self._server.send("POST", "/blobs", json={"blobs": bundle})
                bundle, waiting = {}, 0
        if bundle:
            self._server.send("POST", "/blobs", json={"blobs": bundle})

    def read_blob(self, digest: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        """A download that breaks off carries on from where it was."""
        pauses = iter(_RETRY_PAUSES)
        while stop is None or start < stop:
            wanted = {"Range": f"bytes={start}-{stop - 1 if stop else ''}"} if start or stop else {}
            try:
                with self._server.stream("GET", f"/blobs/{segment(digest)}", headers=wanted) as response:
                    for data in response.iter_bytes():
                        start += len(data)
                        pauses = iter(_RETRY_PAUSES)
                        yield data
                return
            except Unavailable as error:
                _pause(pauses, error)

    def create_batch(self, submission: Submission) -> str:
        """With an idempotency key, a request whose answer was lost is safe to send again."""
        pauses = iter(_RETRY_PAUSES if submission.idempotency_key else ())
        while True:
            try:
                return self._server.post(wire.Batch, "/batches", submission).id
            except Unavailable as error:
                _pause(pauses, error)

    def status(self, query: JobQuery) -> Status:
        asked = query.model_dump(mode="json")
        return self._server.get(Status, "/jobs", state=asked.pop("states"), **asked)

    def attempts(self, job: str) -> list[Attempt]:
        return self._server.get(wire.Attempts, f"{_job_path(job)}/attempts").attempts

    def log(self, job: str, cursor: int = 0) -> LogPage:
        return self._server.get(LogPage, f"{_job_path(job)}/log", cursor=cursor)

    def report(self, ref: str | None = None, *, limit: int = 1000) -> Report:
        return self._server.get(Report, "/report", ref=ref, limit=limit)

    def cancel(self, ref: str) -> list[str]:
        return self._server.post(wire.Changed, f"{_path(ref)}/cancel").jobs

    def retry(self, ref: str) -> list[str]:
        return self._server.post(wire.Changed, f"{_path(ref)}/retry").jobs

    def engines(self, query: EngineQuery) -> Engines:
        return self._server.get(Engines, "/engines", **query.model_dump(mode="json"))

    def find_engine(
        self, ref: str, *, toolchain: str | None = None, gpu_arch: str | None = None, platform: str | None = None
    ) -> Engine:
        return self._server.get(
            Engine, "/engines/find", ref=ref, toolchain=toolchain, gpu_arch=gpu_arch, platform=platform
        )

    def workers(self) -> Workers:
        return self._server.get(Workers, "/workers")

    def create_token(self, request: wire.TokenRequest) -> wire.NewToken:
        return self._server.post(wire.NewToken, "/tokens", request)

    def tokens(self) -> wire.Tokens:
        return wire.Tokens(tokens=[one.with_full_role() for one in self._server.get(wire.Tokens, "/tokens").tokens])

    def revoke_token(self, name: str) -> wire.Token:
        return self._server.ask(wire.Token, "DELETE", f"/tokens/{segment(name)}").with_full_role()

    def _upload(self, digest: str, path: Path, size: int) -> None:
        with path.open("rb") as file:
            blocks = iter(partial(file.read, _BLOCK_BYTES), b"")
            headers = {"Content-Type": "application/octet-stream", "Content-Length": str(size)}
            self._server.send("PUT", f"/blobs/{segment(digest)}", content=blocks, headers=headers)


def _pause(pauses: Iterator[float], error: Unavailable) -> None:
    """Wait before another try, or give up."""
    if (seconds := next(pauses, None)) is None:
        raise error
    time.sleep(seconds)


def _job_path(job: str) -> str:
    return f"/jobs/{ids.show('job', ids.parse('job', job))}"


def _path(ref: str) -> str:
    kind, number = ids.parse_batch_or_job(ref)
    return f"/batches/{ids.show(kind, number)}" if kind == "batch" else _job_path(ref)
