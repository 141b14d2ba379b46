"""The conformance run can tell a bad result from a good one."""

import os
import signal
from dataclasses import replace

import numpy as np
import pytest

from tests.conformance import cases, table
from tests.conformance.isolation import judge_all
from tests.conformance.judge import Judge, Outcome, Result
from tests.importer import harness


@pytest.mark.parametrize(
    ("spoil", "outcome"),
    [
        (lambda y: y, Outcome.PASSED),
        (lambda y: y * np.float32(1.01), Outcome.INEXACT),
        (lambda y: y * np.float32(1.1), Outcome.WRONG),
        (lambda y: y * np.float32(np.nan), Outcome.WRONG),
        (lambda y: y[None], Outcome.WRONG),
        (lambda y: y.astype(np.float16), Outcome.WRONG),
        (lambda y: y.astype(np.float64), Outcome.PASSED),
    ],
)
def test_outputs_are_judged_by_value_shape_and_type(monkeypatch, spoil, outcome):
    case = cases.load("relu")
    monkeypatch.setattr(cases, "load", lambda name: replace(case, expected={"y": spoil(case.expected["y"])}))
    assert Judge("nvidia", build=False)("relu").outcome == outcome


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("reduce_sum_keepdims_example", Outcome.PASSED_CONSTANT),
        ("string_concat", Outcome.REFUSED),
        ("cast_FLOAT_to_INT4", Outcome.UNBUILDABLE),
        ("identity_sequence", Outcome.NOT_TENSORS),
        ("bernoulli_seed_expanded", Outcome.RANDOM),
    ],
)
def test_outcomes(name, outcome):
    assert Judge("nvidia")(name).outcome == outcome


def test_what_our_importer_accepts_gets_no_second_chance_to_build(monkeypatch):
    def build_only_with_constants(network, feeds):
        if len(feeds) > 1:
            raise harness.BuildError("no")

    monkeypatch.setattr(harness, "convert", harness.convert_with_nvidia)
    monkeypatch.setattr(harness, "build_engine", build_only_with_constants)
    assert Judge("builtin")("add").outcome == Outcome.UNBUILDABLE
    assert Judge("nvidia")("add").outcome == Outcome.PASSED_CONSTANT


def unruly(name):
    if name == "dies":
        os.kill(os.getpid(), signal.SIGKILL)
    if name == "hangs":
        signal.pause()
    return Result(Outcome.PASSED)


def test_a_crash_costs_one_case():
    results = dict(judge_all(unruly, ["a", "dies", "b", "c"], jobs=2, timeout=60))
    assert results.pop("dies") == Result(Outcome.CRASHED, "its process died with status -9")
    assert results == dict.fromkeys("abc", Result(Outcome.PASSED))


def test_a_hang_ends():
    assert dict(judge_all(unruly, ["hangs"], jobs=1, timeout=0.1)) == {"hangs": Result(Outcome.CRASHED, "it hung")}


def test_a_change_for_better_or_worse_is_a_surprise(tmp_path):
    passed, refused = Result(Outcome.PASSED), Result(Outcome.REFUSED, "two\nlines")
    table.write({"better": refused, "same": refused, "worse": passed}, tmp_path / "table")
    surprises = table.surprises({"better": passed, "same": refused, "worse": refused}, table.read(tmp_path / "table"))
    assert [line.split(":")[0] for line in surprises] == ["better", "worse"]
