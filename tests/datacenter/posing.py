"""TensorRT-RTX cut down to what a datacenter release offers, so that the importer takes that release's branches.

The datacenter bindings cannot make a network without their library. Here RTX makes it, and each call is first held
against the release's own signature. Run in a new process.
"""

import json
import sys
from pathlib import Path

import tensorrt_rtx

from tests.datacenter.signatures import require_fit


def pose(offered):
    for name, each in list(vars(tensorrt_rtx).items()):
        if name not in offered[""]:
            delattr(tensorrt_rtx, name)
        elif isinstance(each, type) and name in offered:
            for member in [member for member in vars(each) if not member.startswith("_")]:
                _restrict(each, member, offered[name])
    import trtfarm.core.toolchains

    # What makes IS_RTX false, before any module has read it.
    trtfarm.core.toolchains.MODULES.update(datacenter="tensorrt_rtx", rtx="absent")


def _restrict(owner, name, offered):
    if name not in offered:
        delattr(owner, name)
        return
    member, what = vars(owner)[name], f"{owner.__name__}.{name}"

    def checked(function):
        def call(self, *arguments, **keywords):
            require_fit(what, offered[name], arguments, keywords)
            return function(self, *arguments, **keywords)

        return call

    if type(member) is property and member.fset:
        setattr(owner, name, property(member.fget, checked(member.fset)))
    elif callable(member) and not isinstance(member, type) and offered[name]:
        setattr(owner, name, checked(member))


def selftest_faults(release):
    """These cases bring what ONNX's own lack: dynamic shapes, and a precision to convert to."""
    from tests.datacenter.rules import breaches
    from tests.importer import harness
    from trtfarm.workers.selftest.cases import CASES

    for case in CASES:
        imported = harness.convert(case.text(), precision=case.flags.get("precision"))
        if problems := imported.errors or breaches(imported.network, release):
            yield f"selftest {case.name}", str(problems[0])


def main():
    """Judge the conformance cases as a release would import them, and print the faults."""
    api, release, stride = sys.argv[1:]
    pose(json.loads(Path(api).read_text()))
    from tests.conformance import cases
    from tests.conformance.judge import FAULTS, Judge

    judge = Judge(build=False, release=release)
    results = {name: judge(name) for name in cases.names()[:: int(stride)]}
    faults = {name: result.reason for name, result in results.items() if result.outcome in FAULTS}
    passed = sum(result.outcome.startswith("passed") for result in results.values())
    print(json.dumps({"passed": passed / len(results), "faults": faults | dict(selftest_faults(release))}))
