"""Real builds, while workers are killed and the servers restarted. `CHAOS_BUILDS=500` makes it the full run."""

import os
import random
from collections import Counter
from contextlib import suppress

import pytest

from tests.farms import alive, open_site, small_models
from tests.servers import wait_for
from trtfarm.client import Unavailable
from trtfarm.core import digests

BUILDS = int(os.environ.get("CHAOS_BUILDS", "60"))
SEED = int(os.environ.get("CHAOS_SEED", "1"))
FAULTS = ("kill a worker", "restart Redis", "kill a worker", "crash PostgreSQL", "flush Redis", "restart PostgreSQL")


STORE_FAULTS = ("kill S3", "move away and back", "freeze S3", "kill a worker", "kill a move", "crash PostgreSQL")

__all__ = ["s3"]


@pytest.mark.long("chaos")
@pytest.mark.timeout(600 + 5 * BUILDS)
@pytest.mark.parametrize("store", ["database", "s3"])
def test_every_job_is_committed_exactly_once(store, own_postgres, redis, tmp_path, request):
    chance, s3 = random.Random(SEED), request.getfixturevalue("s3") if store == "s3" else None
    faults = list(STORE_FAULTS if s3 else FAULTS) * max(1, BUILDS // 100)
    chance.shuffle(faults)
    # Each fault comes when so many jobs have been built, so that a slow machine meets as many as a quick one.
    moments = sorted(chance.sample(range(1, BUILDS * 3 // 4), len(faults)))

    with open_site(tmp_path, database_url=own_postgres.new_database(), broker_url=redis.url, lease_seconds=5) as site:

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
                return site.farm.status(limit=1).counts.get("succeeded", 0)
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
