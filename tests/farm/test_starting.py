"""A worker that starts before its database."""

import pytest

from tests.farms import open_site, small_model
from tests.servers import wait_for

pytestmark = pytest.mark.long("faults")


def test_a_worker_waits_for_its_database_and_can_be_stopped_meanwhile(tmp_path, own_postgres):
    with open_site(tmp_path, database_url=own_postgres.new_database()) as site:
        own_postgres.stop()
        patient, stopped = workers = [site.worker(wait=False) for _ in range(2)]
        wait_for(lambda: all("waiting for the database" in worker.output() for worker in workers), "both to wait")
        wait_for((tmp_path / "home/worker-alive").exists, "a sign of life")
        assert stopped.stop() == 0
        own_postgres.start()
        site.await_ready(patient)
        assert site.farm.submit(small_model(tmp_path / "m.onnx"), wait=True).ok


def test_it_does_not_wait_to_be_let_in(tmp_path, own_postgres):
    with open_site(tmp_path, database_url=own_postgres.new_database()) as site:
        database = site.settings["database_url"].rpartition("/")[2]
        own_postgres.stop()
        rules = f"host {database} all all reject\nhost all all all trust\n"
        (own_postgres.folder / "data/pg_hba.conf").write_text(rules)
        own_postgres.start()
        assert "pg_hba.conf" in site.run("worker", code=2).stderr
