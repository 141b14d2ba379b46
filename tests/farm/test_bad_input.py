"""A bad file fails alone, as a job of its batch with its cause."""

import json
import os
import signal
import time

import numpy as np
import onnx
import pytest
from onnx import helper

from tests.farms import alive, open_site, slow_model, small_model, write_model
from tests.servers import wait_for
from trtfarm.core import digests

GOOD = ["good", "with space", "café [v2]", "external/inside"]
CAUSES = {
    "empty": ("invalid-model", "empty"),
    "cut-off": ("invalid-model", "cut"),
    "pointer": ("invalid-model", "Git LFS pointer"),
    "dangling": ("invalid-model", "cannot be read"),
    "missing/model": ("external-data", "weights.bin"),
    "escape/model": ("external-data", "outside the model's folder"),
    "absolute/model": ("external-data", "outside the model's folder"),
    "cycle": ("invalid-model", "cycle"),
    "attribute": ("invalid-attribute", "axis"),
    "dynamic": ("missing-shapes", "tokens"),
    "expansion": ("too-large", "nodes"),
    "nested": ("too-large", "nested"),
    "huge": ("too-large", "limit"),
    "control": ("unknown-op", ""),
}


def external_model(path, location):
    """Its weights lie in weights.bin beside it, wherever `location` says that they are."""
    model = onnx.load(small_model(path, seed=7))
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    model = onnx.load(path, load_external_data=False)
    next(e for e in model.graph.initializer[0].external_data if e.key == "location").value = location
    path.write_bytes(model.SerializeToString())


def doubling_functions(depth):
    lines = ["g (float[2] x) => (float[2] y) { y = acme.F0(x) }"]
    for level in range(depth):
        body = f"h = acme.F{level + 1}(x)  y = acme.F{level + 1}(h)" if level + 1 < depth else "y = Relu(x)"
        lines.append(f'<domain: "acme", opset_import: ["": 18, "acme": 1]> F{level} (x) => (y) {{ {body} }}')
    return "\n".join(lines)


def nested_ifs(depth):
    body = "y0 = Relu(x)"
    for n in range(1, depth + 1):
        other = f"e{n} () => (float[2] z{n}) {{ z{n} = Relu(x) }}"
        body = f"y{n} = If(c) <then_branch = t{n} () => (float[2] y{n - 1}) {{ {body} }}, else_branch = {other}>"
    return f"g (float[2] x, bool c) => (float[2] y{depth}) {{ {body} }}"


def write_models(models):
    for seed, name in enumerate(GOOD[:3]):
        small_model(models / f"{name}.onnx", seed)
    external_model(models / "external" / "inside.onnx", "weights.bin")
    (models / "empty.onnx").touch()
    (models / "cut-off.onnx").write_bytes((models / "good.onnx").read_bytes()[:-40])
    (models / "pointer.onnx").write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n")
    (models / "dangling.onnx").symlink_to("nowhere.onnx")
    external_model(models / "missing" / "model.onnx", "weights.bin")
    (models / "missing" / "weights.bin").unlink()
    external_model(models / "escape" / "model.onnx", "../external/weights.bin")
    external_model(models / "absolute" / "model.onnx", str(models / "external" / "weights.bin"))
    write_model(models / "cycle.onnx", "g (float[2] x) => (float[2] y) { a = Add(x, y)  y = Relu(a) }")
    write_model(models / "attribute.onnx", 'g (float[2] x) => (float[2] y) { y = Softmax<axis = "last">(x) }')
    write_model(models / "dynamic.onnx", "g (float[N, 4] tokens) => (float[N, 4] y) { y = Relu(tokens) }")
    write_model(models / "expansion.onnx", doubling_functions(40))
    write_model(models / "nested.onnx", nested_ifs(31))
    with (models / "huge.onnx").open("wb") as sparse:
        sparse.truncate(300 << 30)
    model = onnx.load(models / "good.onnx")
    model.graph.node[1].CopyFrom(helper.make_node("Op\x1b[2J", ["h"], ["y"], "node\x1b]0;title\x07", domain="acme"))
    onnx.save(model, models / "control.onnx")


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    """One command over every bad file and a few good ones: the site, what it printed, and its jobs by name."""
    with open_site(tmp_path_factory.mktemp("bad")) as site:
        write_models(site.folder / "models")
        printed = site.run("convert", "models", "-o", "out", code=1)
        (site.folder / "models" / "huge.onnx").unlink()
        yield site, printed, {job.name: job for job in site.farm.status("batch-1").jobs}


@pytest.mark.parametrize("name", CAUSES)
def test_a_bad_file_fails_with_its_cause(converted, name):
    _, printed, jobs = converted
    code, words = CAUSES[name]
    (problem,) = jobs[name].diagnostics
    assert (problem.code, jobs[name].state) == (code, "unsupported" if code == "unknown-op" else "failed")
    assert words in problem.message
    assert problem.hint
    assert jobs[name].attempts <= 1
    assert f"{name}: {jobs[name].state}" in printed.stdout


def test_the_others_build(converted):
    site, _, jobs = converted
    written = {path: digests.of_file(path) for path in (site.folder / "out").rglob("*") if path.is_file()}
    assert written == {site.folder / "out" / f"{name}.plan": jobs[name].engine.digest for name in GOOD}


def test_a_dynamic_input_is_shown_the_flags_to_add(converted):
    _, printed, _ = converted
    assert all(f"--{kind}-shapes" in printed.stdout for kind in ("min", "opt", "max"))


def test_a_models_text_cannot_drive_the_terminal(converted):
    site, printed, jobs = converted
    shown = printed.stdout + printed.stderr + site.run("logs", jobs["control"].id).stdout
    assert "\\x1b[2J" in shown
    assert not {"\x1b", "\x07"} & set(shown)


def test_no_name_writes_outside_the_output_folder(site, tmp_path):
    small_model(tmp_path / "a.onnx")
    (tmp_path / "m.json").write_text(json.dumps({"models": [{"path": "a.onnx", "name": str(tmp_path / "taken")}]}))
    for arguments in (["a.onnx", "--name", "../taken"], ["--manifest", "m.json"]):
        assert "below a folder" in site.run("convert", *arguments, "-o", "out", code=2).stderr
    assert not list(tmp_path.rglob("*.plan"))


def test_ctrl_c_stops_cleanly_and_the_same_command_carries_on(site, tmp_path):
    small_model(tmp_path / "models" / "first.onnx", width=512)  # The largest goes first.
    slow_model(tmp_path / "models" / "slow.onnx")
    write_model(
        tmp_path / "models" / "tiny.onnx", "g (float[2] x) => (float[2] y) { y = Add(x, w) }", w=np.ones(2, "f")
    )
    command = site.start("convert", "models", "-o", "out", "--slots", 1)
    wait_for((tmp_path / "out" / "first.plan").exists, "the first engine")
    site.await_job("job-2", phase="building")
    children = command.descendants()

    pressed = time.monotonic()
    os.killpg(command.pid, signal.SIGINT)
    assert command.wait(60) == 130
    assert time.monotonic() - pressed < 2
    assert children
    assert not any(map(alive, children))
    assert "Traceback" not in command.output()
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["first.plan"]
    assert site.farm.status().counts == {"succeeded": 1, "cancelled": 2}

    again = site.farm.convert(tmp_path / "models", output=tmp_path / "out", slots=1)
    assert [(job.state, job.cached) for job in again.jobs] == [("succeeded", True), *[("succeeded", False)] * 2]
