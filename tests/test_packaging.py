import os
import shutil
import subprocess
import sys

from conftest import DEMO, ROOT, read_csv


def test_an_installed_copy_works_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for package in ("alignment", "recognition", "ftgan"):
        shutil.copytree(ROOT / package, source / package)
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run([*pip, "--target", site, source], check=True)
    packaged = [path.relative_to(source) for path in (source / "ftgan").rglob("*.*") if path.suffix != ".pyc"]
    assert [path for path in packaged if not (site / path).exists()] == []

    program = f"import ftgan.cli; assert ftgan.__file__.startswith({str(site)!r}); ftgan.cli.main()"
    command = [sys.executable, "-c", program, "frontalize", DEMO / "a_left_profile.jpg", "-o", "out"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, check=True)
    assert read_csv(tmp_path / "out" / "results.csv")[0]["status"] == "frontalized"


def test_the_command_line_starts_without_torch():
    program = "import sys, ftgan.cli; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"
