"""Rollouts between two real releases of TensorRT-RTX, on workers whose GPUs and platforms are stand-ins."""

import pytest

from tests.datacenter import pretending
from tests.datacenter.stand_ins import Device, host, together
from tests.farm.toolchains import NEW, OLD
from tests.farms import small_model

pytestmark = pytest.mark.long("datacenter")

BEFORE, AFTER = (f"tensorrt-rtx-{release}" for release in (OLD, NEW))


def changes(rollout):
    (model,) = rollout["models"]
    return {change["gpu_arch"]: change for change in model["changes"]}


def test_an_engine_that_is_slower_on_one_architecture_blocks_promotion(site, releases):
    gpus = host(site.folder, Device(), Device("NVIDIA L4", "sm89"))

    def work(release, **latency):
        environment = together(releases[release], gpus, pretending.environment(site.folder, latency=latency))
        # One for each GPU, since RTX would build either architecture on both, and time only its own.
        workers = [
            site.worker("--gpu", index, "--gpu-arch", arch, env=environment, wait=False)
            for index, arch in enumerate(latency)
        ]
        site.await_ready(*workers)
        return workers

    old = work(OLD, sm86=10, sm89=10)
    site.run("submit", small_model(site.folder / "m.onnx"), "--gpu-arch", "sm86,sm89", "--verify", "--wait")
    assert [worker.stop() for worker in old] == [0, 0]
    work(NEW, sm86=11, sm89=15)

    rollout = site.json("rebuild", "--to", AFTER, "--wait", code=1)
    sm86, sm89 = (changes(rollout)[arch] for arch in ("sm86", "sm89"))
    assert (rollout["state"], rollout["models"][0]["verdict"]) == ("blocked", "regressed")
    assert (sm86["verdict"], sm86["before"]["latency_ms"], sm86["after"]["latency_ms"]) == ("rebuilt", 10, 11)
    assert (sm89["verdict"], sm89["cause"]) == ("regressed", "slower")
    assert "15 ms, up from 10 ms, on NVIDIA L4" in site.run("rollout", "show", "rollout-1", code=1).stdout
    assert "1 regressed (m)" in site.run("rollout", "promote", "rollout-1", code=1).stderr

    site.farm.abort_rollout("rollout-1")
    assert site.json("rebuild", "--to", AFTER, "--max-slowdown", 1.6, "--wait")["state"] == "ready"
    site.farm.promote("rollout-2")
    for arch, change in changes(rollout).items():
        assert site.farm.fetch("m", site.folder / "m.plan", gpu_arch=arch).digest == change["after"]["digest"]


def test_each_platform_is_judged_and_promoted_by_itself(site, releases):
    model, platforms = small_model(site.folder / "m.onnx"), ("x86_64", "aarch64")
    for release in (OLD, NEW):
        hosts = (together(releases[release], pretending.environment(site.folder, machine=one)) for one in platforms)
        site.await_ready(*(workers := [site.worker(env=environment, wait=False) for environment in hosts]))
    for platform in platforms:
        site.farm.submit(model, platform=platform, wait=True)

    def served():
        return [site.farm.fetch("m", site.folder / "m.plan", platform=one).toolchain for one in platforms]

    assert "--platform" in site.run("rebuild", "--to", AFTER, code=2).stderr
    workers[1].stop()
    arm = site.json("rebuild", "--to", AFTER, "--platform", "aarch64")
    x86 = site.json("rebuild", "--to", AFTER, "--platform", "x86_64", "--wait")
    assert [(one["verdict"], one["target"]) for one in changes(x86).values()] == [
        ("rebuilt", f"{AFTER}/x86_64/portable")
    ]
    site.farm.promote(x86["rollout"])
    assert [one.verdict for one in site.farm.rollout(arm["rollout"]).models] == ["pending"]
    assert served() == [AFTER, BEFORE]

    site.run("worker", "--until-idle", "--slots", 1, env=pretending.environment(site.folder, machine="aarch64"))
    site.farm.promote(arm["rollout"])
    site.farm.rollback(x86["rollout"])
    assert served() == [BEFORE, AFTER]
