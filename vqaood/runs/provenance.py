"""What results say about the weights that gave them."""

from pathlib import Path

import msgspec

from vqaood.datasets.dataset import VQADataset
from vqaood.datasets.pretraining import seen_by_base_model, seen_by_lxmert
from vqaood.models.vqa_model import VQAModel
from vqaood.runs.checkpoint import Checkpoint
from vqaood.runs.config import Config
from vqaood.runs.identity import SIDE_FILES
from vqaood.runs.loading import fitted_for
from vqaood.runs.results import Results, Selection, TestedWeights, versions
from vqaood.runs.scoring import on_dataset

_AS_TESTED = ("model", "tokenizer", "dataset", "evaluator", "test_evaluator", "test_cfg", "label")


def of_checkpoint(
    results: Results, checkpoint: Checkpoint, path: Path, model: VQAModel, dataset: VQADataset, config: Config
) -> Results:
    weights = TestedWeights(str(path.resolve()), checkpoint.iteration, checkpoint.epochs, checkpoint.fingerprint())
    fitted = msgspec.structs.replace(fitted_for(checkpoint, config["model"]), chosen=model.chosen)
    results = msgspec.structs.replace(
        on_dataset(results, dataset),
        scores=results.scores + fitted.scores,
        checkpoint=weights,
        seed=checkpoint.config["randomness"]["seed"],
        selection=msgspec.structs.replace(_selection(checkpoint), fitted=fitted.settings),
        trained_on={key: checkpoint.data.get(key) for key in ("protocol", "splits", SIDE_FILES)},
        start=checkpoint.start,
        pretraining_overlap=_overlap(dataset) if checkpoint.starts_from_lxmert else None,
        versions=versions("torch", "mmengine", "numpy"),
        config=checkpoint.config | {section: config[section] for section in _AS_TESTED},
        records={key: value for part in model.parts() for key, value in part.record().items()},
    )
    return of_base_model(results, base["checksum"], dataset) if (base := model.spec.base_model) else results


def of_base_model(results: Results, checksum: str, dataset: VQADataset) -> Results:
    text, overlap = seen_by_base_model(checksum, dataset)
    return msgspec.structs.replace(results, start=results.start | {"trained_on": text}, pretraining_overlap=overlap)


def _overlap(dataset: VQADataset) -> dict[str, int | None]:
    """How many of each split's questions LXMERT's pre-training covered. None stands for unknown."""
    seen = seen_by_lxmert(dataset.description, dataset.questions)
    return {name: None if seen is None else int(seen[dataset.rows([name])].sum()) for name in dataset.protocol.splits}


def _selection(checkpoint: Checkpoint) -> Selection:
    best = checkpoint.best
    if best is None or best["iteration"] != checkpoint.iteration:
        return Selection("none: this is not the checkpoint that the run selected")
    return Selection(checkpoint.data["selection"], best["score"])
