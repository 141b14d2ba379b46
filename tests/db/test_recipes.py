from concurrent.futures import ThreadPoolExecutor

import pytest

from trtfarm.api.batches import SubmittedModel
from trtfarm.client import Conflict, Diagnostic, Failure, NoEngine, NotFound, State
from trtfarm.core import digests
from trtfarm.db.jobs import leases


@pytest.fixture(autouse=True)
def _one_worker(ledger):
    ledger.worker()


def test_other_content_makes_the_next_revision(ledger):
    asked = [("one", {}), ("one", {"timeout": 9}), ("two", {}), ("two", {"precision": "fp16"}), ("one", {})]
    assert [ledger.job(ledger.submit("a", text, options=options)).revision for text, options in asked] == [
        1,
        1,
        2,
        3,
        4,
    ]


def test_revisions_that_arrive_at_once_each_get_a_number(ledger):
    with ThreadPoolExecutor(4) as pool:
        made = list(pool.map(lambda text: ledger.submit("a", text), "wxyz"))
    assert sorted(ledger.job(job).revision for job in made) == [1, 2, 3, 4]


def test_a_name_switches_once_every_target_has_built(ledger):
    ledger.worker(archs=("sm86", "sm89"))
    old = ledger.build(ledger.submit("a", "old", gpu_archs=["sm86"]))
    left, right = ledger.batch(ledger.model("a", "new", gpu_archs=["sm86", "sm89"]))
    new = ledger.build(left)
    ledger.do(leases.fail, ledger.claim(right), Failure.TIMEOUT, "slow")
    assert ledger.served("a") == old
    ledger.farm.retry(f"job-{right}")
    other = ledger.build(right)
    assert (ledger.served("a", gpu_arch="sm86"), ledger.served("a", gpu_arch="8.9")) == (new, other)
    with pytest.raises(Conflict, match="--gpu-arch"):
        ledger.served("a")


def test_targets_that_finish_together_switch_their_name(ledger):
    archs = ["sm75", "sm80", "sm86", "sm89"]
    ledger.worker(archs=archs)
    held = [ledger.claim(job) for job in ledger.batch(ledger.model("a", gpu_archs=archs))]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ledger.succeed, held)) == [ledger.served("a", gpu_arch=arch) for arch in archs]


def test_a_slow_build_does_not_undo_a_later_submission(ledger):
    slow, quick = ledger.submit("a", "first"), ledger.submit("a", "second")
    latest = ledger.build(quick)
    ledger.build(slow)
    assert ledger.served("a") == latest


def test_a_held_revision_is_not_served(ledger):
    digest = ledger.build(ledger.submit("a", hold=True))
    with pytest.raises(NoEngine, match="held"):
        ledger.served("a")
    ledger.submit("a")
    assert ledger.served("a") == digest
    with pytest.raises(NotFound):
        ledger.served("b")


def test_an_idempotency_key_makes_one_batch(ledger):
    model = ledger.model("a")
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: ledger.batch(model, key="k"), range(3))) == [[1]] * 3
    with pytest.raises(Conflict, match="another submission"):
        ledger.batch(ledger.model("b"), key="k")


def test_a_model_needs_its_files_stored(ledger):
    with pytest.raises(Conflict, match="does not hold"):
        ledger.batch(ledger.model("a"), SubmittedModel(name="b", files={"model.onnx": digests.of_bytes(b"absent")}))
    assert ledger.farm.status().counts == {}


def test_lists_page_and_filter(ledger, farm):
    made = ledger.batch(*(ledger.model(name) for name in ("a_1", "ab1", "B%", "c", "d")))
    for job in made[:4]:
        ledger.build(job)
    first = farm.status(limit=3)
    second = farm.status(limit=3, cursor=first.next_cursor)
    assert [job.name for job in first.jobs + second.jobs] == ["d", "c", "B%", "ab1", "a_1"]
    assert (second.next_cursor, second.counts) == (None, {"queued": 1, "succeeded": 4})
    assert [[job.name for job in farm.status(name=part).jobs] for part in ("A_", "b%")] == [["a_1"], ["B%"]]
    assert [job.name for job in farm.status(state="Queued").jobs] == ["d"]
    page = farm.engines(limit=3)
    listed = page.engines + farm.engines(limit=3, cursor=page.next_cursor).engines
    assert sorted(engine.name for engine in listed) == ["B%", "a_1", "ab1", "c"]


def test_a_report_ranks_operators_by_the_models_that_they_block(ledger, farm):
    blocked = {"a": ["Rare"] * 5 + ["Common"], "b": ["Common"], "c": ["Common"]}
    for job, ops in zip(ledger.batch(*map(ledger.model, blocked)), blocked.values(), strict=True):
        problems = [Diagnostic("unknown-op", "m", "h", op, f"n{number}") for number, op in enumerate(ops)]
        ledger.do(leases.fail, ledger.claim(job), Failure.MODEL, "no", problems, state=State.UNSUPPORTED)
    ledger.build(ledger.submit("c", "mended"))
    ranked = [(one.op, one.models, one.nodes) for one in farm.report("batch-1").operators]
    assert ranked == [("Common", 3, 3), ("Rare", 1, 5)]
    assert farm.report().operators[0].names == ["a", "b"]
    assert farm.report("batch-2").jobs == []
