"""Real builds, while workers are killed and the servers restarted. `CHAOS_BUILDS=500` makes it the full run."""

import os
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress

import pytest
from sqlalchemy import update

from tests.farms import alive, open_site, small_model, small_models
from tests.s3_server import s3
from tests.servers import wait_for
from trtfarm.client import Farm, Unavailable
from trtfarm.core import digests
from trtfarm.db.gc import GRACE_SECONDS
from trtfarm.db.schema.blobs import blobs

BUILDS = int(os.environ.get("CHAOS_BUILDS", "60"))
SEED = int(os.environ.get("CHAOS_SEED", "1"))
FAULTS = ("kill a worker", "restart Redis", "kill a worker", "crash PostgreSQL", "flush Redis", "restart PostgreSQL")
STORE_FAULTS = ("kill S3", "move away and back", "freeze S3", "kill a worker", "kill a move", "crash PostgreSQL")

__all__ = ["s3"]


@contextmanager
def collecting(site):
    """`gc` runs again and again, with one old engine and its model to remove."""
    for seed in range(3):
        site.farm.convert(small_model(site.folder / "old.onnx", seed, width=5))
    with site.farm._backend.database.write() as conn:
        conn.execute(update(blobs).values(touched_at=blobs.c.touched_at - 2 * GRACE_SECONDS))
    done, removed = threading.Event(), []

    def collect():
        with Farm(**site.settings) as farm:
            while not done.wait(1):
                with suppress(Unavailable):
                    removed.append(farm.gc(retention=0).blobs)

    with ThreadPoolExecutor() as pool:
        collector = pool.submit(collect)
        try:
            yield
        finally:
            done.set()
    collector.result()
    assert sum(removed) >= 2
    assert [one for one in site.farm.doctor(deep=True).checks if one.status == "error"] == []


def disturb_store(fault, site, s3):
    if fault == "kill S3":
        s3.kill()
        time.sleep(2)
        s3.start()
    elif fault == "freeze S3":
        s3.freeze()
        time.sleep(2 * site.settings["lease_seconds"])
        s3.thaw()
    else:
        elsewhere = {"TRTFARM_STORE_URL": f"file://{site.folder}/store" if fault == "kill a move" else ""}
        away = site.start("store", "move", env=elsewhere)
        if fault == "kill a move":
            wait_for(lambda: len([*site.folder.glob("store/*/*/*")]) > 3, "a few files to move")
            away.kill()
        assert away.wait() == (-signal.SIGKILL if fault == "kill a move" else 0), away.output()
        assert site.json("store", "move")["damaged"] == []


@pytest.mark.long("chaos")
@pytest.mark.timeout(600 + 5 * BUILDS)
@pytest.mark.parametrize("store", ["database", "s3"])
def test_every_job_is_committed_exactly_once(store, own_postgres, redis, tmp_path, request):
    chance, s3 = random.Random(SEED), request.getfixturevalue("s3") if store == "s3" else None
    faults = list(STORE_FAULTS if s3 else FAULTS) * max(1, BUILDS // 100)
    chance.shuffle(faults)
    # Each fault comes when so many jobs have been built, so that a slow machine meets as many as a quick one.
    moments = sorted(chance.sample(range(1, BUILDS * 3 // 4), len(faults)))

    settings = {"database_url": own_postgres.new_database(), "broker_url": redis.url, "lease_seconds": 5}
    settings |= {"store_url": f"{s3.new_bucket()}/farm"} if s3 else {}
    with open_site(tmp_path, **settings) as site, collecting(site) if s3 else nullcontext():

        def supervise():
            """As a service manager would. Only a worker that found no database as it started may have exited."""
            for index, worker in enumerate(workers):
                if worker.poll() is not None:
                    assert (worker.returncode, " is ready" in worker.output()) == (2, False), worker.output()
                    workers[index] = site.worker(wait=False)
            return all(" is ready" in worker.output() for worker in workers)

        def built():
            supervise()
            with suppress(Unavailable):
                return site.farm.status(batch, limit=1).counts.get("succeeded", 0)
            return 0

        workers, children = [site.worker(wait=False) for _ in range(2)], []
        site.await_ready(*workers)
        batch = site.farm.submit(small_models(tmp_path / "models", BUILDS)).batch
        for moment, fault in zip(moments, faults, strict=True):
            wait_for(lambda moment=moment: built() >= moment, f"{moment} builds", timeout=600)
            print(f"after {built()} builds: {fault}")
            if fault == "kill a worker":
                victim = workers.pop(chance.randrange(len(workers)))
                children += victim.descendants()
                victim.kill()
                workers.append(site.worker(wait=False))
            elif "S3" in fault or "move" in fault:
                disturb_store(fault, site, s3)
            elif fault == "flush Redis":
                redis.flush()
            else:
                server = redis if "Redis" in fault else own_postgres
                server.stop() if fault == "restart PostgreSQL" else server.kill()
                server.start()

        wait_for(supervise, "both workers to be ready")
        status = site.farm.wait(batch, timeout=300 + 4 * BUILDS)
        assert status.counts == {"succeeded": BUILDS}
        outcomes = Counter()
        for job in status.jobs:
            own = Counter(attempt.outcome for attempt in site.farm.attempts(job.id))
            assert own.keys() <= {"succeeded", "lost"}
            assert own["succeeded"] == 1
            outcomes += own
            site.farm.fetch(job.name, tmp_path / "engine.plan")
            assert digests.of_file(tmp_path / "engine.plan") == job.engine.digest
        print(f"attempts: {dict(outcomes)}")
        assert len({job.engine.digest for job in status.jobs}) == BUILDS
        assert not any(map(alive, children))
        assert [worker.stop() for worker in workers] == [0, 0]
