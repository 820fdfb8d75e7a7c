"""The commands on a pretend CUDA device, which raises on mixed devices and counts the waits for it.

This is no evidence of speed, nor that anything has run on a GPU.
"""

import json
import subprocess
import sys

import pytest
from conftest import DATA, DEMO, ROOT
from PIL import Image

TOOL = DATA.parent / "tools" / "pretend_cuda.py"
# Runs several commands in one process, and notes the waits of each training step.
PROGRAM = """
import json, sys
import pretend_cuda
pretend_cuda.install()
from ftgan import cli
from ftgan.training.engine.trainer import Trainer

advance, steps = Trainer._advance, {}

def counted(trainer, loaded):
    before = pretend_cuda.SYNCS.copy()
    values = advance(trainer, loaded)
    steps.setdefault(type(trainer.task).__name__, []).append(pretend_cuda.SYNCS - before)
    return values

Trainer._advance = counted
for command in json.loads(sys.argv[1]):
    if command[0] == "batch":
        from ftgan import Frontalizer

        frontalizer = Frontalizer()
        pretend_cuda.SYNCS.clear()
        steps["faces"], steps["waits"] = sum(map(len, frontalizer.batch(command[1:]))), pretend_cuda.SYNCS.total()
    else:
        assert not cli.app(command, standalone_mode=False), command
print(json.dumps(steps))
"""


@pytest.fixture
def on_pretend_gpu(monkeypatch):
    if not TOOL.exists():
        pytest.skip("needs ../shared/tools/pretend_cuda.py")
    monkeypatch.setenv("PYTHONPATH", f"{ROOT}:{TOOL.parent}")

    def run(*commands):
        ran = subprocess.run(
            [sys.executable, "-c", PROGRAM, json.dumps(commands, default=str)], capture_output=True, text=True
        )
        assert ran.returncode == 0, ran.stderr[-3000:]
        return ran.stdout

    return run


def test_frontalize_and_verify_run(on_pretend_gpu, mobilefacenet, folder, tmp_path):
    photos = folder({"b/1.jpg": "b_left_quarter", "b/2.jpg": "b_right_profile"})
    looks = "--size", "256", "--framing", "head", "--background", "plain"
    printed = on_pretend_gpu(
        ["frontalize", photos, "-o", tmp_path / "plain", "--sheet"],
        ["frontalize", photos, "-o", tmp_path / "combined", "--combine", "--refine", *looks],
        ["frontalize", photos, "-o", tmp_path / "in place", "--framing", "photo", "--background", "white"],
        ["verify", DEMO / "b_front.jpg", DEMO / "b_left_quarter.jpg"],
    )
    assert all(part in printed for part in ("2 frontalized", "1 frontalized", "Same person"))


def test_a_batch_of_32_photos_waits_under_50_times(on_pretend_gpu):
    counts = json.loads(on_pretend_gpu(["batch", *(sorted(DEMO.glob("*.jpg")) * 3)[:32]]))
    assert (counts["faces"], 0 < counts["waits"] < 50) == (32, True), counts


def test_a_training_step_waits_three_times_at_most(on_pretend_gpu, dataset, head, folder, tmp_path):
    portraits = folder({"a.jpg": "a_front"})
    (portraits / "masks").mkdir()
    mask = Image.new("1", Image.open(portraits / "a.jpg").size)
    mask.paste(1, (60, 20, 240, 280))
    mask.save(portraits / "masks" / "a.png")
    (tmp_path / "all.csv").write_text("person,split\n001,train\n002,train\n")
    turned = ["--portraits", portraits, "--head", head]
    kinds = {kind: [dataset, *turned] for kind in ("frontalizer", "aligner", "keypoints", "quality", "covers")}
    kinds |= {"masks": turned, "deepface": [dataset, "--people", tmp_path / "all.csv"]}
    commands = [
        ["train", kind, *options, "-o", tmp_path / kind, "--preset", "tiny", "--workers", "0"]
        for kind, options in kinds.items()
    ]
    steps = json.loads(on_pretend_gpu(*commands).splitlines()[-1])
    assert len(steps) == len(kinds)
    assert {task: waits for task, own in steps.items() for waits in own if sum(waits.values()) > 3} == {}
