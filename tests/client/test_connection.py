"""What the remote client says when its settings are wrong, or when something else than the server answers."""

import pytest
from fastapi import FastAPI, Response

from tests.server.served import running
from tests.servers import free_port
from trtfarm.client import Denied, Farm, FarmError, Unavailable


@pytest.fixture(scope="module")
def proxy():
    """It answers with the status that the address starts with."""
    app = FastAPI()

    @app.get("/{status}/api/v1/workers")
    def answer(status: int):
        return Response("<html>", status, {"Location": "/elsewhere"})

    with running(app) as url:
        yield url


@pytest.mark.parametrize(
    ("status", "error", "message"),
    [
        (200, FarmError, "does not answer as a trtfarm server does"),
        (301, FarmError, "points to /elsewhere"),
        (413, FarmError, "raise the limit"),
        (502, Unavailable, "down or busy"),
    ],
)
def test_a_proxys_own_answer(proxy, status, error, message):
    with Farm(url=f"{proxy}/{status}", token="t") as farm, pytest.raises(error, match=message):
        farm.workers()


@pytest.mark.parametrize(
    ("url", "token", "error", "message"),
    [
        ("127.0.0.1:{port}", "t", FarmError, "must look like https://HOST"),
        ("http://me:secret@127.0.0.1:{port}", "t", FarmError, "The token goes in TRTFARM_TOKEN"),
        ("http://127.0.0.1:{port}", None, Denied, "TRTFARM_TOKEN is not"),
        ("http://127.0.0.1:{port}", "a\r\nb", Denied, "characters that no token has"),
        ("http://127.0.0.1:{port}", "t", Unavailable, "cannot reach the server at http://127.0.0.1"),
    ],
)
def test_wrong_settings(url, token, error, message):
    with Farm(url=url.format(port=free_port()), token=token) as farm, pytest.raises(error, match=message):
        farm.workers()


@pytest.mark.parametrize("ending", ["/", "/api/v1/", " \r\n"])
def test_settings_as_they_are_pasted(built, ending):
    with Farm(url=built.url + ending, token=f"{built.tokens['read']}\r\n") as farm:
        assert farm.status("batch-1").done


def test_verbs_that_need_the_database_say_so(built):
    with pytest.raises(FarmError, match="not through a server"):
        built.farm().gc()
    assert built.farm().doctor(quick=True).ok
