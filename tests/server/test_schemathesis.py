"""Requests that are generated from the OpenAPI document, sound and malformed, against both databases."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.server.served import age, mixed_models, open_served

pytestmark = pytest.mark.long("server")

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_no_request_causes_a_server_error(tmp_path, database_url, caplog):
    with open_served(tmp_path, database_url=database_url) as served:
        served.site.farm.submit(mixed_models(tmp_path / "models"))
        served.build()
        served.site.farm.rebuild(age(served.site))
        token = served.site.farm.token_create("a name that is never generated", role="admin").token
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{served.url}/openapi.json"]
        command += ["--header", f"Authorization: Bearer {token}", "--checks", CHECKS, "--seed", "1", "--no-color"]
        command += ["--phases", "examples,coverage,fuzzing", "--max-examples", "20", "--suppress-health-check", "all"]
        # Following the log of a queued job rightly never ends.
        command += ["--exclude-operation-id", "follow_log", "--generation-database", "none"]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
        assert done.returncode == 0, done.stdout[-8000:] + done.stderr
        assert served.client(token).get("/api/v1/workers").status_code == 200
    assert not [record for record in caplog.records if record.exc_info]
