import hashlib
import http.server
import io
import os
import threading
import urllib.error
import zipfile

import pytest

import eagergrad as eg
from eagergrad import hub
from eagergrad.hub import _downloads


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path.partition("?")[0])
        if body is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body) + 5 * ("cut" in self.path)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(_downloads, "_chosen_dir", None)


@pytest.fixture
def server():
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def checkpoint():
    eg.save({"weight": eg.arange(3)}, stream := io.BytesIO())
    return stream.getvalue()


def test_the_cache_folder(tmp_path, monkeypatch):
    assert hub.get_dir() == str(tmp_path / "hub")
    monkeypatch.delenv("TORCH_HOME")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert hub.get_dir() == str(tmp_path / "torch" / "hub")
    hub.set_dir(tmp_path / "other")
    assert hub.get_dir() == str(tmp_path / "other")


def test_weights_are_fetched_once(server, tmp_path, capsys):
    body = checkpoint()
    name = f"net-{hashlib.sha256(body).hexdigest()[:8]}.pth"
    server.files[f"/{name}"] = body
    for _ in range(2):
        state = hub.load_state_dict_from_url(f"{server.url}/{name}?v=1", check_hash=True)
        assert state["weight"].tolist() == [0, 1, 2]
    assert len(server.requests) == 1
    assert os.listdir(tmp_path / "hub" / "checkpoints") == [name]
    assert "100" in capsys.readouterr().err
    eg.utils.model_zoo.load_url(f"{server.url}/{name}", tmp_path / "own", progress=False, file_name="a.pt")
    assert os.listdir(tmp_path / "own") == ["a.pt"]
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        ("net-00000000.pth", RuntimeError, "invalid hash value"),
        ("cut.pth", RuntimeError, "broke off"),
        ("absent.pth", urllib.error.HTTPError, "404"),
    ],
)
def test_a_failed_download_leaves_nothing(server, tmp_path, name, error, message):
    server.files = dict.fromkeys(["/net-00000000.pth", "/cut.pth"], checkpoint())
    with pytest.raises(error, match=message):
        hub.load_state_dict_from_url(f"{server.url}/{name}", check_hash=True)
    assert not os.listdir(tmp_path / "hub" / "checkpoints")


def test_a_zipped_checkpoint_and_progress_without_tqdm(server, monkeypatch, capsys):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("net.pth", checkpoint())
    server.files["/net.zip"] = stream.getvalue()
    monkeypatch.setattr(_downloads, "tqdm", _downloads._Progress)
    with pytest.warns(FutureWarning, match="old format"):
        assert hub.load_state_dict_from_url(f"{server.url}/net.zip")["weight"].tolist() == [0, 1, 2]
    assert capsys.readouterr().err == "\r100.0%\n"


def test_entry_points(tmp_path):
    folder = tmp_path / "hub" / "owner_name_main"
    folder.mkdir(parents=True)
    (folder / "hub_test_helper.py").write_text("SIZE = 3")
    source = 'def net(a, b=0):\n    "A net."\n    from hub_test_helper import SIZE\n    return SIZE + a + b\n'
    (folder / "hubconf.py").write_text(source)
    assert hub.load(folder, "net", 1, b=2, source="local") == 6
    assert (hub.load("owner/name", "net", 1), hub.list("owner/name:main")) == (4, ["net"])
    assert hub.help("owner/name", "net") == "A net."
    with pytest.raises(RuntimeError, match="Cannot find callable other in hubconf"):
        hub.load(folder, "other", source="local")
    with pytest.raises(ValueError, match="Unknown source"):
        hub.load(folder, "net", source="ftp")
    with pytest.raises(NotImplementedError, match='source="local"'):
        hub.load("owner/absent", "net")
    (folder / "hubconf.py").write_text(f"dependencies = ['os', 'not_installed']\n{source}")
    with pytest.raises(RuntimeError, match=r"Missing dependencies: not_installed$"):
        hub.load(folder, "net", 1, source="local")
