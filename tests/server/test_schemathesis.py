"""Generated requests, sound and malformed, against both databases."""

import json
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.server.served import age, mixed_models, open_served
from trtfarm.core import digests
from trtfarm.options import BuildOptions

pytestmark = pytest.mark.long("server")

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def schemathesis(served, *flags):
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{served.url}/openapi.json", *flags]
    command += ["--header", f"Authorization: Bearer {served.tokens['admin']}", "--checks", CHECKS, "--seed", "1"]
    command += ["--phases", "examples,coverage,fuzzing", "--max-examples", "15", "--suppress-health-check", "all"]
    command += ["--generation-database", "none", "--no-color"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=served.site.folder)
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr


def test_schemathesis_finds_no_server_error(tmp_path, database_url, caplog):
    # These go last: a queued job's log rightly never ends, and schemathesis learns to revoke its own token.
    last = "follow_log|revoke_token"
    with open_served(tmp_path, database_url=database_url) as served:
        served.site.farm.submit(mixed_models(tmp_path / "models"))
        served.build()
        served.site.farm.rebuild(age(served.site))
        schemathesis(served, "--exclude-operation-id-regex", last)
        for batch in served.http.get("/api/v1/batches?limit=10000").raise_for_status().json()["batches"]:
            served.site.farm.cancel(batch["id"])
        schemathesis(served, "--include-operation-id-regex", last)
    assert not [record for record in caplog.records if record.exc_info]


def test_odd_submissions_of_a_stored_model(tmp_path, database_url):
    """Schemathesis cannot guess a stored file's digest, so few of its submissions get as far as the database."""
    digest = digests.of_bytes(b"model")
    text = st.sampled_from(["", "a", "\0", "a\ud800", "<b>", "9" * 400, "1e400", "fp16", "*:1x4", digest])
    plain = text | st.sampled_from([None, True, -1, 3, 2**70, 0.5, float("inf"), float("nan")])
    keys = text | st.sampled_from(["min", "opt", "max"])
    anything = st.recursive(plain, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3))
    extras = st.one_of(
        st.tuples(
            st.just("options"),
            st.dictionaries(st.sampled_from([f.name for f in fields(BuildOptions)]), anything, min_size=1, max_size=1),
        ),
        st.tuples(
            st.just("problem"),
            st.fixed_dictionaries(dict.fromkeys(("code", "message", "hint", "op"), st.just("unknown-op") | text)),
        ),
        st.tuples(st.sampled_from(["name", "toolchain", "platform", "gpu_archs", "priority"]), anything),
    )

    with open_served(tmp_path, database_url=database_url) as served:
        served.http.put(f"/api/v1/blobs/{digest}", content=b"model").raise_for_status()

        @settings(max_examples=300, phases=[Phase.generate])
        @given(extras, st.none() | text)
        def submit(extra, key):
            body = {"models": [{"name": "m", "files": {"model.onnx": digest}} | dict([extra])], "idempotency_key": key}
            answer = served.http.post(
                "/api/v1/batches", content=json.dumps(body), headers={"Content-Type": "application/json"}
            )
            assert answer.status_code in (201, 409, 422)

        submit()
        jobs = served.http.get("/api/v1/jobs?limit=10000").raise_for_status().json()["jobs"]
        assert len(jobs) > 10
        for path in ("/", "/jobs", "/operators", "/api/v1/report", *(f"/jobs/{job['id']}" for job in jobs)):
            assert served.http.get(path).status_code == 200, path
