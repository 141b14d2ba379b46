"""Building and verifying the cases in one build process, as a job would be."""

import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from trtfarm.core.diagnostics import Code
from trtfarm.workers.builder.protocol import BuildRequest, BuildResult, Outcome
from trtfarm.workers.process import BuildProcess
from trtfarm.workers.selftest.cases import Case

CASE_SECONDS = 300

Status = Literal["passed", "mismatch", "failed", "skipped", "host-error"]

_HOSTS_FAULT = (Outcome.HOST_ERROR, Outcome.OUT_OF_MEMORY, Outcome.GPU_FAILED, Outcome.CANCELLED)


@dataclass(frozen=True)
class CaseResult:
    """`verified` says what was compared with ONNX Runtime: the engine on the `gpu`, or its network on the `cpu`."""

    name: str
    importer: str
    status: Status
    verified: Literal["gpu", "cpu", "no"] = "no"
    max_rel_error: float | None = None
    detail: str | None = None
    seconds: float = 0.0

    @property
    def is_wrong(self) -> bool:
        return self.status in ("mismatch", "failed")


def run_cases(
    process: BuildProcess, cases: Iterable[Case], importer: str, cancel: threading.Event | None = None
) -> Iterator[CaseResult]:
    """Ends early at a fault of the host's, which every other case would meet too."""
    info = process.describe()
    gpu_arch = process.gpu.arch if process.gpu else info.gpu_archs[0]
    with tempfile.TemporaryDirectory(prefix="trtfarm-selftest-") as folder:
        model, engine = Path(folder, "case.onnxtxt"), Path(folder, "case.plan")
        for case in cases:
            if reason := _obstacle(case, info.flavor, gpu_arch):
                yield CaseResult(case.name, importer, "skipped", detail=reason)
                continue
            model.write_text(case.text())
            request, started = BuildRequest(model, case.options(importer), engine, gpu_arch), time.monotonic()
            built = process.run(request, timeout=CASE_SECONDS, cancel=cancel)
            status, found, seconds = _status(built), built.verification, round(time.monotonic() - started, 2)
            detail = built.error or found.reason
            yield CaseResult(case.name, importer, status, found.verified, found.max_rel_error, detail, seconds)
            if status == "host-error":
                return


def _obstacle(case: Case, flavor: str, gpu_arch: str) -> str | None:
    if case.datacenter and flavor != "datacenter":
        return "it needs the datacenter TensorRT"
    if case.flags.get("precision") == "bf16" and gpu_arch.startswith("sm") and int(gpu_arch[2:]) < 80:
        return "bf16 needs sm80 or later"
    return None


def _status(built: BuildResult) -> Status:
    errors = {found.code for found in built.diagnostics if found.severity == "error"}
    if built.outcome in _HOSTS_FAULT:
        return "host-error"
    if built.outcome is Outcome.SUCCEEDED:
        return "skipped" if built.verification.verified == "no" else "passed"
    if errors == {Code.UNSUPPORTED_OPTION}:  # Such as fp16 with NVIDIA's parser, from release 11 on.
        return "skipped"
    return "mismatch" if Code.MISMATCH in errors else "failed"
