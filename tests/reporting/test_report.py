"""Whole reports, on data whose text would break each format if it were not kept as text."""

import csv
import shutil
import subprocess

import pytest

from tests.helpers import read_json, run_tool, short_config, write_json
from vqaood.apis.prepare import prepare_custom
from vqaood.apis.reference import reference
from vqaood.apis.report import report
from vqaood.apis.train import train
from vqaood.datasets.dataset import VQADataset
from vqaood.errors import UserError
from vqaood.reporting.sections import ReportOptions

QUESTION = "=1 <script>document.title='run'</script> & 5% a_b $x^ {[ \\input ~ # -- é 猫 😀?"
ANSWERS = ["=sum(a1)", "<script>&%_$", "_[*b"]
LABEL = "=_<b>$^ 50%"
FIGURES = ["id_ood", "swept_model.scheme.eta", "examples", "answer_distributions", "joint_features", "relations"]
FIGURES += ["risk_coverage"]


@pytest.fixture(scope="module")
def runs(own, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    rows = [
        {"image": f"{n}.png", "question": QUESTION, "answer": ANSWERS[n % 3], "question_type": "$_^$"}
        for n in range(150)
    ]
    files = [write_json(folder / name, part) for name, part in (("train.json", rows[:110]), ("test.json", rows[110:]))]
    prepare_custom(*files, folder / "data", images=own, extractor=str(own / "model"), grid=2, select_size=0)
    reference("prior", VQADataset(folder / "data"), folder / "runs/prior", {}, LABEL)
    base = {"model.backbone.width": 16, "train_cfg.max_epochs": 8, "train_dataloader.batch_size": 16}
    base |= {"model.scheme.fusion": "concat", "optim_wrapper.optimizer.lr": 1e-2}
    for eta, seed in [(0.2, 0), (0.2, 1), (0.8, 0)]:
        settings = {"model__scheme__eta": eta, "randomness__seed": seed, "model__objective__type": "RMLVQA"}
        train(short_config(folder / "data", folder / f"runs/{eta}/{seed}", "xggm/updn_custom.py", base, **settings))
    return folder


@pytest.fixture(scope="module")
def written(runs):
    run_tool("report.py", runs / "runs", f"--baseline={LABEL}", "--out", runs / "out", "--html")
    return runs / "out"


def records(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_scores_and_their_differences(runs, written):
    first, second, prior = records(written / "scores.csv")
    scores = [read_json(runs / f"runs/0.2/{seed}/results.json")["metrics"]["ood/all"] for seed in (0, 1)]
    assert (first["method"], first["seeds"], second["ood/all deviation"]) == (
        "UpDn + RMLVQA + X-GGM (eta=0.2)",
        "2",
        "",
    )
    assert float(first["ood/all"]) == pytest.approx(sum(scores) / 2)
    low, difference, high = (float(first[f"ood/all minus {LABEL}{end}"]) for end in (" low", "", " high"))
    assert low < difference == pytest.approx(sum(scores) / 2 - float(prior["ood/all"]), abs=1e-3)
    assert difference < high


def test_every_figure_is_written_twice(written):
    assert (
        {path.stem for path in written.glob("*.png")} == {path.stem for path in written.glob("*.pdf")} == set(FIGURES)
    )


def test_text_stays_text_in_csv(written):
    assert records(written / "scores.csv")[2]["method"] == f"'{LABEL}"
    examples = records(written / "examples.csv")
    assert {row["question"] for row in examples} == {f"'{QUESTION}"}
    assert {row[name] for row in examples for name in ("reference", f"'{LABEL}")} == {f"'{ANSWERS[0]}", *ANSWERS[1:]}


@pytest.mark.skipif(
    not shutil.which("pdflatex") or not shutil.which("pdftotext"), reason="needs pdflatex and pdftotext"
)
def test_text_stays_text_in_latex(written, tmp_path):
    shown = QUESTION.replace("猫", "U+732B").replace("😀", "U+1F600").replace("'", "’")
    for name, expected in (("scores", [LABEL]), ("examples", [shown, *ANSWERS])):
        subprocess.run(["pdflatex", "-halt-on-error", written / f"{name}.tex"], cwd=tmp_path, check=True, input=b"")
        text = subprocess.check_output(["pdftotext", "-layout", tmp_path / f"{name}.pdf", "-"], text=True)
        for part in expected:
            assert part.replace(" ", "") in text.replace(" ", "")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_stands_alone_in_a_browser(written, tmp_path):
    from playwright.sync_api import sync_playwright

    address, requested = shutil.copy(written / "report.html", tmp_path / "page.html").as_uri(), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("request", lambda request: requested.append(request.url))
        page.goto(address)
        assert page.title() == "vqaood report" and page.locator("script, b").count() == 0
        assert {QUESTION, LABEL, *ANSWERS} <= set(page.locator("td").all_inner_texts())
        assert page.eval_on_selector_all("img", "all => all.filter(one => one.naturalWidth).length") == len(FIGURES)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert [url for url in requested if not url.startswith("data:")] == [address]


def test_a_report_replaces_only_its_own_files(runs, written, tmp_path):
    again = shutil.copytree(written, tmp_path / "again")
    report([runs / "runs/prior"], ReportOptions(out=again, figures=False))
    assert {path.name for path in again.glob("[!.]*")} == {
        "report.html",
        *(f"{stem}.{kind}" for stem in ("scores", "intervals", "examples") for kind in ("md", "tex", "csv")),
    }
    for name, options in (("scores.tex", {"out": tmp_path}), ("index.html", {"html": tmp_path / "index.html"})):
        (tmp_path / name).write_text("mine")
        with pytest.raises(UserError, match="Choose another"):
            report([runs / "runs"], ReportOptions(figures=False, **options))
        assert (tmp_path / name).read_text() == "mine"


def test_without_the_data_there_is_still_a_table(runs, tmp_path, capsys):
    moved = shutil.copytree(runs / "runs", tmp_path / "runs")
    for path in moved.rglob("results.json"):
        write_json(path, read_json(path) | {"data_root": str(tmp_path / "gone")})
    assert "minus" not in report([moved], ReportOptions(baseline=LABEL))
    assert "Give --data-root" in capsys.readouterr().err
    assert "minus" in report([moved], ReportOptions(baseline=LABEL, data_root=runs / "data"))

    shutil.copy(moved / "prior/predictions_ood.json", moved / "0.8/0")
    with pytest.raises(UserError, match="does not give the score"):
        report([moved], ReportOptions(baseline=LABEL, data_root=runs / "data"))
    (moved / "0.8/0/predictions_ood.json").unlink()
    assert "minus" not in report([moved], ReportOptions(baseline=LABEL, data_root=runs / "data"))


def test_figures_never_come_from_other_weights(runs, tmp_path, capsys):
    moved = shutil.copytree(runs / "runs/0.2/0", tmp_path / "run")
    results = read_json(moved / "results.json")
    results["checkpoint"]["path"] = str(runs / "runs/0.2/1/best.pth")
    write_json(moved / "results.json", results)
    shutil.copy(runs / "runs/0.8/0/best.pth", moved)
    report([moved], ReportOptions(out=tmp_path / "out"))
    assert "The figure relations is left out" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"baseline": "UpDn"}, "no row 'UpDn'"),
        ({"columns": ["ood/al"]}, "'ood/all'"),
    ],
)
def test_a_wrong_name_is_refused(runs, options, cause):
    with pytest.raises(UserError, match=cause):
        report([runs / "runs"], ReportOptions(**options))


def test_a_head_and_a_tail_get_their_figure(demo_root, tmp_path):
    skews = [["a", "b"] * 6, ["a", "b", "c"] * 4, ["a"] * 10 + ["b", "c"]]
    rows = [
        {"image": n % 144, "question": f"Q{n}?", "question_type": n % 3, "answer": skews[n % 3][n // 3 % 12]}
        for n in range(3000)
    ]
    prepare_custom(
        write_json(tmp_path / "all.json", rows), "head-tail", tmp_path / "data", features=demo_root / "features.h5"
    )
    reference("prior", VQADataset(tmp_path / "data"), tmp_path / "prior", {})
    report([tmp_path / "prior"], ReportOptions(out=tmp_path / "out"))
    assert (tmp_path / "out/tail_size.png").is_file()
    tested = VQADataset(tmp_path / "data").subset(["head", "tail"])
    assert ((tested.commonness() < 1.2) == tested.in_splits(["tail"])).all()


@pytest.mark.parametrize("metric", ["gap/all", "pooled/pairs", "ood/bias_head/all"])
def test_any_score_can_be_compared(runs, tmp_path, metric):
    baseline = "UpDn + RMLVQA + X-GGM (eta=0.8)"
    report([runs / "runs"], ReportOptions(baseline, metric, [metric], out=tmp_path, figures=False))
    first, _, _ = records(tmp_path / "scores.csv")
    one, other, against = (
        read_json(runs / f"runs/{run}/results.json")["metrics"][metric] for run in ("0.2/0", "0.2/1", "0.8/0")
    )
    name, expected = f"{metric} minus {baseline}", round((one + other) / 2 - against, 4)
    assert float(first[name]) == expected
    if "head" not in metric:
        assert float(first[f"{name} low"]) - 1e-9 <= expected <= float(first[f"{name} high"]) + 1e-9
