"""A farm with a real server before it, in a thread of the test's own process."""

import re
import socket
import threading
from contextlib import ExitStack, closing, contextmanager

import httpx
import onnx
import uvicorn
from sqlalchemy import update

from tests.farms import open_site, small_model, write_model
from tests.servers import wait_for
from trtfarm.client import Farm
from trtfarm.core.roles import Role
from trtfarm.core.settings import Settings
from trtfarm.db.schema.engines import engines
from trtfarm.db.schema.events import events
from trtfarm.db.schema.jobs import jobs
from trtfarm.server.app import create_app
from trtfarm.service import Service

MARKUP = "<img src=x onerror=alert(1)>"
OLDER = "tensorrt-rtx-1.0.0.0"
PAGE = {"Accept": "text/html"}


class Served:
    """`site` reaches the database itself. Everything else goes through the server, as the token named after a role."""

    def __init__(self, site, stack, root_path):
        self.site, self._stack = site, stack
        self.service = Service(Settings.load(**site.settings))
        stack.callback(self.service.close)
        self.app = create_app(self.service, root_path)
        self.url = stack.enter_context(running(self.app))
        self.tokens = {role: site.farm.token_create(role, role=role).token for role in Role}
        self.http = self.client(self.tokens["admin"])

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return self._stack.enter_context(httpx.Client(base_url=self.url, headers=headers, trust_env=False, timeout=60))

    def farm(self, role="admin"):
        return self._stack.enter_context(Farm(url=self.url, token=self.tokens[role], home=self.site.folder / "laptop"))

    def browser(self, token):
        """A client with a session's cookie, and what its forms must send."""
        client = self.client()
        assert client.post("/login", data={"token": token}).status_code == 303
        return client, {"csrf": re.search(r'name="csrf" value="(\w+)"', client.get("/docs").text)[1]}

    def build(self):
        self.site.farm.worker(slots=1, until_idle=True)


@contextmanager
def running(app):
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            wait_for(lambda: server.started, "the server")
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def open_served(folder, root_path="", **settings):
    with open_site(folder, **settings) as site, ExitStack() as stack:
        yield Served(site, stack, root_path)


def start_server(site, *flags):
    """`trtfarm serve` as a process of its own, and its address."""
    server = site.start("serve", "--port", 0, *flags)
    wait_for(lambda: server.poll() is not None or "is ready" in server.output(), "the server")
    return server, re.search(r"http://[\d.:]+", server.output())[0]


def age(site):
    """File all that has been built under an older toolchain, so that a rollout to the installed one has work to do."""
    installed = site.job("job-1").toolchain
    with closing(Service(Settings.load(**site.settings))) as service, service.database.write() as conn:
        for table in (engines, jobs):
            conn.execute(update(table).values(toolchain=OLDER, build_key=table.c.build_key + "-older"))
        conn.execute(update(events).where(events.c.toolchain == installed).values(toolchain=OLDER))
    return installed


def mixed_models(folder):
    """Two that build, and one that does not. Its name, its node's and its operator's all hold HTML."""
    small_model(folder / "vision/net é.onnx", 1)
    small_model(folder / "plain.onnx", 2)
    path = write_model(folder / f"{MARKUP}.onnx", "g (float[2] x) => (float[2] y) { y = acme.Warp(x) }")
    model = onnx.load(path)
    model.graph.node[0].name, model.graph.node[0].op_type = f"node{MARKUP}", f"Op{MARKUP}"
    onnx.save(model, path)
    return folder
