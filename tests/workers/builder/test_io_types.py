import pytest

from trtfarm.options import BuildOptions, OptionError

MODEL = """m (float[2,4] image, int64[2,4] ids) => (float[2,4] y, int64[2,4] next) <int64 one = {1}> {
    next = Add(ids, one)  f = Cast<to=1>(next)  h = Tanh(image)  y = Add(h, f) }"""


@pytest.mark.parametrize(
    ("io_type", "precision", "types"),
    [
        ("*:fp16", "fp16", "float16 int64 float16 int64"),
        ("image:uint8,ids:int32", None, "uint8 int32 float32 int64"),
        ("*:bf16,output[0]:fp16,output[*]:int32", None, "bfloat16 int64 float16 int32"),
        ("input[*]:fp32", "fp16", "float32 int64 float32 int64"),
    ],
)
def test_the_engine_has_the_types_and_still_gives_the_models_results(build, io_type, precision, types):
    result = build(MODEL, io_type=io_type, precision=precision, verify=True)
    assert result.verification.verified == "cpu", result
    tensors = (*result.inputs, *result.outputs)
    assert [(x.name, x.type) for x in tensors] == list(zip(("image", "ids", "y", "next"), types.split(), strict=True))


@pytest.mark.parametrize(
    ("flags", "hint"),
    [
        ({"io_type": "ids:fp16"}, "It can be int32, int64, uint8"),
        ({"io_type": "y:uint8"}, "It can be fp32, fp16, bf16"),
        ({"io_type": "input[2]:fp16"}, "image (float), ids (int64)"),
        ({"io_type": "*:fp16", "importer": "nvidia"}, "--importer builtin"),
        ({"tactic_sources": "+cudnn"}, "Drop it"),
    ],
)
def test_what_cannot_be_done_is_refused_with_what_can(build, flags, hint):
    result = build(MODEL, **flags)
    assert result.error
    assert hint in result.diagnostics[-1].hint


def test_sparsity_and_tactic_sources_reach_the_builder(build):
    from trtfarm.workers.builder.compatibility import configure, new_builder, trt

    flags = {"sparsity": True, "tactic_sources": "-CUDNN,-jit_convolutions,+EDGE_MASK_CONVOLUTIONS"}
    config = new_builder().create_builder_config()
    configure(config, BuildOptions.parse(**flags), "portable")
    assert config.get_flag(trt.BuilderFlag.SPARSE_WEIGHTS)
    assert config.get_tactic_sources() == 1 << int(trt.TacticSource.EDGE_MASK_CONVOLUTIONS)
    assert build(MODEL, **flags).engine_bytes


@pytest.mark.parametrize(
    "flags", [{"io_type": "fp16"}, {"io_type": "x:fp16,x:bf16"}, {"io_type": "x:int8"}, {"tactic_sources": "CUDNN"}]
)
def test_bad_values(flags):
    with pytest.raises(OptionError):
        BuildOptions.parse(**flags)
