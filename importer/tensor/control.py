"""Conditionals and loops that run in the engine.

The functions that are passed in are called while the network is built, and may read any tensor from outside.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from trtfarm.core.diagnostics import Code
from trtfarm.importer.refusals import Invalid, Unsupported
from trtfarm.importer.tensor import dims, measuring, scopes, values
from trtfarm.importer.tensor.core import Tensor
from trtfarm.importer.tensor.dims import Dim, Size
from trtfarm.importer.tensor.dtypes import BOOL, FROM_TRT, INT32, INT64
from trtfarm.importer.tensor.elementwise import where
from trtfarm.importer.tensor.network import Handle, current
from trtfarm.importer.tensor.scopes import Region
from trtfarm.importer.tensorrt import trt

Branch = Callable[[], Sequence[Tensor]]

# A loop that may stop early has room for this many trips at most. Past that, it runs once more to count them.
_MAX_RESERVED_TRIPS = 1 << 16
_MAX_SIZES = 2 * values.MAX_RANK


class Trip(NamedTuple):
    """What one trip of a loop gives."""

    state: Sequence[Tensor]
    outputs: Sequence[Tensor] = ()
    again: Tensor | None = None


Step = Callable[[Tensor, list[Tensor], list[Tensor]], Trip]
"""It takes the trip's number, the state, and one item of each tensor that the loop runs over."""


def truth(condition: Tensor) -> bool | None:
    """A condition's value, if it is known at build time."""
    if condition.dtype != BOOL or dims.differ(condition.size, 1):
        raise Invalid(f"Its condition is {condition}, and must be one bool.")
    return None if condition.value is None else bool(condition.value.item())


def measured(count: Tensor) -> Size:
    """An integer that is not negative, as a size that the engine finds while it runs."""
    return measuring.measure(count.reshape([1])).sizes()[0]


def conditional(condition: Tensor, then: Branch, otherwise: Branch) -> list[Tensor]:
    """The tensors of one branch or the other. A condition that is known at build time calls only one."""
    if (known := truth(condition)) is not None:
        return list(then() if known else otherwise())
    condition = condition.reshape(())
    if scopes.is_in_branch():
        # The builder fails on a conditional of dynamic shapes inside another, so both inner branches are computed.
        sides = then(), otherwise()
        _check_branches(*sides)
        return [where(condition, a, b) for a, b in zip(*sides, strict=True)]
    if (trip := scopes.trip()) is not None:
        condition &= trip > -1  # The builder cannot place a conditional that reads nothing of its loop.
    first = current().definition.num_layers
    choice = _Conditional(condition)
    sides = choice.convert(0, then), choice.convert(1, otherwise)
    _check_branches(*sides)
    scopes.check_sizes(first)
    return [choice.join(a, b) for a, b in zip(*sides, strict=True)]


class _Conditional:
    def __init__(self, condition: Tensor) -> None:
        self.network, self.condition, self.outside = current(), condition, current().scope
        self.scopes = [Region(self.network.definition, self.outside, self._capture) for _ in range(2)]

    @cached_property
    def construct(self) -> Any:
        with self.network.inside(self.outside):
            made = self.network.definition.add_if_conditional()
            self.network.adopt("condition", made.set_condition(self.condition.handle))
        return made

    def _capture(self, handle: Handle) -> Handle:
        """Arithmetic on sizes must stay outside. All that depends on another tensor runs only in its branch."""
        if _may_hold_sizes(handle):
            return handle
        return self.network.adopt("if", self.construct.add_input(handle)).get_output(0)

    def convert(self, side: int, branch: Branch) -> Sequence[Tensor]:
        with self.network.inside(self.scopes[side]):
            return branch()

    def join(self, a: Tensor, b: Tensor) -> Tensor:
        if a.shape == b.shape and _is_known_outside(a) and _is_known_outside(b):
            return where(self.condition, a, b)
        pairs = list(zip(scopes.visible_sizes(a.shape), scopes.visible_sizes(b.shape), strict=True))
        if a.shape == b.shape or any(None in pair for pair in pairs):
            return self._output(a, b, [p if p == q else None for p, q in pairs])
        # The builder often fails on branches of different shapes, so both are padded, and the result is cropped.
        room = [dims.greatest(p, q) for p, q in zip(a.shape, b.shape, strict=True)]
        sizes = values.from_handle(values.from_sizes(room).handle, INT64)
        (p,), (q,) = (self.convert(side, partial(_padded, x, room, sizes)) for side, x in enumerate((a, b)))
        result = self._output(p, q, room)
        for axis, (mine, other) in enumerate(zip(a.shape, b.shape, strict=True)):
            if mine != other:
                result = result.narrow(axis, 0, measured(where(self.condition, mine, other)))
        result.unbounded = a.unbounded or b.unbounded
        return result

    def _output(self, a: Tensor, b: Tensor, shape: values.Hint) -> Tensor:
        handles = []
        for scope, x in zip(self.scopes, (a, b), strict=True):
            with self.network.inside(scope):
                # The builder fails where one tensor leaves a branch twice.
                handles.append(self.network.add("identity", x.handle).get_output(0))
        layer = self.network.adopt("if", self.construct.add_output(*handles))
        result = values.from_handle(layer.get_output(0), a.dtype, shape)
        result.unbounded = a.unbounded or b.unbounded
        return result


def _padded(x: Tensor, room: Sequence[Size], sizes: Tensor) -> list[Tensor]:
    """Both branches read one tensor of sizes, which proves to TensorRT that their shapes are equal."""
    if x.size == 0:
        x = values.constant(0, x.dtype).to_rank(x.rank)
    zeros, ones, mode = [0] * x.rank, [1] * x.rank, trt.SampleMode.FILL
    return [values.emit("slice", x, zeros, ones, ones, dtype=x.dtype, shape=room, inputs={2: sizes}, mode=mode)]


def _may_hold_sizes(handle: Handle) -> bool:
    shape = tuple(handle.shape)
    return FROM_TRT[handle.dtype] in (INT32, INT64) and len(shape) <= 1 and all(0 <= n <= _MAX_SIZES for n in shape)


def _is_known_outside(x: Tensor) -> bool:
    return x.value is not None or (x.known is not None and all(map(scopes.is_visible, x.known.flat)))


def _check_branches(then: Sequence[Tensor], otherwise: Sequence[Tensor]) -> None:
    for a, b in zip(then, otherwise, strict=True):
        if a.dtype != b.dtype:
            raise Invalid(f"Its branches give different types: {a} and {b}.")
        if a.rank != b.rank:
            raise Unsupported(
                f"Its branches give {a} and {b}, and its condition is known only at run time. "
                "A tensor in TensorRT has one number of dimensions.",
                "If the condition tests a dynamic size, fix that size with --shapes. "
                "Otherwise reshape both results to one rank inside the branches.",
                Code.DYNAMIC_SHAPE,
            )
        if a.shape != b.shape:
            scopes.require_top_level(f"Its branches give {a} and {b}, so the shape of its output")


def loop(
    step: Step,
    state: Sequence[Tensor],
    count: Size | Tensor | None = None,
    *,
    over: Sequence[Tensor] = (),
    start: Tensor | None = None,
) -> tuple[list[Tensor], list[Tensor]]:
    """Run `step` up to `count` times, if `start` is true, and until a trip's `again` is false.

    Returns the last state, and each output of the trips stacked along a new first axis. The state keeps its shapes.
    """
    network = current()
    if isinstance(count, Tensor):
        count = count.reshape(()).cast(INT64)
        count = count.sizes()[0] if count.known is not None else count.clip(0)
    count = dims.greatest(count, 0) if isinstance(count, int | Dim) else count
    construct, first = network.definition.add_loop(), network.definition.num_layers
    body = Region(network.definition, network.scope)
    counter, *carried = (_Recurrence(construct, body, x) for x in (values.constant(0), *state))
    body.trip = counter.now
    items = [_iterate(construct, body, x) for x in over]
    with network.inside(body):
        trip = step(counter.now, [recurrence.now for recurrence in carried], items)
        for recurrence, x in zip([counter, *carried], [counter.now + 1, *trip.state], strict=True):
            recurrence.update(x)
        outputs = [x.handle for x in trip.outputs]
    scopes.check_sizes(first)

    length: Size | None
    stops_early = count is None or any(x is not None and not truth(x) for x in (start, trip.again))
    if stops_early:
        _limit_by_condition(construct, body, counter, count, start, trip.again)
        length = count if isinstance(count, Dim) or (isinstance(count, int) and count <= _MAX_RESERVED_TRIPS) else None
    else:
        assert count is not None
        length = (measured(count) if outputs else None) if isinstance(count, Tensor) else count
        limit = count if length is None else values.from_sizes(length)
        network.adopt("loop", construct.add_trip_limit(values.lift(limit, INT64).handle, trt.TripLimit.COUNT))

    follows_measurement = measuring.note_loop(counter.last) and isinstance(count, Dim)
    if not outputs:
        return [recurrence.last() for recurrence in carried], []
    if stops_early:
        scopes.require_top_level("The length of what its loop collects")
    if length is None:
        return loop(lambda *given: step(*given)._replace(again=None), state, counter.last(), over=over)
    stacked = [_collect(construct, handle, x, length) for handle, x in zip(outputs, trip.outputs, strict=True)]
    if stops_early or follows_measurement:
        trips = measured(counter.last())
        stacked = [x.narrow(0, 0, trips) for x in stacked]
    return [recurrence.last() for recurrence in carried], stacked


class _Recurrence:
    def __init__(self, construct: Any, body: Region, initial: Tensor) -> None:
        network = current()
        self.construct, self.initial, self.unbounded = construct, initial, initial.unbounded
        self.layer = network.adopt("loop", construct.add_recurrence(initial.handle))
        with network.inside(body):
            self.now = self._wrap(self.layer.get_output(0))

    def _wrap(self, handle: Handle) -> Tensor:
        x = values.from_handle(handle, self.initial.dtype, self.initial.shape)
        x.unbounded = self.unbounded
        return x

    def update(self, x: Tensor) -> None:
        if x.dtype != self.now.dtype:
            raise Invalid(f"Its state changes type, from {self.now} to {x}.")
        # Where two dynamic sizes may be equal, the engine checks that they are.
        if x.rank != self.now.rank or any(map(_drifts, x.shape, self.now.shape)):
            raise Unsupported(
                f"Its state changes shape from {self.now} to {x}, and a loop in TensorRT keeps its shapes.",
                "Make the trip count a constant and drop the condition, so that it can be unrolled. "
                "Or start the state at its full size, and fill it with ScatterND.",
                Code.DYNAMIC_SHAPE,
            )
        self.unbounded |= x.unbounded
        self.layer.set_input(1, x.handle)

    def last(self) -> Tensor:
        layer = self.construct.add_loop_output(self.layer.get_output(0), trt.LoopOutput.LAST_VALUE)
        return self._wrap(current().adopt("loop", layer).get_output(0))


def _drifts(a: Size, b: Size) -> bool:
    """Whether a size of the state can be seen to grow or shrink on each trip."""
    return a != b and (dims.nonnegative(a - b) or dims.nonnegative(b - a))


def _iterate(construct: Any, body: Region, x: Tensor) -> Tensor:
    network = current()
    handle = network.adopt("loop", construct.add_iterator(x.handle)).get_output(0)
    with network.inside(body):
        item = values.from_handle(handle, x.dtype, x.shape[1:])
    item.unbounded = x.unbounded
    return item


def _limit_by_condition(
    construct: Any,
    body: Region,
    counter: _Recurrence,
    count: Size | Tensor | None,
    start: Tensor | None,
    again: Tensor | None,
) -> None:
    network, yes = current(), values.constant(np.True_)
    if count is None and (again is None or truth(again)):
        raise Invalid("It has no trip count, and its condition never becomes false.")
    going = _Recurrence(construct, body, yes if start is None else start.reshape(()))
    with network.inside(body):
        going.update(yes if again is None else again.reshape(()))
        # The builder fails on a loop that has both kinds of limit.
        proceed = going.now if count is None else going.now & (counter.now < count)
        network.adopt("loop", construct.add_trip_limit(proceed.handle, trt.TripLimit.WHILE))


def _collect(construct: Any, handle: Handle, item: Tensor, length: Size) -> Tensor:
    values.check_rank(item.rank + 1)
    inputs = {1: values.from_sizes(length).handle}
    layer = current().adopt("loop", construct.add_loop_output(handle, trt.LoopOutput.CONCATENATE, 0), inputs)
    stacked = values.from_handle(layer.get_output(0), item.dtype, [length, *scopes.visible_sizes(item.shape)])
    stacked.unbounded = item.unbounded
    return stacked
