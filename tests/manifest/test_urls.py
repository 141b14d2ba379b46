import threading
from base64 import b64encode
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import onnx
import pytest

from tests.farms import small_model
from trtfarm.core.errors import InputError
from trtfarm.local.uploads import gather
from trtfarm.manifest import urls


class Guarded(SimpleHTTPRequestHandler):
    def send_head(self):
        knows = self.headers["Authorization"] == f"Basic {b64encode(b'me:hunter2').decode()}"
        return super().send_head() if knows or self.path.endswith("?sig=hunter2%2F") else self.send_error(403)


@pytest.fixture
def address(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    path = small_model(tmp_path / "my net.onnx", width=64)
    (tmp_path / "data").mkdir()
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="data/w 1.bin")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Guarded, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("form", ["http://me:hunter2@{}/my%20net.onnx", "HTTP://{}/my%20net.onnx?sig=hunter2%2F"])
def test_a_model_comes_with_its_external_data_and_is_removed_afterwards(address, tmp_path, form):
    (tmp_path / "m.yaml").write_text(f"models:\n- {form.format(address)}")
    for paths, manifest in (([form.format(address)], None), ([], tmp_path / "m.yaml")):
        with gather(paths, manifest, {}) as (spec,):
            assert spec.name == "my net"
            assert "hunter2" not in repr(spec)
            for file in ("my net.onnx", "data/w 1.bin"):
                assert (spec.path.parent / file).read_bytes() == (tmp_path / file).read_bytes()
        assert not spec.path.parent.exists()


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ("http://me:hunter2@{}/absent.onnx", "no such file"),
        ("http://{}/my%20net.onnx?sig=hunter2-expired", "403"),
        ("ftp://me:hunter2@{}/a.onnx", "s3://, gs://, hf:// and https://"),
    ],
)
def test_a_failure_names_its_cause_and_no_credentials(address, form, cause):
    with pytest.raises(InputError, match=cause) as raised, gather([form.format(address)], None, {}):
        pass
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(("scheme", "package"), [("gs", "gcsfs"), ("hf", "huggingface_hub"), ("s3", "s3fs")])
def test_a_missing_package_is_named(monkeypatch, scheme, package):
    monkeypatch.setattr(urls, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=rf"{package}: pip install 'trtfarm\[{scheme}\]'"):
        urls.Url.parse(f"{scheme}://a/b.onnx")


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://KEY:se/cr+et@bucket/a.onnx", "s3://bucket/a.onnx"),
        ("https://me:p@ss@host/a.onnx?sig=x@y#z", "https://host/a.onnx"),
        ("https://token@host/a@2.onnx", "https://host/a@2.onnx"),
        *((url, url) for url in ("https://host:8443/a@2.onnx", "hf://gpt2@main/a.onnx", "hf://o/r@v1/a.onnx", "a?b")),
    ],
)
def test_what_is_shown_of_a_url(url, shown):
    assert urls.shown(url) == shown
