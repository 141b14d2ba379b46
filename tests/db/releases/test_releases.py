import pytest

from tests.db.ledger import NEW, OLD
from trtfarm.client import NoEngine, NotFound


def test_a_held_revision_is_served_only_once_released_and_a_back_out_builds_nothing(ledger, farm):
    ledger.worker()
    first = ledger.build(ledger.submit("a", "one"))
    second = ledger.build(ledger.submit("a", "two", hold=True))
    assert ledger.served("a") == first
    assert [(r.revision, r.served, r.held) for r in farm.history("a").revisions] == [(2, False, True), (1, True, False)]

    farm.release("a", 2)
    assert ledger.served("a") == second
    history = farm.release("a", 1)
    assert ledger.served("a") == first
    assert len(farm.status().jobs) == 2
    assert [(event.action, event.revision) for event in history.events] == [("release", 2), ("release", 1)]

    farm.gc(retention=0)
    farm.release("a", 2)
    assert ledger.served("a") == second


def test_a_back_out_outlasts_a_build_that_was_submitted_before_it(ledger, farm):
    ledger.worker()
    first = ledger.build(ledger.submit("a", "one"))
    slow = ledger.submit("a", "two")
    farm.release("a", 1)
    ledger.build(slow)
    assert ledger.served("a") == first


def test_only_what_has_built_can_be_released(ledger, farm):
    ledger.worker()
    ledger.submit("a")
    with pytest.raises(NoEngine, match="has not built"):
        farm.release("a", 1)
    with pytest.raises(NotFound, match="It has: 1"):
        farm.release("a", 7)
    with pytest.raises(NotFound, match="no model is named"):
        farm.history("b")


def test_a_back_out_across_an_upgrade_builds_from_the_stored_model_when_told_to(ledger, farm):
    ledger.worker(OLD), ledger.worker(NEW)
    ledger.build(ledger.submit("a", "one"))
    ledger.build(ledger.submit("a", "two"))
    rollout = farm.rebuild(NEW).rollout
    current = ledger.build(*ledger.upcoming())
    farm.promote(rollout)
    with pytest.raises(NoEngine, match="--build"):
        farm.release("a", 1)
    assert farm.release("a", 1, build=True).batch
    assert ledger.served("a") == current
    assert ledger.build(*ledger.upcoming()) == ledger.served("a") != current


def test_a_retired_name_is_left_out_of_rollouts_until_that_is_undone(ledger, farm):
    ledger.worker(OLD), ledger.worker(NEW)
    digest = ledger.build(ledger.submit("a"))
    assert farm.retire("a").retired
    rollout = farm.rebuild(NEW)
    assert (rollout.models, ledger.served("a")) == ([], digest)
    assert not farm.retire("a", undo=True).retired
    assert [model.name for model in farm.rollout(rollout.rollout).models] == ["a"]
