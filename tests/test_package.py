"""The package as it is installed, away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.helpers import ROOT, read_json
from vqaood.apis.config import load_config

TOOLS = sorted(path.stem for path in (ROOT / "tools").glob("*.py"))


def test_a_wheel_holds_all_that_the_tools_need(demo_root, tmp_path):
    ignored = shutil.ignore_patterns(".*", "data", "work_dirs", "build", "tests", "*.egg-info")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=ignored)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    shutil.rmtree(source)

    def vqaood(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        command = [sys.executable, "-m", "vqaood", *map(str, arguments)]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    (tmp_path / "mine.py").write_text('_base_ = "vqaood::xggm/lxmert_demo.py"\ntrain_cfg = dict(max_epochs=1)\n')
    vqaood("dist_train", "mine.py", 1, "--data-root", demo_root, "--work-dir", "run")
    assert read_json(tmp_path / "run/results.json")["relations"] == "features"
    vqaood("report", "run", "--html", "--no-figures", "--quoted", "configs/sweeps/xggm_losses.py")
    assert "LXMERT + X-GGM" in (tmp_path / "report.html").read_text()
    assert str(tmp_path / "site") in vqaood("sweep", "configs/sweeps/xggm_eta.py", "--dry-run", "--only", "LX")
    assert "xggm_lxmert_train" in vqaood("benchmark", "--help")
    assert all(f"  {tool} " in vqaood("--help") for tool in TOOLS)


@pytest.mark.parametrize("tool", TOOLS)
def test_help_waits_for_no_large_library(tool):
    command = [sys.executable, "-X", "importtime", "-m", "vqaood", tool, "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT)
    assert done.stdout.startswith(f"usage: vqaood {tool}")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not imported & {"torch", "mmengine", "numpy", "transformers", "matplotlib"}


def test_a_users_configs_inherit_from_one_another_and_from_ours(tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/first.py").write_text("_base_ = ['configs/lmh/updn_custom.py']\nlabel = '{{ fileBasename }}'\n")
    (tmp_path / "second.py").write_text('_base_ = "base/first.py"\nwork_dir = "{{ fileDirname }}/out"\n')
    config = load_config(tmp_path / "second.py")
    assert (config["model"]["objective"]["type"], config["label"]) == ("LMH", "first.py")
    assert config["work_dir"] == f"{tmp_path}/out"
