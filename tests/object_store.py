"""A private S3 server, SeaweedFS, on free loopback ports."""

import json
import shutil
import socket
from contextlib import suppress
from pathlib import Path

import pytest

from tests.needs import missing
from tests.servers import Server, free_port

KEY, SECRET = "farm", "s3cr3t/of+the/farm"
INSTALLED = Path(__file__).parents[1] / ".venv/seaweedfs/bin"


class S3(Server):
    """It has the bucket `models`. `environment` leads a client here, and keeps it from looking anywhere else."""

    def __init__(self):
        self.program = shutil.which("weed") or shutil.which("weed", path=INSTALLED)
        if not self.program:
            missing("SeaweedFS", "micromamba create -y -p .venv/seaweedfs -c conda-forge seaweedfs")
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ENDPOINT_URL_S3": self.url,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": "/dev/null",
            "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
            "no_proxy": "127.0.0.1",
        }
        ports = {self.port}
        while len(ports) < 8:
            ports.add(free_port())
        others = ("master.port", "volume.port", "filer.port")
        others += tuple(f"{flag}.grpc" for flag in (*others, "s3.port"))
        self.ports = {"s3.port": self.port, **dict(zip(others, ports - {self.port}, strict=True))}

    def start(self):
        user = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        (self.folder / "users.json").write_text(json.dumps({"identities": [user]}))
        flags = ["-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-s3.config=users.json"]
        flags += ["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=20", "-s3.port.iceberg=0"]
        self.spawn([self.program, "server", *flags, *(f"-{flag}={port}" for flag, port in self.ports.items())])

    def client(self):
        import s3fs

        settings = {"key": KEY, "secret": SECRET, "endpoint_url": self.url, "use_listings_cache": False}
        return s3fs.S3FileSystem(**settings, client_kwargs={"region_name": "us-east-1"})

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1):
            store = self.client()
            store.makedirs("models", exist_ok=True)
            store.pipe("models/.ready", b"ready")
            return True


@pytest.fixture(scope="module")
def s3():
    """While it runs, this process and its children are set up to use it."""
    server = S3()
    with pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        with server:
            yield server
