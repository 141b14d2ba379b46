"""Checks a model throughout an optimization profile."""

import numpy as np
from onnx import helper

from tests.importer import harness
from trtfarm.importer.evaluator import evaluate


def profile_of(model, sizes):
    """`sizes` gives the min, opt and max of each named dimension."""
    profile = {}
    for value in harness.parse(model).graph.input:
        dims = value.type.tensor_type.shape.dim
        if any(dim.dim_param for dim in dims):
            ranges = [sizes[dim.dim_param] if dim.dim_param else (dim.dim_value,) * 3 for dim in dims]
            profile[value.name] = tuple(zip(*ranges, strict=True))
    return profile


def feeds_at(model, shapes, seed=0):
    feeds = harness.random_feeds(model, seed=seed)
    for index, value in enumerate(model.graph.input):
        if value.name in shapes:
            dtype = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
            feeds[value.name] = harness.random_array(shapes[value.name], dtype, (seed, index))
    return feeds


def check_profile(model, profile, given=({},), *, between=(), build=True, rtol=1e-4, atol=1e-5, **options):
    """Assert that one network agrees with ONNX Runtime at the min, opt and max shapes, and really builds for them.

    Each of `given` replaces some of the random feeds, and `between` holds further shapes to try.
    """
    model = harness.parse(model)
    imported = harness.convert(model, profiles=[profile], **options)
    assert imported.ok, "\n".join(map(str, imported.errors))
    corners = [{name: shapes[which] for name, shapes in profile.items()} for which in range(3)]
    session = harness.onnxruntime_session(model)
    names = [output.name for output in session.get_outputs()]
    for seed, shapes in enumerate([*corners, *between]):
        for fixed in given:
            feeds = feeds_at(model, shapes, seed) | {name: np.asarray(value) for name, value in fixed.items()}
            expected = dict(zip(names, session.run(None, feeds), strict=True))
            outputs = {name.removesuffix(".out"): x for name, x in evaluate(imported.network, feeds).items()}
            problem = harness.difference(outputs, expected, rtol, atol)
            assert not problem, f"at {shapes} with {fixed}: {problem}"
    if build:
        harness.build_between(imported.network, corners[0], feeds | feeds_at(model, corners[1]) | given[0], corners[2])
    return imported


def check_sizes(model, given=({},), *, build=True, precision=None, **sizes):
    """`check_profile`, from the range of each named dimension."""
    return check_profile(model, profile_of(model, sizes), given, build=build, precision=precision)
