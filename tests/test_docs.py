"""The commands and code that the README and the tutorials show, run on tiny stand-ins for their data."""

import re
import runpy
import shlex
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from tests.helpers import ROOT, read_json, write_lines, write_pictures
from vqaood.apis.config import load_config
from vqaood.apis.train import train
from vqaood.io.command_line import as_cfg_options

SHORT = {"train_cfg.max_iters": 2, "model.backbone.width": 24, "train_dataloader.batch_size": 16}
SMALL_LXMERT = {"model.backbone.pretrained": None, "tokenizer.vocabulary": None}
SMALL_LXMERT |= {f"model.backbone.{kind}_layers": 1 for kind in ("language", "object", "cross")}
NO_BERT = {"model.scheme.relations.type": "FeatureRelations"}
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("configs/*/README.md")]


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Does what a page shows, in an empty folder. `shorten` gives more arguments for a command."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run_page(name, shorten):
        for language, text in re.findall(r"^```(bash|python)\n(.*?)^```", (ROOT / name).read_text(), re.M | re.S):
            if file := re.match(r"# (\w+\.py)\n", text):
                Path(file[1]).write_text(text)
            elif language == "python":
                exec(text, {})
            else:
                for line in text.replace("\\\n", " ").splitlines():
                    run_command(shlex.split(line, comments=True), shorten)

    def run_command(words, shorten):
        if words[0] in ("make", "source") or "download" in words[:3]:  # These need the network.
            return
        assert words[0] == "python"
        arguments = [
            str(found) for word in words[2:] for found in (sorted(Path().glob(word)) if "*" in word else [word])
        ]
        monkeypatch.setattr(sys, "argv", [words[1], *arguments, *shorten(" ".join(words))])
        runpy.run_path(str(ROOT / words[1]), run_name="__main__")

    return run_page


def shortened(command):
    if "train.py" not in command and "sweep.py" not in command:
        return []
    options = SHORT | (SMALL_LXMERT if "lxmert" in command else {}) | (NO_BERT if "xggm/lxmert" in command else {})
    rows = ["--only", "LXMERT", "X-GGM, d"] if "xggm_losses" in command else []
    return [*as_cfg_options(options), *(["--seeds", "0", *rows] if "sweep.py" in command else [])]


def test_the_readme(follow, demo_root, capsys):
    shutil.copytree(demo_root, "data/demo")  # As `make demo` leaves things.
    train(load_config("configs/xggm/lxmert_demo.py", SHORT | {"work_dir": "work_dirs/demo"}))
    Path("data/downloads").mkdir()
    lines = (demo_root / "source/demo_features.tsv").read_text().splitlines(keepends=True)
    for name, part in (("train2014_obj36", lines[:100]), ("val2014_obj36", lines[100:])):
        with zipfile.ZipFile(f"data/downloads/{name}.zip", "w") as archive:
            archive.writestr(f"{name}.tsv", "".join(part))
    for path in demo_root.glob("source/*.json"):
        shutil.copy(path, f"data/downloads/{path.name.replace('demo', 'vqacp_v2')}")
    follow("README.md", shortened)
    assert "ood/other minus LXMERT" in capsys.readouterr().out
    assert Path("report.html").is_file()


def test_own_data_and_asking_its_model(follow, own, tiny_model):
    rows = write_pictures(Path("images/scans"), range(60))
    for number in (1, 2):
        shutil.copy(f"images/scans/{number}.png", f"images/scans/00{number}.png")
    for name, part in (("train.csv", rows[:45]), ("test.csv", rows[45:])):
        write_lines(Path(name), ["image,question,answer", *(f"scans/{','.join(row)}" for row in part)])
    extractor = ["--extractor", str(own / "model"), "--grid", "2"]
    blip = as_cfg_options(
        {"model.backbone.pretrained": tiny_model("blip"), "train_cfg.max_iters": 2, "train_dataloader.batch_size": 16}
    )
    follow(
        "docs/own_data.md",
        lambda command: extractor if "prepare_data" in command else blip if "blip" in command else shortened(command),
    )
    assert Path("work_dirs/baseline_blip_custom/results.json").is_file()
    assert "UpDn + RMLVQA" in Path("report.html").read_text()
    follow("docs/inference.md", shortened)
    assert len(Path("answers.csv").read_text().splitlines()) == 16


def test_is_my_model_robust_and_an_outside_model(follow, own, capsys):
    rows = [
        (*row, ("north", "south")[n > 70], str(n // 3))
        for n, row in enumerate(write_pictures(Path("images"), range(100)))
    ]
    for name, part in (("all.csv", rows[:90]), ("east.csv", rows[90:])):
        write_lines(Path(name), ["image,question,answer,site,patient", *map(",".join, part)])
    extractor = ["--extractor", str(own / "model"), "--grid", "2"]
    quick = {"prepare_data": extractor, "report.py work_dirs --html": ["--no-figures"]}
    follow(
        "docs/robustness.md", lambda command: next((quick[key] for key in quick if key in command), shortened(command))
    )
    assert "east/all" in Path("report.html").read_text()
    printed = capsys.readouterr().out
    assert "verdict" in printed and "worst group" in printed
    follow("docs/other_models.md", shortened)
    assert "My model" in capsys.readouterr().out


def test_a_sweep_and_its_report(follow, capsys):
    follow("docs/experiments.md", shortened)
    assert "X-GGM, divergence" in Path("work_dirs/tables/scores.tex").read_text()
    assert capsys.readouterr().out.count("--auto-resume") == 4


def test_a_new_method_from_outside_the_package(follow):
    longer = as_cfg_options({"model.backbone.width": 64, "train_cfg.max_epochs": 3})
    follow("docs/extending.md", lambda command: longer if "train.py" in command else [])
    results = read_json(Path("work_dirs/reweight/results.json"))
    assert results["config"]["model"]["objective"] == {"type": "Reweight", "power": 2.0}
    assert results["metrics"]["id/all"] > 45
    assert 0 < read_json(Path("work_dirs/measured/results.json"))["metrics"]["ood/habit/yes"] < 100


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], (
                    page,
                    anchor,
                )


def test_coming_from_openmmlab(follow, demo_root, capsys):
    shutil.copytree(demo_root, "data/demo")
    follow("docs/openmmlab.md", lambda command: as_cfg_options({"model.backbone.width": 16, "train_cfg.max_epochs": 3}))
    assert (
        float(capsys.readouterr().out.split()[-1])
        == read_json(Path("work_dirs/my_xggm/results.json"))["metrics"]["ood/all"]
    )
