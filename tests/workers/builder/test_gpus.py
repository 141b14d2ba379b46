import uuid

import pytest

from trtfarm.workers import gpus
from trtfarm.workers.gpus import Discovery, Gpu, GpuError

NO_DRIVER = Discovery(reason="no NVIDIA driver is installed")


@pytest.fixture
def host():
    """Locks are shared by the whole machine, so each test has GPUs of its own."""
    names = [f"{prefix}{uuid.uuid4()}" for prefix in ("GPU-aa", "GPU-ab", "MIG-aa")]
    return Discovery(tuple(Gpu(index, name, "H100", "sm90", 80 << 30) for index, name in enumerate(names)), "13.0")


def test_discovery_finds_gpus_or_says_why_not():
    found = gpus.discover()
    assert bool(found.gpus) != bool(found.reason)


@pytest.mark.parametrize(
    ("selector", "indexes"),
    [("all", [0, 1, 2]), ("ALL", [0, 1, 2]), ("1", [1]), ("2, 0,2", [2, 0]), ("GPU-ab", [1]), ("mig-", [2])],
)
def test_a_selector_takes_indexes_and_uuids(host, selector, indexes):
    assert [gpu.index for gpu in gpus.select(host.gpus, selector)] == indexes


@pytest.mark.parametrize(
    ("selector", "said"), [("3", "no GPU"), ("-1", "no GPU"), ("", "no GPU"), ("GPU-a", "several")]
)
def test_a_bad_selector_lists_the_choices(host, selector, said):
    with pytest.raises(GpuError, match=f"names {said}.*1 = {host.gpus[1].uuid}"):
        gpus.select(host.gpus, selector)


def test_two_workers_never_share_a_gpu(host):
    with gpus.reserve("1", host):
        with pytest.raises(GpuError, match="Another worker on this host holds GPU 1"):
            gpus.reserve("all", host)
        with gpus.reserve(None, host) as first, gpus.reserve(None, host) as second, gpus.reserve(None, host) as third:
            assert (first.gpus, second.gpus, third.gpus) == (host.gpus[:1], host.gpus[2:], ())
            assert "hold every GPU" in third.note
    with gpus.reserve("all", host) as everything:
        assert everything.gpus == host.gpus


def test_with_no_driver_only_an_explicit_choice_is_an_error():
    assert gpus.reserve(None, NO_DRIVER).note == NO_DRIVER.reason
    with pytest.raises(GpuError, match="--gpu 0 needs a GPU, and no NVIDIA driver is installed"):
        gpus.reserve("0", NO_DRIVER)


@pytest.mark.parametrize(
    ("visible", "shown", "expected"),
    [
        (None, ["MIG-1a"], ["MIG-1a", "MIG-2b", "GPU-3c"]),
        ("MIG-2b, MIG-1", ["MIG-2b"], ["MIG-2b", "MIG-1a"]),
        ("1", ["GPU-3c"], ["GPU-3c"]),
        ("MIG-1a,", ["MIG-1a"], ["MIG-1a"]),
    ],
)
def test_mig_instances_honour_an_inherited_choice(visible, shown, expected):
    assert gpus.visible_partitions(["MIG-1a", "MIG-2b", "GPU-3c"], shown, visible) == expected
