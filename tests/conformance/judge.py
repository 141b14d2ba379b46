"""Takes one case through an importer, the builder and the evaluator."""

import traceback
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from tests.conformance import cases
from tests.datacenter import rules
from tests.importer import harness
from trtfarm.core.diagnostics import Code
from trtfarm.importer.evaluator import EvaluationError, evaluate

INEXACT_RTOL, INEXACT_ATOL = 2e-2, 1e-3
# The least that ONNX's own runner allows a bfloat16 output, whose steps are coarser than the cases' tolerances.
BFLOAT16_RTOL = 2**-6


class Outcome(StrEnum):
    PASSED = "passed"
    PASSED_CONSTANT = "passed-with-constants"
    INEXACT = "inexact"
    RANDOM = "random"
    NOT_TENSORS = "not-tensors"
    REFUSED = "refused"
    UNBUILDABLE = "unbuildable"
    UNDEFINED = "undefined"
    WRONG = "wrong"
    CRASHED = "crashed"


FAULTS = frozenset({Outcome.UNBUILDABLE, Outcome.UNDEFINED, Outcome.WRONG, Outcome.CRASHED})


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    reason: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Judge:
    importer: str = "builtin"
    device: str = "cpu"
    build: bool = True
    release: str = "10.8"  # Our networks must keep the rules of this release of the datacenter build.

    def __call__(self, name):
        case = cases.load(name)
        if not case.has_only_tensors:
            return Result(Outcome.NOT_TENSORS, "takes or gives a sequence or an optional")
        first = self._attempt(case)
        # What our importer accepts must build, so only NVIDIA's gets a second chance after the builder refuses.
        again = first.outcome == Outcome.REFUSED or (first.outcome == Outcome.UNBUILDABLE and self.importer == "nvidia")
        if not again or len(case.feeds) < 2:
            return first
        second = self._attempt(case.with_constants())
        if second.outcome == Outcome.PASSED:
            return Result(Outcome.PASSED_CONSTANT, first.reason)
        return Result(second.outcome, f"with constants: {second.reason}", second.detail)

    def _attempt(self, case):
        try:
            imported = (harness.convert_with_nvidia if self.importer == "nvidia" else harness.convert)(case.model)
            if not imported.ok:
                return self._refusal(imported)
            inputs = {imported.network.get_input(index).name for index in range(imported.network.num_inputs)}
            if extra := inputs - set(case.feeds):
                return Result(Outcome.WRONG, f"the network has inputs that the model lacks: {sorted(extra)}")
            if self.importer != "nvidia" and (broken := rules.breaches(imported.network, self.release)):
                return Result(Outcome.UNBUILDABLE, broken[0])
            return _compare(case, self._run(imported.network, case.feeds))
        except harness.BuildError as error:
            return Result(Outcome.UNBUILDABLE, str(error))
        except EvaluationError as error:
            return Result(Outcome.UNDEFINED, str(error))
        except Exception as error:
            return Result(Outcome.CRASHED, repr(error), traceback.format_exc())

    def _refusal(self, imported):
        if self.importer == "nvidia":
            return Result(Outcome.REFUSED, "".join(imported.diagnostics[:1]))
        bugs = [error for error in imported.errors if error.code == Code.IMPORTER_ERROR]
        error = (bugs or imported.errors)[0]
        reason = f"{error.code}: {error.op or 'model'}: {error.message}"
        return Result(Outcome.CRASHED if bugs else Outcome.REFUSED, reason, "\n".join(map(str, imported.errors)))

    def _run(self, network, feeds):
        if self.device == "cpu":
            if self.build:
                harness.build_engine(network, feeds)
            return evaluate(network, feeds)
        from trtfarm.importer.runtime import runner

        try:
            return runner.run_network(network, feeds)
        except runner.RunError as error:
            if harness.LOGGER.errors:
                raise harness.BuildError(" | ".join(harness.LOGGER.errors[:3])) from error
            raise


def _compare(case, outputs):
    if case.is_random:
        problem = harness.difference(outputs, case.expected, 0, np.finfo(float).max, exact_integers=False)
        return Result(Outcome.WRONG, problem) if problem else Result(Outcome.RANDOM, "its values are random")
    problem = harness.difference(outputs, case.expected, case.rtol, case.atol, bfloat16_rtol=BFLOAT16_RTOL)
    if not problem:
        return Result(Outcome.PASSED)
    far = harness.difference(outputs, case.expected, INEXACT_RTOL, INEXACT_ATOL, exact_integers=False)
    return Result(Outcome.WRONG, far) if far else Result(Outcome.INEXACT, problem)
