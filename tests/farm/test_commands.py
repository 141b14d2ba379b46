"""The command line's contract: exit codes, settings and help."""

import json

import pytest

from tests.farms import small_model
from tests.servers import free_port
from trtfarm.core.errors import FarmError, mask
from trtfarm.core.settings import Settings
from trtfarm.workers import gpus


def test_help_loads_nothing_heavy(site):
    shown = site.run("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert "convert" in shown.stdout
    assert "typer" in imported
    assert not imported & {"pydantic", "sqlalchemy", "celery", "rich", "onnx", "numpy"}


def test_exit_codes_tell_a_wrong_command_from_a_missing_engine(site, tmp_path):
    (job,) = site.farm.submit(small_model(tmp_path / "a.onnx")).jobs
    for code, words, arguments in (
        (2, "does not exist", ["submit", "absent.onnx"]),
        (2, "look like batch-3", ["status", "7"]),
        (1, "its state is queued", ["fetch", job.id, "-o", "a.plan"]),
    ):
        done = site.run(*arguments, "--json", code=code)
        assert (words in done.stderr, done.stdout) == (True, "")
    assert [one["state"] for one in site.json("cancel", job.batch)["jobs"]] == ["cancelled"]
    assert "1 cancelled" in site.run("status", job.batch, "--watch", code=1).stdout
    assert "Queued 1 job" in site.run("retry", job.id).stdout


@pytest.mark.skipif(bool(gpus.discover().gpus), reason="this machine has a GPU")
def test_an_explicit_gpu_needs_a_driver(site):
    with pytest.raises(FarmError, match="--gpu"):
        site.farm.worker(gpu="0")


def test_doctor_names_what_is_wrong_and_hides_passwords(site):
    healthy = site.farm.doctor(deep=True)
    assert healthy.ok
    assert {finding.check for finding in healthy.checks} >= {"database", "broker", "tensorrt", "driver", "disk"}

    closed = f"farm:hunter2@127.0.0.1:{free_port()}"
    settings = {"TRTFARM_DATABASE_URL": f"postgresql://{closed}/farm", "TRTFARM_BROKER_URL": f"redis://{closed}/0"}
    done = site.run("doctor", "--quick", "--json", env=settings, code=2)
    found = [(finding["check"], finding["status"]) for finding in json.loads(done.stdout)["checks"]]
    assert found == [("database", "error"), ("broker", "error")]
    assert "hunter2" not in done.stdout + done.stderr


def test_the_environment_outranks_the_file(tmp_path, monkeypatch):
    file = tmp_path / "trtfarm.toml"
    file.write_bytes(b'\xef\xbb\xbfhome = "data"\r\nLease-Seconds = 7\r\nretention = "2d"\r\ncache_size = "1GiB"\r\n')
    monkeypatch.setenv("TRTFARM_CONFIG", str(file))
    monkeypatch.setenv("TRTFARM_RETENTION", "1h")
    monkeypatch.setenv("TRTFARM_BROKER_URL", "")
    loaded = Settings.load(cache_size="2GiB")
    assert (loaded.home, loaded.lease_seconds, loaded.retention) == (tmp_path / "data", 7, 3600)
    assert (loaded.cache_size, loaded.embedded) == (2 << 30, True)

    for text, message in (
        ("lease_second = 7", "did you mean lease_seconds"),
        ("lease_seconds = 0", "TRTFARM_LEASE_SECONDS"),
        ('broker_url = "amqp://host"', "must be Redis"),
        ("home = ", "cannot read"),
    ):
        file.write_text(text)
        with pytest.raises(FarmError, match=message):
            Settings.load()


@pytest.mark.parametrize(
    "url", ["redis://:s3cret@host/0", "postgresql://u:s3@c/ret@host/db", "x://host?a=1&password=s3cret"]
)
def test_passwords_are_masked(url):
    assert "s3" not in mask(f"cannot reach {url} now")
    assert "ret" not in mask(url)
    assert "host" in mask(url)
