"""The Makefile, with a stand-in for Python that only notes what it is asked."""

import shutil
import subprocess

import pytest

from tests.helpers import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")


def make(folder, target, python=".venv/bin/python", is_recent=True):
    for name in ("Makefile", "setup.py"):
        shutil.copy2(ROOT / name, folder)
    shutil.copytree(ROOT / "requirements", folder / "requirements", dirs_exist_ok=True)
    (folder / python).parent.mkdir(parents=True, exist_ok=True)
    (folder / python).write_text(f'#!/bin/sh\n[ "$1" = -c ] && exit {int(not is_recent)}\necho "$@" >> asked\n')
    (folder / python).chmod(0o755)
    (folder / "asked").write_text("")
    done = subprocess.run(["make", target, f"PYTHON=./{python}"], cwd=folder, capture_output=True, text=True)
    return done, (folder / "asked").read_text()


def test_each_target_installs_what_it_needs_once_and_in_plain_sight(tmp_path):
    done, asked = make(tmp_path, "demo")
    assert "6 GB" in done.stdout and "--editable .\n" in asked and "tools/train.py" in asked
    assert "--quiet" not in asked and "requirement" not in asked
    assert (
        make(tmp_path, "test")[1]
        == "-m pip install --requirement requirements/tests.txt\n-m pytest --numprocesses 2 --dist loadfile\n"
    )
    assert make(tmp_path, "check-gpu")[1] == "-m benchmarks.check_gpu --out gpu_check.json\n"


@pytest.mark.parametrize(("python", "advice"), [(".venv/bin/python", "rm -r .venv"), ("python", "make PYTHON=")])
def test_a_python_that_is_too_old_is_refused(tmp_path, python, advice):
    done, asked = make(tmp_path, "demo", python, is_recent=False)
    assert done.returncode and advice in done.stderr and not asked
