import csv
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
from hypothesis import settings
from labelled_faces import bioid, imm, points, w300  # noqa: F401

from ftgan import Frontalizer, cli
from ftgan.matching.recognizers import load_recognizer
from ftgan.models.recognizers.published import dlib_installed, is_downloaded
from ftgan.models.storage.downloads import DOWNLOADS, FAN_WEIGHTS
from ftgan.models.storage.keypoints import untrained_fan

ROOT = Path(__file__).parent.parent
DEMO = ROOT / "demo"
DATA = ROOT.parent / "shared" / "data"
VIEWS = {"left_profile": 90, "left_quarter": 45, "front": 0, "right_quarter": -45, "right_profile": -90}

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest files start first, so that neither process ends long after the other.

    The second needs no graphs, so the first has derived most of them by the time that it ends.
    """
    first = ["test_accuracy.py", "test_pretend_gpu.py", "test_pipeline.py", "test_resuming.py"]
    items.sort(key=lambda item: first.index(item.path.name) if item.path.name in first else len(first))


class Ran(NamedTuple):
    status: int
    out: str
    err: str


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def levels_apart(a, b):
    return np.abs(np.array(a, int) - np.array(b)).max()


def launch_two(*command, cwd):
    """Runs a command in two CPU processes, through Accelerate."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = f"--multi_gpu --num_processes 2 --num_machines 1 --main_process_ip 127.0.0.1 --main_process_port {port}"
    return subprocess.run(
        [sys.executable, "-m", "accelerate.commands.launch", *launch.split(), *command],
        cwd=cwd,
        env=os.environ | {"ACCELERATE_USE_CPU": "1", "GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=400,
    )


@pytest.fixture(scope="session", autouse=True)
def _private_folders(tmp_path_factory):
    """Tests see the weights that are already downloaded, and touch nothing of the user's."""
    present = [file.path for files in DOWNLOADS.values() for file in files if file.path.exists()]
    models = tmp_path_factory.mktemp("models")
    for path in present:
        (models / path.name).symlink_to(path.resolve())
    cache = tmp_path_factory.mktemp("cache")
    if "PYTEST_XDIST_WORKER" in os.environ:
        # The processes of one run share their graphs, which take long to derive.
        (graphs := tmp_path_factory.getbasetemp().parent / "graphs").mkdir(exist_ok=True)
        (cache / "ftgan").mkdir()
        (cache / "ftgan" / "graphs").symlink_to(graphs)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")))
        patch.setenv("XDG_CACHE_HOME", str(cache))
        patch.setenv("FTGAN_MODELS", str(models))
        patch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.fixture
def ftgan(capsys, monkeypatch):
    """Runs the command line in this process. A traceback fails the test."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["ftgan", *map(str, arguments)])
        # `pytest.raises` would hold the traceback in a cycle, and with it every model that the command loaded.
        try:
            cli.main()
        except SystemExit as stop:
            return Ran(stop.code or 0, *capsys.readouterr())
        pytest.fail("The command gave no exit status.")

    return run


@pytest.fixture(scope="session")
def frontalizer():
    return Frontalizer(device="cpu")


@pytest.fixture
def folder(tmp_path):
    """Builds a folder from {name: composite}."""

    def build(files, name="photos"):
        for relative, composite in files.items():
            (tmp_path / name / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(DEMO / f"{composite}.jpg", tmp_path / name / relative)
        return tmp_path / name

    return build


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("needs HPID and the London Set in ../shared/data")
    return DATA


def _recognizer(name):
    if not is_downloaded(name) or (name == "dlib" and not dlib_installed()):
        if os.environ.get("CI") and DATA.is_dir():
            pytest.fail(f"CI must run {name} for real")
        pytest.skip(f"needs weights: ftgan models --download {name}")
    return load_recognizer(name, torch.device("cpu"))


@pytest.fixture(scope="session")
def dlib(_private_folders):
    return _recognizer("dlib")


@pytest.fixture(scope="session")
def facenet(_private_folders):
    return _recognizer("facenet")


@pytest.fixture(scope="session")
def mobilefacenet(_private_folders):
    return _recognizer("mobilefacenet")


@pytest.fixture(scope="session")
def sface(_private_folders):
    return _recognizer("sface")


@pytest.fixture(params=["mobilefacenet", "sface", "facenet", "dlib"])
def recognizer(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def dataset(tmp_path_factory, frontalizer):
    """The composites, laid out as the London Set: 001 trains, 002 validates, and 003 is for testing."""
    root = tmp_path_factory.mktemp("dataset")
    with (root / "landmarks68.csv").open("w", newline="") as file:
        labels = csv.writer(file)
        labels.writerow(["image", *(f"{axis}{i}" for i in range(68) for axis in "xy")])
        for person, name in enumerate("abc", 1):
            for code, view in enumerate(list(VIEWS)[:3], 1):
                path = root / f"neutral_{view}" / f"{person:03}_{code:02}.jpg"
                path.parent.mkdir(exist_ok=True)
                shutil.copy(DEMO / f"{name}_{view}.jpg", path)
                labels.writerow([path.relative_to(root), *frontalizer(path)[0].keypoints.ravel()])
    (root / "people.csv").write_text("dataset,person,split\nlondon,001,train\nlondon,002,val\nlondon,003,test\n")
    return root


@pytest.fixture
def train(ftgan, dataset, tmp_path):
    return lambda kind, *options, run="run", data=dataset: ftgan(
        "train", kind, data, "-o", tmp_path / run, "--preset", "tiny", *options
    )


@pytest.fixture
def config(tmp_path):
    """Writes a TOML file, and gives the option that names it."""

    def write(text):
        (tmp_path / "settings.toml").write_text(text)
        return "--config", tmp_path / "settings.toml"

    return write


@pytest.fixture
def fan_file(tmp_path, monkeypatch):
    """The real class with made-up weights, where the published ones would be."""
    pytest.importorskip("face_alignment", reason="needs the fan extra, and libGL", exc_type=ImportError)
    monkeypatch.setenv("FTGAN_MODELS", str(tmp_path))
    torch.save(untrained_fan().network.state_dict(), FAN_WEIGHTS.path)
    return FAN_WEIGHTS.path


@pytest.fixture
def cfp(folder):
    """The composites, laid out as CFP. Its lists name 12 people, of whom 8 are here: folds 1 and 2 are val."""
    views = {"frontal": ("front", "front"), "profile": ("left_quarter", "right_quarter")}
    photos = {
        f"Data/Images/{person:03}/{kind}/{number:02}.jpg": f"{'bc'[person % 2]}_{view}"
        for person in range(1, 13)
        for kind in views
        for number, view in enumerate(views[kind], 1)
    }
    root = folder(dict(list(photos.items())[: 8 * 4]), "cfp")
    for fold in range(4):
        (place := root / "Protocol" / "Split" / "FP" / f"{fold + 1:02}").mkdir(parents=True)
        (place / "same.txt").write_text(f"{4 * fold + 1},{4 * fold + 2}\n")
        (place / "diff.txt").write_text(f"{4 * fold + 1},{4 * fold + 3}\n")
    for kind in views:
        lines = (f"{i} ../{path}\n" for i, path in enumerate((path for path in photos if kind in path), 1))
        (root / "Protocol" / f"Pair_list_{kind[0].upper()}.txt").write_text("".join(lines))
    rows = (f"cfp,{person:03},{'val' if person <= 4 else 'test'}\n" for person in range(1, 9))
    (root / "people.csv").write_text("dataset,person,split\n" + "".join(rows))
    return root


@pytest.fixture(scope="session")
def head():
    if not (DATA.parent / "head").is_dir():
        pytest.skip("needs ICT-FaceKit in ../shared/head")
    return DATA.parent / "head"


@pytest.fixture
def float32(monkeypatch):
    monkeypatch.setenv("FTGAN_FLOAT32", "1")


@pytest.fixture
def two_threads():
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        assert not os.environ.get("CI"), "CI must run the browser tests"
        pytest.skip("needs chromium on the PATH")
    # A GPU machine runs some tests without it.
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as playwright:
        expect.set_options(timeout=60_000)
        yield playwright.chromium.launch(executable_path=chromium)
