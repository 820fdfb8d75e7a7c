"""`ftgan serve`, as a process of its own, through HTTP and in a browser."""

import base64
import io
import os
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest
import requests
from conftest import DEMO, ROOT
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from ftgan.files.marks import is_synthesized

PHOTO = DEMO / "b_left_quarter.jpg"


class Server(NamedTuple):
    address: str
    scratch: object

    def post(self, route, *photos, **options):
        files = [("photo", (path.name, path.read_bytes())) for path in photos]
        return requests.post(f"{self.address}/api/{route}", files=files, timeout=60, **options)

    def files(self):
        return [path for path in self.scratch.glob("ftgan-uploads-*/**/*") if path.is_file() and path.stat().st_size]


@pytest.fixture(scope="module")
def server(tmp_path_factory, _private_folders):
    scratch = tmp_path_factory.mktemp("scratch")
    command = [sys.executable, "-m", "ftgan", "serve", "--port", "0"]
    with subprocess.Popen(
        command, cwd=ROOT, env=os.environ | {"TMPDIR": str(scratch)}, stdout=subprocess.PIPE
    ) as process:
        try:
            yield Server(process.stdout.readline().decode().split()[1], scratch)
        finally:
            process.terminate()
    assert not list(scratch.glob("ftgan-uploads-*"))


def test_a_photo_is_frontalized_over_http(server):
    assert server.address.startswith("http://127.0.0.1:")
    answer = server.post("frontalize", PHOTO, params={"size": 200, "format": "jpg"})
    picture = Image.open(io.BytesIO(answer.content))
    assert (picture.format, picture.size, is_synthesized(picture)) == ("JPEG", (200, 200), True)
    several = server.post("frontalize", PHOTO, ROOT / "Makefile", DEMO / "a_front.jpg").json()
    assert [face["synthesized"] for face in several["faces"]] == [True, False]
    assert Image.open(io.BytesIO(base64.b64decode(several["faces"][0]["picture"]))).size == (160, 160)
    assert several["messages"] == ["Makefile: not a picture in a known format"]


def test_two_faces_are_compared_over_http(server, mobilefacenet):
    assert [server.post("verify", PHOTO, DEMO / f"{one}_front.jpg").json()["match"] for one in "bc"] == [True, False]


def test_bad_requests_are_explained(server):
    assert "not a picture" in server.post("frontalize", ROOT / "Makefile").json()["error"]
    assert "from 64 to 1024" in server.post("frontalize", PHOTO, params={"size": 9}).json()["error"]
    assert "at most 12" in server.post("frontalize", *[PHOTO] * 13).json()["error"]
    large = requests.post(f"{server.address}/api/frontalize", files={"photo": bytes(31 * 2**20)}, timeout=60)
    assert "larger than 30 MB" in large.json()["error"]


def test_it_serves_no_file_and_no_other_site(server):
    assert requests.get(f"{server.address}/gradio_api/file={ROOT / 'README.md'}", timeout=60).status_code == 404
    assert server.post("frontalize", PHOTO, headers={"Origin": "http://other.invalid"}).status_code == 403
    assert server.post("frontalize", PHOTO, headers={"Host": "other.invalid"}).status_code == 400


def test_the_page_works_on_a_phone_contacts_nobody_and_keeps_no_photo(server, mobilefacenet, tmp_path):
    if not (chromium := shutil.which("chromium")):
        assert not os.environ.get("CI"), "CI must run the browser test"
        pytest.skip("needs chromium on the PATH")
    (tmp_path / "<b>bad.jpg").write_text("no picture")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 375, "height": 700})
        expect.set_options(timeout=60_000)
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(server.address)
        page.set_input_files("#photos input[type=file]", [PHOTO, tmp_path / "<b>bad.jpg"])
        expect(page.locator("#results .problem")).to_contain_text("bad.jpg: not a picture")
        expect(page.locator("#results .after")).to_have_js_property("naturalWidth", 320)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375

        page.get_by_label("webp").check()
        with page.expect_download() as download:
            page.click("#results a[download$='.webp']")
        with Image.open(download.value.path()) as picture:
            assert (picture.format, is_synthesized(picture)) == ("WEBP", True)

        page.get_by_role("tab", name="Compare two faces").click()
        page.set_input_files("#first input[type=file]", PHOTO)
        expect(page.locator("#verdict")).to_contain_text("the other photo")
        page.set_input_files("#second input[type=file]", DEMO / "b_front.jpg")
        expect(page.locator("#verdict")).to_contain_text("Same person")
    assert [url for url in asked if not url.startswith((server.address, "data:", "blob:"))] == []
    assert server.files() == []


def test_a_missing_extra_and_the_version_are_one_line_each(ftgan, monkeypatch):
    monkeypatch.setattr("ftgan.cli.find_spec", lambda name: None)
    assert ftgan("serve").err == "ftgan: The page needs ftgan's extra 'web'. Run: pip install gradio\n"
    assert ftgan("--version").out.startswith("ftgan 0.")
