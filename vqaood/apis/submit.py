"""Answer files of unlabelled questions, in the format of the benchmark's evaluation server."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vqaood.apis.inferencer import Inferencer
from vqaood.engine.building import build_dataset, checked
from vqaood.errors import UserError
from vqaood.evaluation.metrics import GQAAccuracy, VQAAccuracy
from vqaood.io.writing import write_json
from vqaood.preparation.questions.unlabelled import read_unlabelled
from vqaood.runs.checkpoint import Checkpoint
from vqaood.runs.config import Config
from vqaood.runs.loading import with_its_model
from vqaood.runs.work_dir import new_test_folder
from vqaood.structures.benchmarks import VQA2_TEST


def submit(
    config: Config,
    path: Path,
    questions: Sequence[Path],
    out: Path | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Path:
    out = out or new_test_folder(path.parent) / "submission.json"
    if out.exists():
        raise UserError(f"{out} exists. Choose another --out.")
    if int(os.environ.get("RANK", 0)):
        return out
    config = checked(config)
    asked = read_unlabelled(questions, need_ids=True)
    # Only the store is needed, and the test images are often in one of their own.
    features = (
        config["dataset"].get("features")
        or build_dataset(with_its_model(config, Checkpoint.load(path), overrides)).store.path
    )
    inferencer = Inferencer(path, features, overrides=overrides)
    answers = inferencer.best_answers(asked.images, asked.texts)
    is_gqa = "gqaood" in (inferencer.benchmark, config["dataset"].get("protocol")) or asked.keyed_by_id
    metric = GQAAccuracy if is_gqa else VQAAccuracy
    write_json(out, metric.records([str(name) for name in asked.ids] if is_gqa else asked.ids, answers))
    print(f"{len(answers):,} answers, in {'GQA' if is_gqa else 'VQA'}'s format, are in {out}")
    is_vqa = not is_gqa and (
        inferencer.benchmark in ("vqa2", "vqacp") or any("test-dev" in each.name for each in questions)
    )
    if is_vqa and len(answers) != VQA2_TEST:
        print(
            f"warning: VQA v2's server wants all {VQA2_TEST:,} questions of test2015 answered, even to score test-dev, "
            "which is only a part. For it, give v2_OpenEnded_mscoco_test2015_questions.json.",
            file=sys.stderr,
        )
    return out
