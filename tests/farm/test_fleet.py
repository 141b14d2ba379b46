"""Separate worker processes, on Redis and PostgreSQL and without them."""

from tests.farms import small_model, small_models
from trtfarm import digests


def test_two_workers_build_a_batch_once(fleet, tmp_path):
    workers = [fleet.worker(wait=False), fleet.worker(wait=False)]
    models = small_models(tmp_path / "models", 12)
    fleet.await_ready(*workers)

    first = fleet.json("submit", models, "--wait")
    assert [(job["state"], job["cached"], job["attempts"]) for job in first["jobs"]] == [("succeeded", False, 1)] * 12
    assert len({job["worker"] for job in first["jobs"]}) == 2
    assert len({job["engine"]["digest"] for job in first["jobs"]}) == 12

    fleet.run("fetch", "m003", "-o", "m003.plan")
    assert digests.of_file(tmp_path / "m003.plan") == first["jobs"][3]["engine"]["digest"]
    assert (tmp_path / "m003.plan").read_bytes()[1:4] == b"trt"

    again = fleet.farm.submit(models)
    assert [(job.state, job.cached, job.attempts) for job in again.jobs] == [("succeeded", True, 0)] * 12
    assert [worker.stop() for worker in workers] == [0, 0]
    assert sum(worker.output().count(": started") for worker in workers) == 12
    assert [worker.state for worker in fleet.farm.workers().workers] == ["stopped", "stopped"]


def test_a_worker_and_a_submitter_meet_through_the_database_alone(site, tmp_path):
    (job,) = site.farm.submit(small_model(tmp_path / "early.onnx")).jobs
    assert (job.state, job.toolchain) == ("queued", None)
    assert "no worker has registered" in job.waiting

    worker = site.worker()
    assert site.farm.wait(job.id, timeout=120).ok
    assert site.farm.submit(small_model(tmp_path / "late.onnx", 1), wait=True).ok
    assert worker.stop() == 0

    (job,) = site.farm.submit(small_model(tmp_path / "later.onnx", 2)).jobs
    assert f"no live worker offers {job.toolchain} for portable" in job.waiting
    site.run("worker", "--until-idle", "--slots", 1)
    assert site.job(job.id).state == "succeeded"
