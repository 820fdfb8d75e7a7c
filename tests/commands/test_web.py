"""`ftgan serve`, as a process of its own, through HTTP and in a browser."""

import base64
import io
import json
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import pytest
import requests
from conftest import DEMO, ROOT
from PIL import Image, ImageFilter
from playwright.sync_api import expect

from ftgan import Template
from ftgan.files.formats import is_photo
from ftgan.files.images import load_image
from ftgan.files.marks import is_synthesized

PHOTO = DEMO / "b_left_quarter.jpg"


class Server(NamedTuple):
    address: str
    scratch: object

    def post(self, route, *photos, **options):
        files = [("photo", (path.name, path.read_bytes())) for path in photos]
        return requests.post(f"{self.address}/api/{route}", files=files, timeout=60, **options)

    def files(self):
        """The pictures among its temporary files."""
        return [path for path in self.scratch.rglob("*") if path.is_file() and is_photo(path)]


@contextmanager
def serving(**variables):
    command = [sys.executable, "-m", "ftgan", "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=ROOT, env=os.environ | variables, stdout=subprocess.PIPE) as process:
        try:
            yield process.stdout.readline().decode().split()[1]
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def server(tmp_path_factory, _private_folders):
    scratch = tmp_path_factory.mktemp("scratch")
    with serving(TMPDIR=str(scratch)) as address:
        yield Server(address, scratch)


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
    assert requests.get(f"{server.address}/static/%2e%2e/service.py", timeout=60).status_code == 404
    assert server.post("frontalize", PHOTO, headers={"Origin": "http://other.invalid"}).status_code == 403
    assert server.post("frontalize", PHOTO, headers={"Host": "other.invalid"}).status_code == 400


def test_every_option_is_honoured_or_refused_and_every_error_has_one_shape(server):
    answers = {
        "no option 'sise'": server.post("frontalize", PHOTO, params={"sise": 200}),
        "no option 'size'": server.post("verify", PHOTO, PHOTO, params={"size": 200}),
        "go in the query": server.post("frontalize", PHOTO, data={"size": 200}),
        "framing: ": server.post("frontalize", PHOTO, params={"framing": "feet"}),
        "--faces all": server.post("frontalize", PHOTO, params={"combine": "true", "faces": "all"}),
        "photo: ": server.post("frontalize"),
        "Not Found": server.post("nothing", PHOTO),
        "only as 127.0.0.1": server.post("frontalize", PHOTO, headers={"Host": "other.invalid"}),
    }
    for cause, answer in answers.items():
        assert (answer.ok, list(answer.json()), cause in answer.json()["error"]) == (False, ["error"], True)


def test_one_file_sent_twice_at_once_works_and_a_cut_connection_leaves_nothing(server):
    with ThreadPoolExecutor(2) as pool:
        assert [answer.ok for answer in pool.map(lambda _: server.post("frontalize", PHOTO), range(2))] == [True] * 2
    content = PHOTO.read_bytes() + bytes(3 * 2**20)
    request = requests.Request("POST", f"{server.address}/api/frontalize", files={"photo": content}).prepare()
    headers = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    with socket.create_connection(("127.0.0.1", int(server.address.rpartition(":")[2]))) as connection:
        connection.sendall(f"POST /api/frontalize HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n".encode() + request.body)
    assert server.post("frontalize", PHOTO).ok
    assert server.files() == []


@pytest.fixture
def page(browser, server, mobilefacenet):
    """On a narrow phone. Whatever a test does, the page must fit, contact nobody and raise no error."""
    page, asked, errors = browser.new_page(viewport={"width": 320, "height": 700}), [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.clock.install()
    page.goto(server.address)
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    assert ([url for url in asked if not url.startswith((server.address, "data:", "blob:"))], errors) == ([], [])
    assert server.files() == []
    page.close()


def drop(page, zone, *photos):
    page.set_input_files(f"#{zone} input", list(photos))


def test_a_picture_is_shown_and_downloaded_with_the_latest_options(page, tmp_path):
    (tmp_path / "<b>bad.jpg").write_text("no picture")
    drop(page, "photos", shutil.copy(PHOTO, tmp_path / f"{'long' * 40}.jpg"), tmp_path / "<b>bad.jpg")
    expect(page.locator("#results .problem")).to_contain_text("<b>bad.jpg: not a picture")
    expect(page.locator("#results .after")).to_have_js_property("naturalWidth", 320)
    page.get_by_label("Remove <b>bad.jpg").click()
    page.get_by_label("WebP").check()
    assert page.locator("#results a[download$='.png']").count() == 0
    with page.expect_download() as download:
        page.click("#results a[download$='.webp']")
    with Image.open(download.value.path()) as picture:
        assert (picture.format, is_synthesized(picture)) == ("WEBP", True)

    page.get_by_label("Size in pixels").clear()
    for digit in "512":
        assert page.locator(".problem").count() == 0
        page.get_by_label("Size in pixels").press(digit)
        page.clock.run_for(1000)
    expect(page.locator("#results .after")).to_have_js_property("naturalWidth", 512)
    page.get_by_label("Transparent").check()
    expect(page.get_by_label("JPEG")).to_be_disabled()


def test_too_much_or_a_folder_gets_a_lasting_message_and_the_rest_is_used(page, tmp_path):
    (tmp_path / "huge.jpg").write_bytes(PHOTO.read_bytes() + bytes(39 * 2**20))
    copies = [shutil.copy(DEMO / "b_front.jpg", tmp_path / f"{number}.jpg") for number in range(13)]
    drop(page, "photos", tmp_path / "huge.jpg", *copies)
    expect(page.locator("#results .after")).to_have_count(12)
    expect(page.locator("#notices .problem")).to_contain_text(["huge.jpg is larger than 30 MB", "12.jpg is left out"])

    page.reload()
    box, session = page.locator("#photos").bounding_box(), page.context.new_cdp_session(page)
    dragged = {"items": [], "files": [str(tmp_path), str(PHOTO)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": box["x"] + 20, "y": box["y"] + 20, "data": dragged})
    expect(page.locator("#notices")).to_contain_text("is a folder")
    expect(page.locator("#results .after")).to_have_count(1)


def test_combined_photos_add_up_and_the_page_says_which_it_used(page, tmp_path):
    page.get_by_label("Combine").check()
    for name in ("b_left_quarter", "c_front", "b_right_profile"):
        drop(page, "photos", DEMO / f"{name}.jpg")
    expect(page.locator("#results .used")).to_have_text("Made from b_left_quarter.jpg, b_right_profile.jpg.")
    expect(page.locator("#results .problem")).to_contain_text("c_front.jpg is left out")
    page.get_by_label("Remove b_right_profile.jpg").click()
    expect(page.locator("#results")).to_contain_text("different people")

    page.reload()
    page.get_by_label("Combine").check()
    for number in range(6):
        (tmp_path / f"{number}.jpg").write_bytes(PHOTO.read_bytes() + bytes(28 * 2**20))
    drop(page, "photos", *sorted(tmp_path.glob("?.jpg")))
    expect(page.locator("#results .used")).to_contain_text("4.jpg.")
    expect(page.locator("#results .problem")).to_contain_text("5.jpg is left out")


def test_a_group_is_counted_and_its_downloads_are_numbered(page, tmp_path):
    group = Image.new("RGB", (700, 350))
    for place, name in enumerate("ab"):
        group.paste(load_image(DEMO / f"{name}_front.jpg"), (350 * place, 0))
    group.save(tmp_path / "us.jpg")
    drop(page, "photos", tmp_path / "us.jpg")
    expect(page.locator("#results .hint")).to_contain_text("us.jpg has 2 faces")
    page.get_by_label("Everyone").check()
    expect(links := page.locator("#results a")).to_have_count(2)
    assert [link.get_attribute("download") for link in links.all()] == ["us-front-1.png", "us-front-2.png"]


def test_the_verdict_is_always_that_of_the_latest_photos(page, tmp_path):
    page.get_by_role("tab", name="Compare two faces").click()
    drop(page, "first", PHOTO)
    expect(page.locator("#verdict")).to_contain_text("the other photo")
    drop(page, "second", DEMO / "b_front.jpg")
    expect(page.locator("#verdict .same")).to_contain_text("Same person")
    expect(page.locator("#verdict img")).to_have_count(2)

    # The stranger comes while the page is still working on the same person.
    drop(page, "second", DEMO / "b_right_quarter.jpg")
    drop(page, "second", DEMO / "c_front.jpg")
    assert "Same person" not in page.inner_text("#verdict")
    expect(page.locator("#verdict .different")).to_contain_text("No match")
    expect(page.locator("#verdict figcaption").last).to_have_text("c_front.jpg")

    load_image(DEMO / "b_front.jpg").filter(ImageFilter.GaussianBlur(5)).save(tmp_path / "soft.png")
    drop(page, "second", tmp_path / "soft.png")
    expect(page.locator("#verdict .unknown")).to_contain_text("soft.png: A face is too poor")


def test_photos_that_are_left_alone_are_removed_and_the_page_says_why(page):
    drop(page, "photos", PHOTO)
    expect(page.locator("#results .after")).to_have_count(1)
    page.clock.fast_forward("15:01")
    expect(page.locator("#notices")).to_contain_text("removed after 15 minutes")
    assert page.locator("img").count() == 0


def test_a_missing_extra_and_the_version_are_one_line_each(ftgan, monkeypatch):
    monkeypatch.setattr("ftgan.cli.find_spec", lambda name: None)
    assert (
        ftgan("serve").err
        == "ftgan: The page needs ftgan's extra 'web'. Run: pip install fastapi uvicorn python-multipart\n"
    )
    assert ftgan("--version").out.startswith("ftgan 0.")


def test_faces_are_embedded_over_http_and_the_server_says_that_it_is_well(server, mobilefacenet):
    answer = server.post("embed", PHOTO, ROOT / "Makefile", DEMO / "b_front.jpg").json()
    side, front = (Template.from_json(json.dumps(face)) for face in answer["faces"])
    assert (float(side.embedding @ front.embedding) > 0.5, len(answer["messages"])) == (True, 1)
    assert requests.get(f"{server.address}/api/health", timeout=60).json()["status"] == "ok"


def test_the_whole_photo_has_a_slider(page):
    page.get_by_label("The whole photo").check()
    expect(page.get_by_label("Size in pixels")).to_be_disabled()
    drop(page, "photos", PHOTO)
    expect(page.locator(".slider .after")).to_have_js_property("naturalWidth", load_image(PHOTO).width)
    page.get_by_role("slider").fill("30")
    expect(page.locator(".slider .before")).to_have_css("clip-path", "inset(0px 70% 0px 0px)")


@pytest.mark.parametrize("token", ["", "short"])
def test_no_other_address_is_listened_on_without_a_token(ftgan, monkeypatch, token):
    monkeypatch.setenv("FTGAN_TOKEN", token)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it began to listen"))
    ran = ftgan("serve", "--host", "0.0.0.0")
    assert (ran.status, "Set FTGAN_TOKEN" in ran.err) == (2, True)


def test_with_a_token_the_page_and_every_route_need_it():
    token = "a long enough secret"
    with serving(FTGAN_TOKEN=token) as address:
        for route in ("", "static/page.js", "api/health", "api/frontalize", "api/verify", "api/embed", "page/compare"):
            for given in ({}, {"headers": {"Authorization": "Bearer wrong"}}, {"auth": (token, "")}):
                assert requests.post(f"{address}/{route}", timeout=60, **given).status_code == 401
        bearer = {"Authorization": f"Bearer {token}", "Host": "faces.invalid"}
        assert requests.get(f"{address}/api/health", headers=bearer, timeout=60).ok
        assert "Drop photos" in requests.get(address, auth=("anyone", token), timeout=60).text
