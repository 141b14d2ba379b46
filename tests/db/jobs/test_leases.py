from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import exc, update

from trtfarm.client import Diagnostic, Failure, State
from trtfarm.db.jobs import leases
from trtfarm.db.schema.jobs import jobs


@pytest.fixture(autouse=True)
def _one_worker(ledger):
    ledger.worker()


def test_of_many_claims_on_one_key_one_wins(ledger):
    twins = [ledger.submit(name, "same") for name in "abc"]
    with ThreadPoolExecutor(6) as pool:
        (lease,) = filter(None, pool.map(ledger.claim, twins * 2))
    assert ledger.upcoming() == []
    digest = ledger.succeed(lease)
    for job in map(ledger.job, twins):
        built_it = job.id == f"job-{lease.job_id}"
        assert (job.state, job.cached, job.attempts) == ("succeeded", not built_it, int(built_it))
        assert ledger.served(job.name) == digest


def test_a_worker_that_lost_its_lease_can_change_nothing(ledger):
    job = ledger.submit("a")
    first = ledger.claim(job, seconds=-1)
    assert leases.requeue_expired(ledger.database) == [first]
    second = ledger.claim(job)
    assert leases.requeue_expired(ledger.database) == []
    assert ledger.do(leases.lost, [first, second]) == {first}
    with pytest.raises(leases.LeaseLost):
        ledger.succeed(first, "stale")
    for transition in (leases.fail, leases.try_again):
        with pytest.raises(leases.LeaseLost):
            ledger.do(transition, first, Failure.CRASH, "late")
    assert ledger.succeed(second, "fresh") == ledger.served("a")
    assert [attempt.outcome for attempt in ledger.farm.attempts(f"job-{job}")] == ["lost", "succeeded"]


def test_a_renewed_lease_does_not_expire(ledger):
    lease = ledger.claim(ledger.submit("a"), seconds=-1)
    ledger.do(leases.renew, [lease], 600)
    assert leases.requeue_expired(ledger.database) == []


@pytest.mark.parametrize(("failure", "allowed"), [(Failure.CRASH, 3), (Failure.LOST, 10)])
def test_attempts_run_out_and_a_retry_restores_them(ledger, failure, allowed):
    job = ledger.submit("a")
    ledger.do(leases.hand_back, ledger.claim(job), "draining")
    states = []
    for _ in range(allowed):
        ledger.skip_backoff()
        states.append(ledger.do(leases.try_again, ledger.claim(job), failure, "why"))
    assert states == ["queued"] * (allowed - 1) + ["failed"]
    assert (ledger.job(job).attempts, ledger.job(job).failure) == (allowed, failure)
    assert len(ledger.farm.retry(f"job-{job}").jobs) == 1
    assert ledger.do(leases.try_again, ledger.claim(job), failure, "why") == "queued"


def test_a_crashed_job_waits_before_its_next_attempt(ledger, monkeypatch):
    monkeypatch.setattr(leases, "BACKOFF_SECONDS", 600)
    job = ledger.submit("a")
    ledger.do(leases.try_again, ledger.claim(job), Failure.CRASH, "segfault")
    assert (ledger.upcoming(), ledger.claim(job)) == ([], None)


def test_a_models_fault_ends_its_twins_and_is_not_remembered(ledger):
    first, twin = ledger.submit("a", "same"), ledger.submit("b", "same")
    problem = Diagnostic("unknown-op", "No\0such\ud800op", "hint", "acme::Warp", "n")
    ledger.do(leases.fail, ledger.claim(first), Failure.MODEL, "no", [problem], state=State.UNSUPPORTED)
    assert ledger.job(twin).state == "unsupported"
    assert [found.message for found in ledger.job(twin).diagnostics] == ["No\ufffdsuch\ufffdop"]
    assert ledger.job(ledger.submit("a", "same")).state == "queued"


def test_a_twin_runs_when_the_first_is_cancelled_or_times_out(ledger):
    first, second, third = (ledger.submit(name, "same") for name in "abc")
    lease = ledger.claim(first)
    ledger.farm.cancel(f"job-{first}")
    with pytest.raises(leases.LeaseLost):
        ledger.succeed(lease)
    ledger.do(leases.fail, ledger.claim(second), Failure.TIMEOUT, "slow")
    assert ledger.upcoming() == [third]


def test_what_a_stored_engine_answers(ledger):
    unverified = ledger.build(ledger.submit("a"))
    assert ledger.job(ledger.submit("a", options={"timeout": 5})).cached
    verifying = ledger.submit("a", options={"verify": True})
    assert ledger.build(verifying, verified="cpu") == ledger.served("a") != unverified
    assert ledger.job(ledger.submit("a", options={"verify": True})).cached
    for asked in ({"force": True}, {"options": {"verify_atol": 1e-9}}, {"options": {"precision": "fp16"}}):
        assert ledger.job(ledger.submit("a", **asked)).state == "queued"


def test_a_claim_finds_an_engine_that_came_unnoticed(ledger):
    first, late = ledger.submit("a", "same"), ledger.submit("b", "same", force=True)
    ledger.execute(update(jobs).where(jobs.c.id == late).values(created_at=4e9))
    ledger.build(first)
    ledger.execute(update(jobs).values(force=False))
    assert ledger.claim(late) is None
    assert (ledger.job(late).cached, ledger.job(late).attempts) == (True, 0)


def test_a_held_build_of_the_served_revision_replaces_nothing(ledger):
    served = ledger.build(ledger.submit("a"))
    assert ledger.build(ledger.submit("a", force=True, hold=True)) != served == ledger.served("a")


def test_constraints_refuse_impossible_states(ledger):
    ledger.claim(ledger.submit("a", "same"))
    twin = update(jobs).where(jobs.c.id == ledger.submit("b", "same"))
    for values in (
        {"state": "running", "lease_until": 1},
        {"state": "succeeded", "finished_at": 1},
        {"state": "failed"},
        {"state": "paused"},
        {"lease_until": 1},
    ):
        with pytest.raises(exc.IntegrityError):
            ledger.execute(twin.values(values))
