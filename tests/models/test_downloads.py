import bz2
import hashlib
import http.server
import threading

import pytest

from ftgan import ModelFileError
from ftgan.models.downloads import DOWNLOADS, Download

BODY = bytes(range(256)) * 400
HASH = hashlib.sha256(BODY).hexdigest()


class Maker(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        how = self.path.split("/")[1]
        if how == "blocked":
            self.send_error(403)
            return
        body = bz2.compress(BODY) if self.path.endswith(".bz2") else BODY
        self.send_response(200)
        self.send_header("Content-Type", "text/html" if how == "portal" else "application/octet-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if how == "cut" else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def maker(tmp_path, monkeypatch):
    monkeypatch.setenv("FTGAN_MODELS", str(tmp_path))
    with http.server.HTTPServer(("127.0.0.1", 0), Maker) as server:
        server.requests, server.url = 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("name", ["w.dat", "w.dat.bz2"])
def test_a_file_is_fetched_once(maker, tmp_path, name):
    download = Download(f"{maker.url}/good/{name}", HASH)
    assert download.fetch() == download.fetch() == tmp_path / "w.dat"
    assert (download.path.read_bytes(), maker.requests) == (BODY, 1)


@pytest.mark.parametrize(
    ("path", "sha256"),
    [
        ("cut/w.dat", None),
        ("cut/w.dat.bz2", None),
        ("blocked/w.dat", None),
        ("portal/w.dat", None),
        ("good/w.dat", "0"),
    ],
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(maker, tmp_path, path, sha256):
    with pytest.raises(ModelFileError) as error:
        Download(f"{maker.url}/{path}", sha256).fetch()
    assert f"{maker.url}/{path}" in str(error.value)
    assert f"put w.dat in {tmp_path}" in str(error.value)
    assert list(tmp_path.iterdir()) == []


def test_models_lists_downloads_and_checks(ftgan, maker, monkeypatch):
    monkeypatch.setitem(DOWNLOADS, "facenet", [Download(f"{maker.url}/good/w.pt")])
    listed = ftgan("models")
    assert (listed.status, maker.requests) == (0, 0)
    assert "frontalizer: bundled, ok" in listed.out
    assert "facenet: not downloaded" in listed.out
    fetched = ftgan("models", "--download", "facenet")
    assert (fetched.status, maker.requests) == (1, 1)
    assert "w.pt is damaged" in fetched.out


def test_models_passes_the_real_weights(ftgan, facenet, dlib):
    assert {"facenet: ok", "dlib: ok"} <= set(ftgan("models").out.splitlines())
