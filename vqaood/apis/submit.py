"""Answer files of unlabelled questions, in the format of the benchmark's evaluation server."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vqaood.apis.inferencer import Inferencer
from vqaood.engine.building import build_dataset, checked
from vqaood.errors import UserError
from vqaood.evaluation.metrics import GQAAccuracy, VQAAccuracy
from vqaood.io.writing import write_json
from vqaood.preparation.questions.unlabelled import read_unlabelled
from vqaood.runs.config import Config
from vqaood.runs.work_dir import new_test_folder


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
    features = config["dataset"].get("features") or build_dataset(config).store.path
    inferencer = Inferencer(path, features, overrides=overrides)
    answers = inferencer.best_answers(asked.images, asked.texts)
    is_gqa = "gqaood" in (inferencer.benchmark, config["dataset"].get("protocol")) or asked.keyed_by_id
    metric = GQAAccuracy if is_gqa else VQAAccuracy
    write_json(out, metric.records([str(name) for name in asked.ids] if is_gqa else asked.ids, answers))
    print(f"{len(answers):,} answers, in {'GQA' if is_gqa else 'VQA'}'s format, are in {out}")
    return out
