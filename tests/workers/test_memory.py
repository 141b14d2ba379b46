import threading
from concurrent.futures import ThreadPoolExecutor

from trtfarm.workers.memory import Budget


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
