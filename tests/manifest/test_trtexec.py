import json
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from trtfarm.cli.manifest import manifest
from trtfarm.core.errors import InputError
from trtfarm.manifest.reader import read_manifest
from trtfarm.manifest.trtexec.script import translate
from trtfarm.options import BuildOptions

EXAMPLE = Path(__file__).parents[2] / "examples/build_engines.sh"
HALF = {"path": "m/a.onnx", "name": "a", "precision": "fp16"}


@pytest.fixture
def script(tmp_path):
    def write(text):
        (tmp_path / "build.sh").write_bytes(text.encode())
        return tmp_path / "build.sh"

    return write


def run(*arguments):
    app = typer.Typer()
    app.command()(manifest)
    return CliRunner().invoke(app, ["--from-trtexec", *map(str, arguments)])


def losses(result):
    return [(note.line, note.subject) for note in result.notes if note.changes_engine]


@pytest.mark.parametrize(
    "text",
    [
        "trtexec --onnx=m/a.onnx --fp16",
        "\ufeff# trtexec --onnx=old.onnx\r\ntrtexec \\\r\n  --onnx m/a.onnx \\ \r\n  --fp16 # it's quick\r\n",
        "sudo CUDA_VISIBLE_DEVICES=1 /usr/src/tensorrt/bin/trtexec --onnx='m/a.onnx' --fp16 2>&1 > log | tee x",
        'D=m; export F="--fp16 --verbose"\nT=/opt/trtexec\n$T --onnx="${D}/a.onnx" $F &',
        'F=--verbose\nF+=" --fp16"\nNONE=\n"$TRTEXEC" --onnx=m/a.onnx $F $NONE --device=$GPU',
        'cd "$(dirname "$0")"\n(cd elsewhere; ls)\ncd m && trtexec --onnx=a.onnx --fp16 || exit 1',
        "docker run --rm --gpus all image trtexec --onnx=m/a.onnx --fp16 --saveEngine=repo/a/1/model.plan",
        "cat <<EOF > notes\nit's built\nEOF\necho trtexec --onnx=b\nif true; then trtexec --onnx=m/a.onnx --fp16; fi",
        "case $1 in\n--fp16|-h) X=1;;\n(--int8) X=2 ;&\n*) ;;\nesac\ntrtexec --onnx=m/a.onnx --fp16",
        "trtexec --onnx=m/a.onnx --fp16 --saveEngine=a.plan\ntrtexec --loadEngine=a.plan --int8",
    ],
    ids=range(10),
)
def test_a_line_as_people_write_it(script, text):
    result = translate(script(text))
    assert (result.models, losses(result)) == ([HALF], [])


def test_every_flag_that_carries_over(script):
    result = translate(
        script(r"""trtexec --onnx=a.onnx --bf16 --workspace=512 --builderOptimizationLevel=5 --noTF32 --vc \
        --hardwareCompatibilityLevel=sameComputeCapability --staticPlugins=/opt/libwarp.so --explicitBatch \
        --profile=0 --optShapes=\'in:0\':1x3 --profile=1 --minShapes=in:0:1x3 --optShapes=in:0:2x3 \
        --maxShapes=in:0:4x3 --shapes=in:0:2x3""")
    )
    (model,) = result.models
    assert not losses(result)
    assert BuildOptions.parse(**{key: model[key] for key in model.keys() - {"path", "name"}}) == BuildOptions.parse(
        precision="bf16",
        workspace="512MiB",
        optimization_level=5,
        tf32=False,
        version_compatible=True,
        hardware_compatibility="same_compute_capability",
        plugins="libwarp.so",
        min_shapes=["in:0:1x3", "in:0:1x3"],
        opt_shapes=["in:0:1x3", "in:0:2x3"],
        max_shapes=["in:0:1x3", "in:0:4x3"],
    )


@pytest.mark.parametrize(
    ("text", "subject"),
    [
        ("trtexec --onnx=a.onnx --int8 --calib=a.cache", "--calib=a.cache"),
        ("trtexec --onnx=a.onnx --sparsity=force", "--sparsity=force"),
        ("trtexec --onnx=a.onnx --fp16 --bf16", "--bf16"),
        ("trtexec --onnx=a.onnx --memPoolSize=workspace:1,dlaSRAM:1", "--memPoolSize=dlaSRAM:1"),
        ("trtexec --onnx=a.onnx --minShapes=x:4 --maxShapes=x:2", "min_shapes"),
        ('trtexec --onnx=a.onnx "$@"', "$@"),
        ("m=a; for m in b c; do trtexec --onnx=$m.onnx; done", "$m"),
        ('P=--fp16; [ -n "$X" ] && P=--int8; trtexec --onnx=a.onnx $P', "$P"),
        ("P=--fp16; build() { trtexec --onnx=a.onnx $P; }; P=--bf16; build", "$P"),
        ('A=(--fp16 --noTF32); trtexec --onnx=a.onnx "${A[@]}"', "${A[@]}"),
        ("T=$(which trtexec); $T $FLAGS", "$FLAGS"),
        ("./wrapper --onnx=a.onnx --saveEngine=a.plan", "./wrapper"),
        ("cd $WORK; trtexec --onnx=a.onnx", "$WORK"),
        ('ssh gpu "trtexec --onnx=a.onnx"', "trtexec"),
        ("LOG=$(trtexec --onnx=a.onnx)", "trtexec"),
        ("trtexec --onnx=a.onnx; --fp16", "--fp16"),
    ],
)
def test_what_would_change_an_engine_is_named(script, text, subject):
    assert (2, subject) in losses(translate(script("\n" + text)))


def test_nothing_is_run(script, tmp_path):
    result = translate(script(f"touch {tmp_path}/ran\ntrtexec --onnx=$(touch {tmp_path}/ran)"))
    assert losses(result)
    assert not (tmp_path / "ran").exists()


def test_two_builds_of_one_file_get_two_names(script):
    result = translate(script("trtexec --onnx=a.onnx\ntrtexec --onnx=a.onnx --fp16\ntrtexec --onnx=a.onnx"))
    assert [model["name"] for model in result.models] == ["a", "a-2"]


@pytest.mark.parametrize(("text", "cause"), [("ls", "no trtexec line"), ("\ntrtexec 'a", "build.sh:2: a quote")])
def test_a_script_that_cannot_be_read(script, text, cause):
    with pytest.raises(InputError, match=cause):
        translate(script(text))


def test_the_example_gives_a_manifest_that_reads_from_anywhere(tmp_path):
    result = run(EXAMPLE, "-o", tmp_path / "m.yaml")
    assert result.exit_code == 0
    assert "--timingCacheFile" in result.stderr
    specs = read_manifest(tmp_path / "m.yaml")
    assert [(spec.name, spec.options.workspace) for spec in specs] == [("classifier", 2 << 30), ("scorer", None)]
    assert "exists" in str(run(EXAMPLE, "-o", tmp_path / "m.yaml").exception)


def test_a_loss_exits_1_and_standard_output_is_the_manifest_alone(script):
    result = run(script("trtexec --onnx=m/a.onnx --fp16 --int8"), "--json")
    assert (result.exit_code, json.loads(result.stdout)) == (1, {"models": [HALF]})
    assert "--int8" in result.stderr
