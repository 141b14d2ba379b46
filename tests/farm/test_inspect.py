"""The builder's account, from a real build to the command line."""

from tests.farms import small_model, write_model

HEADS = "float[1,2,8,16]"
TWO_BLOCKS = f"""g ({HEADS} q, {HEADS} k) => ({HEADS} y, float[1,2,8,8] seen) {{
    t = Transpose<perm=[0,1,3,2]>(k)
    a = MatMul(q, t)  p = Softmax(a)  h = MatMul(p, k)
    b = MatMul(h, t)  [shown] seen = Softmax(b)  y = MatMul(seen, k)
}}"""


def test_inspect_shows_what_a_name_serves_or_a_job_built(site, tmp_path):
    model = write_model(tmp_path / "encoder.onnx", TWO_BLOCKS)
    (full,) = site.farm.convert(model, output=tmp_path).jobs
    (half,) = site.farm.convert(model, output=tmp_path, precision="fp16").jobs
    assert (full.engine.fused_attention, half.engine.fused_attention) == (0, 1)
    assert [(found.code, found.node) for found in half.diagnostics] == [("unfused-attention", "shown")]

    found = site.json("inspect", "encoder")
    assert (found["digest"], found["kernels"]) == (half.engine.digest, half.engine.kernels)
    assert found["account"]["kernels_by_type"]["attention"] == {"fp16": 1}
    assert found["account"]["activation_bytes"] > 0
    shown = site.run("inspect", "encoder").stdout
    assert "1 of 2 blocks fused" in shown
    assert "also used elsewhere" in " ".join(shown.split())
    assert "0 of 2 blocks fused: TensorRT fuses none in fp32" in site.run("inspect", full.id).stdout

    (queued,) = site.farm.submit(small_model(tmp_path / "later.onnx")).jobs
    assert "has no engine" in site.run("inspect", queued.id, code=1).stderr
