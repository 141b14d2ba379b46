import threading
from contextlib import ExitStack

from trtfarm.workers.slots import Slots


def test_a_slot_with_three_engines_still_to_store_builds_no_further():
    with Slots(count=1, tensorrt="rtx") as slots, ExitStack() as first_three:
        (slot,), has_room = slots.all, threading.Event()
        for _ in range(3):
            first_three.enter_context(slots.storing(slot))

        def store_fourth():
            with slots.storing(slot):
                has_room.set()

        threading.Thread(target=store_fourth, daemon=True).start()
        assert not has_room.wait(0.2)
        assert not slots.wait_idle(0)
        first_three.close()
        assert has_room.wait(30)
        assert slots.wait_idle(30)
