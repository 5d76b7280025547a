"""Under default settings, nothing leaks, nothing is misread in silence, and nothing is lost."""

import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

from tests.helpers import (
    image_arrays,
    read_json,
    run_tool,
    short_config,
    tool_command,
    tool_environment,
    tsv_line,
    write_json,
    write_lines,
)
from vqaood import Inferencer
from vqaood.apis import test as testing
from vqaood.apis.evaluate import evaluate_prepared
from vqaood.apis.predict import predict
from vqaood.apis.prepare import prepare_custom
from vqaood.apis.submit import submit
from vqaood.apis.train import train
from vqaood.datasets.dataset import VQADataset
from vqaood.datasets.store import FeatureStore
from vqaood.errors import UserError
from vqaood.io.keeping import sole_writer
from vqaood.preparation import benchmarks
from vqaood.preparation.features.importing import import_features
from vqaood.preparation.folder import write_prepared
from vqaood.runs.guarding import check_out
from vqaood.runs.identity import RunIdentity
from vqaood.runs.results import Results

PROMPT = "Look at the picture with care and give one short answer to the question that comes right after this. "
SMALL = {"model.backbone.width": 16, "train_dataloader.batch_size": 16, "train_cfg.max_epochs": 25}


def features(path, name=str, scale=1, first_seed=0):
    arrays = [image_arrays(first_seed + n) for n in range(60)]
    return write_lines(
        path, [tsv_line(name(n), each | {"features": scale * each["features"]}) for n, each in enumerate(arrays)]
    )


def store(folder, **options):
    import_features([features(folder / "features.tsv", **options)], folder / "features.h5")
    return folder / "features.h5"


def table(path, images, name=str, write=str):
    rows = [f"{name(n)},{write(PROMPT + word)},{word}" for n in images for word in ("left", "right")]
    return write_lines(path, ["image,question,answer", *rows])


def config(data, work_dir, **overrides):
    return short_config(data, work_dir, "baseline/updn_custom.py", SMALL, **overrides)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    files = table(folder / "train.csv", range(40)), table(folder / "test.csv", range(40, 50))
    prepare_custom(*files, folder / "data", features=store(folder))
    train(config(folder / "data", folder))
    return folder


def retest(run, data, tmp_path, **overrides):
    return testing.test(config(data, tmp_path, **overrides), run / "best.pth", tmp_path / "again.json")


def test_the_end_of_a_long_question_is_read(run):
    assert read_json(run / "results.json")["metrics"]["ood/all"] == 100


def test_an_answer_does_not_depend_on_the_other_questions_lengths(run):
    ask, texts = Inferencer(run / "best.pth", run / "features.h5"), [PROMPT * 3 + "left", "right", PROMPT * 3 + "right"]
    together = ask.answer_all(["0"] * 3, texts)
    assert [best[0].answer for best in together[::2]] == ["left", "right"]
    assert [best[0].score for best in together] == pytest.approx([ask("0", text)[0].score for text in texts], abs=0.005)


def test_a_checkpoint_knows_its_questions_under_other_names_and_spellings(run, tmp_path):
    name = "copy{}".format
    files = table(tmp_path / "a.csv", range(50, 60), name), table(tmp_path / "b.csv", range(9), name, str.upper)
    prepare_custom(*files, tmp_path / "data", features=store(tmp_path, name=name))
    with pytest.raises(UserError, match="trained or selected on"):
        retest(run, tmp_path / "data", tmp_path)


def test_a_checkpoint_knows_its_questions_in_a_benchmark(run, tmp_path):
    def split(name, images):
        records = {f"{name}{n}": {"imageId": str(n), "question": f"{PROMPT}left?", "answer": "left"} for n in images}
        return [write_json(tmp_path / name, records)]

    benchmark = benchmarks.gqaood(split("train", range(30, 60)), split("head", range(9)), split("tail", range(9, 35)))
    summary = write_prepared(benchmark, FeatureStore(run / "features.h5"), tmp_path / "data", 1)
    assert "Left out of training" in summary and "not GQA-OOD's testdev" in summary
    with pytest.raises(UserError, match="trained or selected on"):
        retest(run, tmp_path / "data", tmp_path)


@pytest.mark.parametrize("other", [{"first_seed": 100}, {"scale": 20, "name": "new{}".format}])
def test_imported_features_of_another_kind_are_refused(run, tmp_path, other):
    with pytest.raises(UserError, match="does not hold the kind of features"):
        Inferencer(run / "best.pth", store(tmp_path, **other))
    Inferencer(run / "best.pth", tmp_path / "features.h5", overrides={"dataset.trust_features": True})


def test_other_images_from_the_same_extractor_are_taken(run, tmp_path):
    ask = Inferencer(run / "best.pth", store(tmp_path, name="new{}".format, first_seed=100))
    assert ask("new1", PROMPT + "left")[0].answer == "left"


def test_a_store_without_digests_gives_the_same(run, tmp_path):
    with h5py.File(shutil.copy(run / "features.h5", tmp_path), "r+") as file:
        del file["digests"]
    np.testing.assert_array_equal(*(FeatureStore(each / "features.h5").digests for each in (run, tmp_path)))


@pytest.mark.parametrize("name", ["answers.csv", "answers.json"])
def test_what_predict_writes_can_be_scored(run, tmp_path, name):
    predict(run / "best.pth", run / "test.csv", run / "features.h5", out=tmp_path / name)
    assert evaluate_prepared(tmp_path / name, run / "data", ["ood"]).metrics["all"] == 100
    with pytest.raises(UserError, match="lacks"):
        evaluate_prepared(tmp_path / name, run / "data", ["id"])


@pytest.mark.parametrize(
    ("record", "score", "remark"),
    [
        (lambda name, said: {"question_id": name, "text": f"{said.title()}."}, 100, None),
        (lambda name, said: {"id": name, "prompt": "Be brief.", "model_output": said}, 100, None),
        (lambda name, said: {"id": name, "answer": {"error": "timeout"}}, 0, "20 of 20 .* no answer"),
        (lambda name, said: {"doc": {"question_id": name}, "filtered_resps": [said]}, 100, None),
        (lambda name, said: {"id": name, "response": f"Answer: {said}"}, 0, "20 of 20 .* 'answer: …'"),
        (lambda name, said: {"id": name, "answer": said if said == "left" else None}, 50, "10 of 20 .* no answer"),
    ],
)
def test_predictions_as_people_have_them(run, tmp_path, record, score, remark):
    records = [record(*each.values()) for each in read_json(run / "predictions_ood.json")]
    results = evaluate_prepared(write_json(tmp_path / "said.json", records), run / "data", ["ood"])
    assert results.metrics["all"] == score and len(results.remarks) == (remark is not None)
    assert remark is None or re.search(remark, results.remarks[0])


def test_predictions_that_could_be_misread_are_refused(run, tmp_path):
    said = read_json(run / "predictions_ood.json")
    both = write_json(tmp_path / "both.json", [each | {"prediction": "left"} for each in said])
    with pytest.raises(UserError, match="'answer', 'prediction'.*--answer-field"):
        evaluate_prepared(both, run / "data", ["ood"])
    assert evaluate_prepared(both, run / "data", ["ood"], answer_field="prediction").metrics["all"] == 50
    for beside in ({"predicted_answer": "left"}, {"response": ""}):
        with pytest.raises(UserError, match="several fields"):
            evaluate_prepared(write_json(both, [each | beside for each in said]), run / "data", ["ood"])
    other = write_json(tmp_path / "other.json", [each | {"question": "Why?"} for each in said])
    with pytest.raises(UserError, match="answers other questions"):
        evaluate_prepared(other, run / "data", ["ood"])


def test_no_command_writes_over_a_run(run, tmp_path):
    before = (run / "results.json").read_bytes()
    with pytest.raises(UserError, match="training run's own results"):
        testing.test(config(run / "data", tmp_path), run / "best.pth", run / "results.json")
    with pytest.raises(UserError, match="results of another run"):
        check_out(Path(shutil.copy(run / "results.json", tmp_path)))
    evaluate_prepared(run / "predictions_ood.json", run / "data", ["ood"]).save(scores := tmp_path / "scores.json")
    check_out(scores, scored=run / "predictions_ood.json")
    with pytest.raises(UserError, match="results of another run"):
        check_out(scores, scored=run / "predictions_id.json")
    write_json(tmp_path / "again_predictions_ood.json", [])
    with pytest.raises(UserError, match="again_predictions_ood.json"):
        retest(run, run / "data", tmp_path)
    assert (run / "results.json").read_bytes() == before


def test_preparing_again_keeps_what_runs_point_to(run, tmp_path):
    first = FeatureStore(store(tmp_path)).checksum
    for _ in range(2):
        store(tmp_path, scale=2)
    assert [FeatureStore(path).checksum for path in tmp_path.glob("features.*.h5")] == [first]
    data = shutil.copytree(run / "data", tmp_path / "moved" / "data")
    prepare_custom(run / "train.csv", run / "test.csv", data, features=run / "features.h5", seed=1)
    (kept,) = data.glob("dataset.*.h5")
    assert VQADataset(kept).identity() == VQADataset(run / "data").identity() != VQADataset(data).identity()


def test_one_writer_at_a_time(tmp_path):
    with sole_writer(tmp_path / ".lock", ""):
        assert "Another process" in run_tool("prepare_data.py", "demo", "--out", tmp_path, fails=True).stderr


def test_a_full_disk_leaves_the_earlier_store_whole(tmp_path):
    before = store(tmp_path).read_bytes()

    def cap():  # Room for the spooled images, and not for the store.
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) - 500,) * 2)

    command = tool_command("prepare_data.py", "features", features(tmp_path / "b.tsv", scale=2), "--out", "features.h5")
    done = subprocess.run(command, cwd=tmp_path, env=tool_environment(), preexec_fn=cap, capture_output=True, text=True)
    assert done.returncode == 1 and "is the disk full?" in done.stderr and "Traceback" not in done.stderr
    assert (tmp_path / "features.h5").read_bytes() == before


def test_an_option_that_does_not_apply_is_refused():
    given = ["custom", "--train", "a", "--test", "b", "--features", "c", "--grid", 3, "--out", "d"]
    assert "--grid does not apply" in run_tool("prepare_data.py", *given, fails=True).stderr


@pytest.mark.parametrize("prompt", ["", PROMPT])
def test_a_checkpoint_knows_its_questions_with_or_without_their_prompt(run, tmp_path, prompt):
    rows = [f"{n},Other {n}?,left" for n in range(50, 60)] + [f"{n},{prompt}left,left" for n in range(5)]
    files = (
        table(tmp_path / "a.csv", range(50, 60), write=str.upper),
        write_lines(tmp_path / "b.csv", ["image,question,answer", *rows]),
    )
    prepare_custom(*files, tmp_path / "data", features=run / "features.h5")
    with pytest.raises(UserError, match="trained or selected on"):
        retest(run, tmp_path / "data", tmp_path)


def test_a_submission_of_test_dev_alone_says_so(run, tmp_path, capsys):
    asked = write_json(tmp_path / "test-dev2015.json", [{"question_id": 1, "image_id": 1, "question": "left"}])
    submit(config(run / "data", tmp_path), run / "best.pth", [asked], tmp_path / "out.json")
    assert "all 447,793 questions" in capsys.readouterr().err


def test_starting_weights_are_known_by_content(run, tmp_path):
    tuned = config(run / "data", tmp_path, load_from=str(run / "best.pth"), train_cfg__max_epochs=1)
    train(tuned)
    results = Results.load(tmp_path / "results.json")
    finished, dataset = RunIdentity.of_results(results, tmp_path), VQADataset(run / "data")
    for folder, obstacles in ((run, 0), (tmp_path, 1)):
        planned = RunIdentity.planned(results.config | {"load_from": str(folder / "best.pth")}, dataset)
        assert len(planned.obstacles_to_skipping(finished)) == obstacles
