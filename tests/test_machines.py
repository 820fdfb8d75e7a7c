"""Odd machines, and odd ways to stop."""

import gc
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
import torch
from conftest import DEMO, ROOT

from alignment.geometry.maps import to_device
from ftgan.commands.frontalize.ledger import Ledger
from ftgan.runtime.devices import choose_device


def test_a_gpu_that_torch_has_no_kernels_for_gives_way_to_the_cpu(monkeypatch):
    def no_kernel(*_, device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.ones", no_kernel)
    monkeypatch.setattr("ftgan.runtime.devices.log.warning", (said := []).append)
    assert (choose_device(None).type, "no kernel image" in said[0]) == ("cpu", True)


def test_only_a_copy_to_cuda_is_not_waited_for():
    values = SimpleNamespace(to=lambda device, non_blocking: non_blocking)
    assert [to_device(values, torch.device(name)) for name in ("cuda", "mps", "cpu")] == [True, False, False]


def test_the_ledger_is_written_so_as_to_survive_a_power_cut(tmp_path):
    with closing(Ledger(tmp_path)) as ledger, closing(sqlite3.connect(":memory:")) as reference:
        reference.execute("PRAGMA synchronous = NORMAL")
        assert ledger._db.run("PRAGMA synchronous") == reference.execute("PRAGMA synchronous").fetchall()


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_two_quick_interrupts_stop_it_without_a_traceback(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    photos = folder({f"{number}.jpg": "a_left_profile" for number in range(300)})
    command = [sys.executable, "-m", "ftgan", "frontalize", photos, "-o", tmp_path / "out"]

    # A shell starts its background jobs with this signal ignored.
    def heed_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True, preexec_fn=heed_interrupts) as process:
        while process.poll() is None and not (tmp_path / "out" / "0.png").exists():
            time.sleep(0.05)
        for _ in range(2):
            process.send_signal(signal.SIGINT)
            time.sleep(0.03)
        assert ("Traceback" in process.stderr.read(), process.wait()) == (False, 130)


def test_an_error_in_a_users_recogniser_is_not_taken_for_no_match(ftgan, tmp_path):
    (tmp_path / "own.py").write_text(
        "class Broken:\n    name, stock_threshold, detect = 'broken', 1, lambda *_: []\n    embed = lambda *_: 1 / 0\n"
    )
    ran = ftgan("verify", *[DEMO / "a_front.jpg"] * 2, "--recognizer", f"{tmp_path}/own.py:Broken")
    assert (ran.status, "ZeroDivisionError" in ran.err) == (2, True)


def test_a_command_inside_a_running_program_leaves_its_garbage_to_be_freed(ftgan, tmp_path):
    frozen = gc.get_freeze_count()
    assert ftgan("frontalize", DEMO / "a_front.jpg", "-o", tmp_path, "--method", "align").status == 0
    assert gc.get_freeze_count() <= frozen
