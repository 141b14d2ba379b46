"""`trtfarm serve` as its own process, with the command line on another machine's empty home."""

import json
import re
import socket

import httpx
import psutil
import pytest

from tests.farms import open_site, slow_model, unsupported_model
from tests.server.served import start_server
from tests.servers import wait_for
from trtfarm.core import digests


@pytest.mark.long("server")
def test_the_command_line_works_through_the_server(fleet, tmp_path):
    token = fleet.json("token", "create", "laptop")["token"]
    server, url = start_server(fleet, "--log-format", "json")
    fleet.worker()
    (tmp_path / "laptop").mkdir()
    with open_site(tmp_path / "laptop", url=url, token=token) as laptop:
        model = slow_model(laptop.folder / "slow.onnx", 100)
        job = laptop.json("submit", model)["jobs"][0]["id"]
        assert "The engine is blake3:" in laptop.run("logs", job, "--follow").stdout
        refused = laptop.json("submit", model, unsupported_model(laptop.folder / "odd.onnx"), "--wait", code=1)
        assert [(job["state"], job["cached"]) for job in refused["jobs"]] == [
            ("unsupported", False),
            ("succeeded", True),
        ]
        assert laptop.json("fetch", "slow", "-o", "slow.plan")["digest"] == digests.of_file(laptop.folder / "slow.plan")
        assert "needs the role admin" in laptop.run("token", "list", code=2).stderr
        assert (
            "trtfarm_live_workers 1.0" in httpx.get(f"{url}/metrics", headers={"Authorization": f"Bearer {token}"}).text
        )
        assert "laptop" in fleet.run("token", "list").stdout
        fleet.run("token", "revoke", "laptop")
        assert "unknown or revoked" in laptop.run("status", code=2).stderr
        assert not (laptop.folder / "home").exists()

    process = psutil.Process(server.pid)
    assert [c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN] == ["127.0.0.1"]
    assert not [mapped.path for mapped in process.memory_maps() if re.search("/onnx|tensorrt", mapped.path)]
    assert server.stop() == 0
    lines = [json.loads(line) for line in server.output().splitlines()]
    assert any(
        (line.get("path"), line.get("status"), line.get("token")) == ("/api/v1/batches", 201, "laptop")
        for line in lines
    )
    assert token not in server.output()


@pytest.mark.long("server")
def test_the_server_outlives_its_database(tmp_path, own_postgres):
    with open_site(tmp_path, database_url=own_postgres.new_database()) as site:
        headers = {"Authorization": f"Bearer {site.farm.token_create('ci').token}"}
        server, url = start_server(site)
        assert httpx.get(f"{url}/healthz").json() == {"status": "ok"}
        own_postgres.kill()
        for path in ("/healthz", "/api/v1/jobs"):
            answer = httpx.get(url + path, headers=headers, timeout=60)
            assert (answer.status_code, answer.json()["error"]["code"]) == (503, "unavailable")
            assert "postgresql" not in answer.text
        own_postgres.start()
        wait_for(lambda: httpx.get(f"{url}/api/v1/jobs", headers=headers).status_code == 200, "the server to recover")
        assert "Traceback" not in server.output()


def test_a_port_that_is_taken(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Address already in use" in site.run("serve", "--port", taken.getsockname()[1], code=2).stderr
