import bz2
import hashlib
import http.server
import os
import subprocess
import sys
import threading
import time
from dataclasses import replace

import pytest
from conftest import DEMO

from ftgan import ModelFileError
from ftgan.models.storage.downloads import DOWNLOADS, RESNET18, Download

BODY = bytes(range(256)) * 400
HASH = hashlib.sha256(BODY).hexdigest()


class Maker(http.server.BaseHTTPRequestHandler):
    """A maker's site, a model hub, and a proxy that refuses."""

    def do_CONNECT(self):
        self.send_error(403)

    def do_HEAD(self):
        self.send_response(200)
        for name, value in {"X-Repo-Commit": "a" * 40, "ETag": HASH, "Content-Length": str(len(BODY))}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.server.requests += 1
        how = self.path.split("/")[1]
        if how == "blocked":
            self.send_error(403)
            return
        if how == "silent":
            time.sleep(1)
            return
        if how == "moved":
            self.send_response(302)
            self.send_header("Content-Type", "text/html")
            self.send_header("Location", self.path.replace("moved", "good"))
            self.end_headers()
            return
        body = bz2.compress(BODY) if self.path.endswith(".bz2") else self.server.body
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
        server.body = BODY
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
    ("path", "sha256", "cause"),
    [
        ("cut/w.dat", None, "Incomplete"),
        ("cut/w.dat.bz2", None, "Incomplete"),
        ("blocked/w.dat", None, "403"),
        ("portal/w.dat", None, "a web page"),
        ("good/w.dat", "0", "checksum"),
    ],
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(maker, tmp_path, path, sha256, cause):
    with pytest.raises(ModelFileError, match=cause) as error:
        Download(f"{maker.url}/{path}", sha256).fetch()
    assert f"{maker.url}/{path}" in str(error.value)
    assert f"put it in {tmp_path} as w.dat" in str(error.value)
    assert list(tmp_path.iterdir()) == []


def test_a_silent_server_is_given_up_on(maker, monkeypatch):
    monkeypatch.setattr("ftgan.models.storage.downloads.TIMEOUT_S", 0.1)
    with pytest.raises(ModelFileError, match="timed out"):
        Download(f"{maker.url}/silent/w.dat").fetch()


@pytest.mark.parametrize("name", ["mobilefacenet", "sface"])
def test_a_recogniser_is_fetched_on_first_use_and_held_to_its_hash(request, ftgan, tmp_path, monkeypatch, name):
    request.getfixturevalue(name)
    (published,) = DOWNLOADS[name]
    content, maker = published.path.read_bytes(), request.getfixturevalue("maker")
    monkeypatch.setitem(DOWNLOADS, name, [replace(published, url=f"{maker.url}/good/{published.path.name}")])
    command = "embed", DEMO / "a_front.jpg", "-o", tmp_path / "faces.jsonl", "--recognizer", name
    assert "checksum is wrong" in ftgan(*command).err
    maker.body = content
    assert [ftgan(*command).status, ftgan(*command).status, maker.requests] == [0, 0, 2]


def test_a_redirect_is_followed(maker):
    assert Download(f"{maker.url}/moved/w.dat", HASH).fetch().read_bytes() == BODY


def behind_a_refusing_proxy(maker):
    return {"https_proxy": maker.url, "HTTPS_PROXY": maker.url, "no_proxy": "", "NO_PROXY": ""}


def test_a_refusing_proxy_is_named(maker, monkeypatch):
    for name, value in behind_a_refusing_proxy(maker).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(ModelFileError, match=r"at the proxy: .*403"):
        Download(f"{maker.url.replace('http', 'https')}/good/w.dat").fetch()


FETCH_RESNET = """
import sys, time
from ftgan.errors import FtganError
from ftgan.models.storage.downloads import RESNET18

time.sleep = lambda seconds: None
try:
    RESNET18.fetch()
except FtganError as error:
    sys.exit(str(error))
"""


@pytest.mark.parametrize(("how", "cause"), [("good", ""), ("cut", "complete"), ("proxy", "at the proxy")])
def test_resnet_comes_from_the_hub_that_the_environment_names_or_fails_in_one_line(maker, tmp_path, how, cause):
    """In a new process, since the hub's client reads its variables on import."""
    variables = {"HF_ENDPOINT": f"{maker.url}/{how}", "HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "0"}
    if how == "proxy":
        variables |= behind_a_refusing_proxy(maker) | {"HF_ENDPOINT": maker.url.replace("http", "https")}
    variables |= {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    ran = subprocess.run(
        [sys.executable, "-c", FETCH_RESNET], env=os.environ | variables, capture_output=True, text=True
    )
    if cause:
        (line,) = ran.stderr.splitlines()
        assert (cause in line, f"put it in {tmp_path} as resnet18.a1_in1k.safetensors" in line) == (True, True)
        assert not RESNET18.path.exists()
    else:
        assert RESNET18.path.read_bytes() == BODY


def test_models_lists_downloads_and_checks(ftgan, maker, monkeypatch):
    monkeypatch.setitem(DOWNLOADS, "facenet", [Download(f"{maker.url}/good/w.pt")])
    listed = ftgan("models")
    assert (listed.status, maker.requests) == (0, 0)
    assert "frontalizer: bundled, ok" in listed.out
    assert "facenet: not downloaded" in listed.out
    fetched = ftgan("models", "--download", "facenet")
    assert (fetched.status, maker.requests) == (1, 1)
    assert "w.pt is damaged" in fetched.out


def test_models_passes_the_real_weights(ftgan, mobilefacenet, sface, facenet, dlib):
    assert {"mobilefacenet: ok", "sface: ok", "facenet: ok", "dlib: ok"} <= set(ftgan("models").out.splitlines())
