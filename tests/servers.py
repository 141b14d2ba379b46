"""Private Redis and PostgreSQL servers on free loopback ports, which a test may stop, kill or freeze."""

import atexit
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.needs import missing


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what="the condition", timeout=120):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.05)
    return value


class Server:
    """Runs while entered. It keeps its port and its data across `stop` and `start`."""

    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="trtfarm-test-"))
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def spawn(self, command, **options):
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=output, cwd=self.folder, **options)
        wait_for(lambda: self.process.poll() is not None or self.answers(), f"{command[0]} to start")
        assert self.process.poll() is None, log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)


class Redis(Server):
    def __init__(self):
        if not shutil.which("redis-server"):
            missing("redis-server", "apt install redis-server")
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        self.spawn(["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""])

    def client(self):
        import redis

        return redis.Redis("127.0.0.1", self.port, socket_timeout=10, retry=None)

    def answers(self):
        import redis

        with suppress(redis.RedisError), self.client() as client:
            return client.ping()

    def flush(self):
        with self.client() as client:
            client.flushall()


class Postgres(Server):
    def __init__(self, fsync="off"):
        self.fsync = fsync
        installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
        initdb = shutil.which("initdb") or (installed and installed[-1])
        if not initdb:
            missing("PostgreSQL's server", "apt install postgresql")
        super().__init__()
        self.programs = Path(initdb).resolve().parent
        self.owner = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.owner = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        command = [
            self.programs / "initdb",
            "-D",
            "data",
            "-U",
            "farm",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        ]
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self.owner)

    def start(self):
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-c", f"fsync={self.fsync}"]
        self.spawn([self.programs / "postgres", "-D", "data", *options], **self.owner)

    def url(self, database):
        return f"postgresql://farm@127.0.0.1:{self.port}/{database}"

    def answers(self):
        import psycopg

        with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
            return True

    def new_database(self):
        """The URL of a new, empty database."""
        import psycopg

        name = f"farm_{uuid.uuid4().hex[:8]}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()

    def kill(self):
        """As in a crash: no checkpoint, and recovery at the next start."""
        if self.process.poll() is None:
            backends = psutil.Process(self.process.pid).children()
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
            psutil.wait_procs(backends, timeout=5)


class PgBouncer(Server):
    """In transaction mode, with so few connections to PostgreSQL that each serves many clients."""

    def __init__(self, postgres):
        self.program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
        if not self.program:
            missing("PgBouncer", "apt install pgbouncer")
        super().__init__()
        self.postgres = postgres
        self.folder.chmod(0o755)
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=farm\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
            "server_reset_query_always = 1\n"  # So that whatever leans on a session fails at once.
        )

    def start(self):
        self.spawn([self.program, "pgbouncer.ini"], **self.postgres.owner)

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def new_database(self):
        return self.postgres.new_database().replace(f":{self.postgres.port}/", f":{self.port}/")


@pytest.fixture(scope="session")
def postgres():
    """Shared by the session. A test that stops its server takes `own_postgres`."""
    global _shared
    if _shared is None:
        _shared = Postgres().__enter__()
        atexit.register(_shared.__exit__)
    return _shared


# Each package that imports a fixture gets its own copy, and they should not each start a server.
_shared = None


@pytest.fixture
def own_postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/farm.db"
    return request.getfixturevalue("postgres").new_database()
