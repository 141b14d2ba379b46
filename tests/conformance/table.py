"""The table of cases that do not pass as they are, each with its outcome and reason."""

from pathlib import Path

from tests.conformance.judge import Outcome, Result

PATH = Path(__file__).with_name("not_passing.tsv")


def read(path=PATH):
    rows = (line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()[1:])
    return {name: Result(Outcome(outcome), reason) for name, outcome, reason in rows}


def write(results, path=PATH):
    rows = [
        f"{name}\t{result.outcome}\t{' '.join(result.reason.split())}\n"
        for name, result in sorted(results.items())
        if result.outcome != Outcome.PASSED
    ]
    path.write_text("".join(["case\toutcome\treason\n", *rows]), encoding="utf-8")


def surprises(results, listed):
    """Each outcome that is not the listed one, better or worse."""
    for name, result in sorted(results.items()):
        wanted = listed.get(name, Result(Outcome.PASSED)).outcome
        if result.outcome != wanted:
            yield f"{name}: {result.outcome}, but the table says {wanted}"
