"""Runs ONNX's node cases through an importer, TensorRT's builder, and the evaluator or a GPU."""

import argparse
import os
import sys
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from tests.conformance import cases, table
from tests.conformance.isolation import judge_all
from tests.conformance.judge import FAULTS, Judge, Outcome


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.conformance", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", metavar="PATTERN", help="the start of a case's name, or a glob (default: all cases)")
    add("--importer", choices=("builtin", "nvidia"), default="builtin")
    add("--device", choices=("cpu", "cuda"), default="cpu", help="cuda runs the built engine, not the evaluator")
    add("--no-build", action="store_true", help="skip the builder, which takes most of the time")
    add("--jobs", type=int, default=1, help="cases at a time")
    add("--timeout", type=float, default=300, help="seconds until a case counts as hung")
    add("-v", "--verbose", action="store_true", help="show passing cases too, and whole reasons")
    add("--check", action="store_true", help=f"fail where an outcome is not the one in {table.PATH.name}")
    add("--update", action="store_true", help=f"write these cases' outcomes to {table.PATH.name}")
    add("--output", type=Path, metavar="FILE", help="write a table of this run to FILE")
    arguments = parser.parse_args()
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    if arguments.no_build and arguments.device == "cuda":
        parser.error("--device cuda needs the builder")
    standard = (arguments.importer, arguments.device, arguments.no_build) == ("builtin", "cpu", False)
    if (arguments.check or arguments.update) and not standard:
        parser.error("the table is that of our importer, with the builder, on the CPU")
    return arguments


def select(patterns):
    names, chosen = cases.names(), set()
    for pattern in patterns or ["*"]:
        start = pattern.lower().removeprefix("test_")
        matches = [name for name in names if name.lower().startswith(start) or fnmatch(name.lower(), start)]
        if not matches:
            print(f"No case matches {pattern!r}.", file=sys.stderr)
        chosen.update(matches)
    return sorted(chosen)


def main():
    arguments = parse_arguments()
    names = select(arguments.patterns)
    if not names:
        return 2
    judge = Judge(arguments.importer, arguments.device, not arguments.no_build)
    results = {}
    for name, result in judge_all(judge, names, arguments.jobs, arguments.timeout):
        results[name] = result
        if arguments.verbose:
            print(f"{result.outcome:12} {name}  {result.reason}\n{result.detail}".rstrip(), flush=True)
        elif result.outcome != Outcome.PASSED:
            print(f"{result.outcome:12} {name}  {' '.join(result.reason.split())[:200]}", flush=True)
    counts = Counter(result.outcome for result in results.values())
    print(f"{len(results)} cases:", ", ".join(f"{counts[outcome]} {outcome}" for outcome in Outcome if counts[outcome]))
    if arguments.output:
        table.write(results, arguments.output)
    if arguments.update:
        kept = table.read() if arguments.patterns else {}
        table.write(kept | results)
    surprises = list(table.surprises(results, table.read())) if arguments.check else []
    if surprises:
        print(*surprises, "If that is intended, run again with --update.", sep="\n")
    return int(bool(surprises or FAULTS & counts.keys()))


if __name__ == "__main__":
    sys.exit(main())
