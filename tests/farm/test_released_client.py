"""The last release's own code, from the repository's history, against this one's server and workers."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.farms import small_model, small_models, unsupported_model
from tests.server.served import start_server
from trtfarm.core import digests

RELEASED = "786eb11"

pytestmark = pytest.mark.long("upgrade")


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The environment in which `trtfarm` is that release."""
    folder = tmp_path_factory.mktemp("released")
    archive = ["git", "archive", RELEASED, "trtfarm", "db", "importer", "workers"]
    found = subprocess.run(archive, cwd=Path(__file__).parents[2], capture_output=True, check=False)
    if found.returncode:
        pytest.skip(f"this checkout's history lacks the commit {RELEASED}")
    subprocess.run(["tar", "-xC", folder], input=found.stdout, check=True)
    return {"PYTHONPATH": str(folder)}


def test_its_client_works_against_this_server(site, released):
    site.farm.token_create("team", role="release", names="m*")
    token = site.farm.token_create("ci", role="admin").token
    _, url = start_server(site)
    old = released | {"TRTFARM_URL": url, "TRTFARM_TOKEN": token}

    def ask(*arguments, code=0):
        return json.loads(site.run(*arguments, "--json", env=old, code=code).stdout)

    assert "No such command" in site.run("events", env=old, code=2).stderr
    models = small_models(site.folder / "models", 2)
    unsupported_model(models / "odd.onnx")
    assert ask("submit", models, "--precision", "fp16", "--verify")["counts"] == {"queued": 3}
    ask("submit", small_model(site.folder / "next.onnx", 7), "--name", "m000", "--hold")
    site.farm.worker(slots=1, until_idle=True)

    assert ask("status")["counts"] == {"succeeded": 3, "unsupported": 1}
    assert [blocker["op"] for blocker in ask("report")["operators"]] == ["acme::Warp"]
    assert "The engine is" in ask("logs", "job-4")["log"]
    assert ask("release", "m000@2")["served_revision"] == 2
    assert [(one["name"], one["revision"]) for one in ask("engines")["engines"]] == [("m000", 2), ("m001", 1)]
    ask("fetch", "m000", "-o", "m.plan")
    assert digests.of_file(site.folder / "m.plan") == site.job("job-4").engine.digest
    assert len(ask("export", "--triton", "repository")["models"]) == 2
    assert ask("retire", "m001")["retired"]
    assert [job["name"] for job in ask("retry", "batch-1")["jobs"]] == ["odd"]
    assert [job["name"] for job in ask("cancel", "batch-1")["jobs"]] == ["odd"]
    assert [token["name"] for token in ask("token", "list")["tokens"]] == ["team", "ci"]
    assert ask("token", "revoke", "team")["revoked_at"]
    assert (ask("rollout", "list")["rollouts"], len(ask("workers")["workers"])) == ([], 1)


def test_the_jobs_that_it_queued_are_built_after_an_upgrade(site, released):
    site.run("submit", small_models(site.folder / "models", 2), "--precision", "fp16", env=released)
    assert site.farm.db_upgrade().before == "0003"
    site.farm.worker(slots=1, until_idle=True)
    assert site.farm.status("batch-1").counts == {"succeeded": 2}
    assert [(one.name, one.options) for one in site.farm.engines().engines] == [
        (name, {"precision": "fp16"}) for name in ("m000", "m001")
    ]
