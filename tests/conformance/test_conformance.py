"""The whole run. It gets a process of its own, because it forks and this one may have started a builder."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conformance import cases, table
from tests.conformance.judge import Outcome

pytestmark = [pytest.mark.long("conformance"), pytest.mark.timeout(3600)]

PASSING_FLOOR = 1700
# NVIDIA's own networks give other results here, whatever runs them.
PARSER_FAULTS = {
    "attention_": "ignores windows and the offset of a causal mask, and gives NaN for a fully masked row",
    "averagepool_2d_ceil_last_window_starts_on_pad": "keeps a last window that starts in the padding",
    "maxpool_2d_ceil_output_size_reduce_by_one": "keeps a last window that starts in the padding",
    "globallppool": "takes no absolute value for an odd p",
    "gru_batchwise": "ignores layout",
    "lstm_batchwise": "ignores layout",
    "simple_rnn_batchwise": "ignores layout",
    "hammingwindow": "has other coefficients",
    "logsoftmax_": "takes the logarithm of a softmax that has underflowed",
    "loop11": "makes an input of the loop's body an input of the network",
    "mvn_epsilon": "ignores epsilon",
    "negative_pad_wrap": "wraps before it trims",
    "nonmaxsuppression_two_classes": "leaves the boxes in TensorRT's order",
    "reduce_log_sum_exp_float16_large_sum": "sums in half precision",
    "spacetodepth_crd": "ignores mode",
    "triu": "takes upper to be 0 by default",
}


def conformance(*arguments):
    command = [sys.executable, "-m", "tests.conformance", f"--jobs={os.cpu_count()}", *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)


def test_every_case_has_the_outcome_in_the_table():
    run = conformance("--check")
    assert run.returncode == 0, run.stdout + run.stderr
    short = [name for name, result in table.read().items() if result.outcome != Outcome.PASSED_CONSTANT]
    assert len(cases.names()) - len(short) >= PASSING_FLOOR


def test_the_evaluator_reproduces_the_cases_on_nvidias_networks(tmp_path):
    run = conformance("--importer=nvidia", "--no-build", f"--output={tmp_path / 'nvidia.tsv'}")
    assert f"{len(cases.names())} cases" in run.stdout, run.stderr
    results = table.read(tmp_path / "nvidia.tsv")
    bad = {name: result for name, result in results.items() if result.outcome in (Outcome.WRONG, Outcome.CRASHED)}
    assert {name: result for name, result in bad.items() if not name.startswith(tuple(PARSER_FAULTS))} == {}
    # The parser passes on what TensorRT leaves undefined. Anything else would be a gap in the evaluator.
    undefined = [name for name, result in results.items() if result.outcome == Outcome.UNDEFINED]
    assert [name for name in undefined if not name.startswith(("cast", "onehot_", "quantizelinear"))] == []
    assert len(cases.names()) - len(results) >= 1000
