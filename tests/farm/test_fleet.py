"""Separate worker processes, on Redis and PostgreSQL and without them."""

import json

import pytest

from tests.farms import alive, slow_model, small_model, small_models
from tests.servers import wait_for
from trtfarm.client import Conflict
from trtfarm.core import digests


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


def test_one_manifest_builds_for_two_architectures(fleet, tmp_path):
    workers = {arch: fleet.worker("--gpu-arch", arch, "--log-format", "json", wait=False) for arch in ("sm86", "sm89")}
    model = small_model(tmp_path / "a.onnx", width=64)
    (tmp_path / "farm.yaml").write_text("defaults: {gpu_arch: [sm86, sm89]}\nmodels: [{path: a.onnx}]\n")
    fleet.await_ready(*workers.values())
    with pytest.raises(Conflict, match="sm86, sm89"):
        fleet.farm.submit(model)

    built = {job.gpu_arch: job for job in fleet.farm.submit(manifest=tmp_path / "farm.yaml", wait=True).jobs}
    listed = {worker["id"]: worker for worker in fleet.json("workers")["workers"]}
    assert built["sm86"].engine.digest != built["sm89"].engine.digest
    for arch, job in built.items():
        assert (listed[job.worker]["gpu_archs"], listed[job.worker]["pid"]) == ([arch], workers[arch].pid)
        fleet.farm.fetch("a", tmp_path / "a.plan", gpu_arch=arch)
        assert digests.of_file(tmp_path / "a.plan") == job.engine.digest
        assert workers[arch].stop() == 0
        logged = [json.loads(line) for line in workers[arch].output().splitlines()]
        assert [entry["event"] for entry in logged if entry.get("job") == job.id] == ["started", "succeeded"]
    with pytest.raises(Conflict, match="--gpu-arch"):
        fleet.farm.fetch("a", tmp_path / "a.plan")


def test_cancel_stops_a_running_build_and_the_worker_goes_on(site, tmp_path):
    worker = site.worker()
    (job,) = site.farm.submit(slow_model(tmp_path / "slow.onnx")).jobs
    site.await_job(job.id, phase="building")
    (builder,) = worker.builders()
    builder.suspend()  # It could never finish by itself now.
    site.farm.cancel(job.id)
    wait_for(lambda: not alive(builder), "the build to stop")
    assert site.farm.submit(small_model(tmp_path / "next.onnx"), wait=True).ok
    assert [attempt.outcome for attempt in site.farm.attempts(job.id)] == ["cancelled"]
