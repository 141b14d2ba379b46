import numpy as np
import pytest

from trtfarm.importer.evaluator import EvaluationError
from trtfarm.importer.tensorrt import trt


def counted(net, trips):
    loop = net.add_loop()
    loop.add_trip_limit(net.input(trips, np.int32), trt.TripLimit.COUNT)
    return loop


def scanned(net, loop, value, length, kind=trt.LoopOutput.CONCATENATE, axis=0):
    output = loop.add_loop_output(value, kind, axis)
    output.set_input(1, net.input(length, np.int32))
    return output


def carried(loop, start, step):
    """The last value of a recurrence."""
    state = loop.add_recurrence(start)
    state.set_input(1, step(state.get_output(0)))
    return loop.add_loop_output(state.get_output(0), trt.LoopOutput.LAST_VALUE).get_output(0)


def branched(net, condition, value, then, otherwise):
    conditional = net.add_if_conditional()
    conditional.set_condition(condition)
    inside = conditional.add_input(value).get_output(0)
    return conditional.add_output(then(inside), otherwise(inside)).get_output(0)


@pytest.mark.parametrize(("trips", "expected"), [(0, 3), (1, 9), (2, 81)])
def test_the_last_value_follows_the_last_trip(net, trips, expected):
    assert net.run(carried(counted(net, trips), net.input(3), lambda x: net.binary("PROD", x, x))) == expected


def test_recurrences_change_together(net):
    loop = counted(net, 3)
    a, b = loop.add_recurrence(net.input(1)), loop.add_recurrence(net.input(2))
    a.set_input(1, b.get_output(0))
    b.set_input(1, a.get_output(0))
    assert net.run(scanned(net, loop, a.get_output(0), 3)).tolist() == [1, 2, 1]


def test_a_while_loop_tests_before_each_trip_and_leaves_spare_places_arbitrary(net):
    loop = net.add_loop()
    state = loop.add_recurrence(net.input(1))
    x = state.get_output(0)
    loop.add_trip_limit(net.binary("LESS", x, net.constant(5)), trt.TripLimit.WHILE)
    state.set_input(1, net.binary("SUM", x, x))
    np.testing.assert_equal(net.run(scanned(net, loop, x, 4)), [1, 2, 4, np.nan])


def test_iterators_and_scans_have_an_axis_and_a_direction(net):
    loop = counted(net, 3)
    column = loop.add_iterator(net.input([[1, 2, 3], [4, 5, 6]]), 1, True).get_output(0)
    rows, restored = net.run(scanned(net, loop, column, 3), scanned(net, loop, column, 3, trt.LoopOutput.REVERSE, 1))
    assert rows.tolist() == [[3, 6], [2, 5], [1, 4]]
    assert restored.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_a_scan_of_no_trips_keeps_its_dynamic_shape(net):
    loop = counted(net, 0)
    row = loop.add_iterator(net.input(np.zeros((0, 5)), dynamic=True)).get_output(0)
    assert net.run(scanned(net, loop, net.binary("SUM", row, row), 0)).shape == (0, 5)


def test_loops_and_conditionals_nest(net):
    """For each row: double the total three times if the row is positive, and otherwise add the row."""
    outer = counted(net, 3)
    row = outer.add_iterator(net.input([1, -5, 1])).get_output(0)

    def step(total):
        return branched(
            net,
            net.binary("GREATER", row, net.constant(0)),
            total,
            lambda x: carried(counted(net, 3), x, lambda y: net.binary("SUM", y, y)),
            lambda x: net.binary("SUM", x, row),
        )

    assert net.run(carried(outer, net.input(1), step)) == (1 * 8 - 5) * 8


def test_only_the_taken_branch_runs(net):
    def pick(index):
        return lambda x: net.add_gather(x, net.constant(index, np.int32), 0).get_output(0)

    assert net.run(branched(net, net.input(False, bool), net.input([4, 5], dynamic=True), pick(9), pick(1))) == 5


def test_a_layer_that_does_not_depend_on_the_branch_runs_anyway(net):
    eager = net.add_gather(net.input([4, 5]), net.input(9, np.int32), 0).get_output(0)
    result = branched(net, net.input(False, bool), net.input(1), lambda x: net.binary("SUM", x, eager), lambda x: x)
    with pytest.raises(EvaluationError, match="index 9"):
        net.run(result)


def test_an_assertion_belongs_to_its_branch(net):
    def doubled_and_large(x):
        doubled = net.binary("SUM", x, x)
        net.add_assertion(net.binary("GREATER", doubled, net.constant(10)), "large")
        return doubled

    result = branched(net, net.input(False, bool), net.input(1), doubled_and_large, lambda x: x)
    assert net.run(result) == 1
    net.feeds["x0"] = np.array(True)
    net.unmark_output(result)
    with pytest.raises(EvaluationError, match="failed: large"):
        net.run(result)


def test_an_iterator_must_not_run_past_its_end(net):
    loop = counted(net, 3)
    with pytest.raises(EvaluationError, match="past its 2 items"):
        net.run(scanned(net, loop, loop.add_iterator(net.input([1, 2], dynamic=True)).get_output(0), 3))


def test_a_scan_must_have_room(net):
    loop = counted(net, 2)
    with pytest.raises(EvaluationError, match="room for 1 of 2"):
        net.run(scanned(net, loop, loop.add_iterator(net.input([1, 2])).get_output(0), 1))


def test_a_recurrence_must_keep_its_shape(net):
    result = carried(
        counted(net, 2), net.input([1], dynamic=True), lambda x: net.add_concatenation([x, x]).get_output(0)
    )
    with pytest.raises(EvaluationError, match=r"changes from float32\[1\] to float32\[2\]"):
        net.run(result)


def test_a_value_must_leave_a_loop_through_an_output(net):
    loop = counted(net, 2)
    with pytest.raises(EvaluationError, match="outside its loop"):
        net.run(net.add_identity(loop.add_iterator(net.input([1, 2])).get_output(0)))
