"""Fifty worker processes of ten slots each share one Redis and one PostgreSQL, which allows its default of 100
connections and has no pooler. They take 1,500 jobs. The build step is replaced by a wait of 20 seconds and writing
1 KiB, so that every slot is busy at once and ends at nearly the same moment.
"""

import multiprocessing
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import MagicMock, patch

import psycopg

from benchmarks import queue
from benchmarks.measure import Figure
from tests.servers import Postgres, Redis, wait_for
from trtfarm.client import Farm
from trtfarm.workers import slots
from trtfarm.workers.attempt import Attempt
from trtfarm.workers.builder.protocol import BuildResult, ToolchainInfo
from trtfarm.workers.process import BuildProcess

WORKERS, SLOTS, JOBS = 50, 10, 1500
ROUNDS = 1
LOOK = """SELECT (SELECT count(*) FROM pg_stat_activity WHERE application_name = 'trtfarm'),
    count(*) FILTER (WHERE state = 'running'), count(*) FILTER (WHERE finished_at IS NULL) FROM jobs"""
COMMITTED_ONCE = """SELECT count(*) FROM jobs WHERE state = 'succeeded' AND attempt = 1
    AND (SELECT count(*) FROM events WHERE job_id = jobs.id AND action = 'job-succeeded') = 1"""


def _wait_and_write(attempt: Attempt, options: object, scratch: Path) -> BuildResult:
    time.sleep(20)
    return queue.write_plan(attempt, options, scratch)


def _work(settings: dict[str, Any], toolchain: ToolchainInfo) -> None:
    process = MagicMock()
    process().__enter__().configure_mock(describe=lambda: toolchain, gpu=None)
    with patch.object(slots, "BuildProcess", process), patch.object(Attempt, "_build", _wait_and_write):
        Farm(**settings).worker(slots=SLOTS)


def run(rounds: int) -> Iterator[Figure]:
    with BuildProcess() as process:
        toolchain = process.describe()
    with Postgres(fsync="on") as server, Redis() as redis, TemporaryDirectory() as folder:
        settings = {"home": folder, "database_url": server.new_database(), "broker_url": redis.url}
        with Farm(**settings) as farm, psycopg.connect(settings["database_url"], autocommit=True) as watcher:
            farm.db_upgrade()
            context = multiprocessing.get_context("forkserver")
            context.set_forkserver_preload([__name__, "trtfarm.workers.foreground"])
            workers = [context.Process(target=_work, args=(settings, toolchain)) for _ in range(WORKERS)]
            try:
                for worker in workers:
                    worker.start()
                wait_for(lambda: sum(one.state == "active" for one in farm.workers().workers) == WORKERS, timeout=600)
                queue.add_jobs(farm, "m", JOBS)
                looks = [watcher.execute(LOOK).fetchone()]
                while looks[-1][2]:
                    time.sleep(0.1)
                    looks.append(watcher.execute(LOOK).fetchone())
                assert all(worker.is_alive() for worker in workers)
            finally:
                for worker in workers:
                    worker.kill()
            connections, running, _ = map(max, zip(*looks, strict=True))
            yield Figure("Slots that were building at once", [running], "slots", at_least=WORKERS * SLOTS)
            yield Figure("Connections, at the most", [connections], "connections", 100)
            once = watcher.execute(COMMITTED_ONCE).fetchone()
            yield Figure("Committed once, at the first attempt", once, "jobs", at_least=JOBS)
