import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.farms import small_model
from trtfarm.workers.builder.protocol import BuildRequest
from trtfarm.workers.memory import Budget, Ceiling, container_limit
from trtfarm.workers.process import supervisor

GIB = 1 << 30


def test_builds_wait_in_order_until_they_fit():
    budget, never, entered = Budget(10), threading.Event(), []

    def build(name, size, waiting):
        with budget.admit(size, never, waiting.set):
            entered.append(name)

    with ThreadPoolExecutor(2) as pool, budget.admit(6, never, never.set):
        build("fits", 4, never)
        for name, size in (("larger than the host", 99), ("behind it", 1)):
            waiting = threading.Event()
            pool.submit(build, name, size, waiting)
            assert waiting.wait(60)
        assert entered == ["fits"]
    assert entered == ["fits", "larger than the host", "behind it"]


def test_a_cancelled_build_stops_waiting():
    budget, cancel = Budget(10), threading.Event()
    with budget.admit(10, cancel, cancel.set), budget.admit(1, cancel, cancel.set):
        assert cancel.is_set()


@pytest.mark.parametrize(
    ("cgroup", "files", "limit"),
    [
        ("0::/", {"memory.max": "4096"}, 4096),
        ("0::/", {"memory.max": "max"}, None),
        ("0::/a.slice/b.service", {"a.slice/memory.max": "2048", "a.slice/b.service/memory.max": "max"}, 2048),
        ("4:memory:/pod/c\n3:cpu:/", {"memory/pod/c/memory.limit_in_bytes": "1024"}, 1024),
        ("4:memory:/seen/from/outside", {"memory/memory.limit_in_bytes": "512"}, 512),
    ],
)
def test_the_lowest_limit_of_any_enclosing_cgroup_counts(tmp_path, cgroup, files, limit):
    for name, text in {"proc/self/cgroup": cgroup, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert container_limit(tmp_path) == limit


def test_the_largest_build_gives_way_when_all_together_near_the_limit():
    ceiling = Ceiling(100 * GIB)
    for name, size, building in (("large", 40, True), ("small", 10, True), ("idle", 45, False)):
        ceiling.note(name, size * GIB, building=building)
    assert 30 * GIB < ceiling.cap("large") < 35 * GIB  # This process holds some too.
    assert ceiling.cap("small") is ceiling.cap("idle") is None
    ceiling.forget("idle")
    assert ceiling.cap("large") > 75 * GIB


def test_a_build_stops_below_its_containers_limit_whatever_its_own_cap(tmp_path, monkeypatch):
    ceiling = Ceiling(100 * GIB)
    monkeypatch.setattr(supervisor, "CEILING", ceiling)
    request = BuildRequest(small_model(tmp_path / "m.onnx"), engine=tmp_path / "m.plan")
    with supervisor.BuildProcess(tensorrt="rtx") as process:
        ceiling.note("another slot", 90 * GIB, building=False)
        result = process.run(request, memory_limit=200 * GIB)
        assert (result.outcome, "its container had left" in result.error) == ("out-of-memory", True)
        ceiling.forget("another slot")
        assert process.run(request, memory_limit=200 * GIB).outcome == "succeeded"
