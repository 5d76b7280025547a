"""What is checked before a sweep's first job starts."""

from collections.abc import Sequence

import torch

from vqaood.datasets.dataset import VQADataset
from vqaood.engine.building import base_model_of, build_dataset, checked, name_the_metric
from vqaood.engine.optim.optimizers import build_optimizers
from vqaood.errors import UserError
from vqaood.models.vqa_model import build_model
from vqaood.registry import DATASETS
from vqaood.runs.config import Config
from vqaood.runs.identity import RunIdentity
from vqaood.runs.results import Results
from vqaood.structures import DataSpec
from vqaood.sweeps.plan import Job


def unfinished(jobs: Sequence[Job], dataset: VQADataset | None) -> list[Job]:
    """Checks every row's settings first, and that each finished run is the one that the sweep asks for."""
    rows = {job.row.label: job for job in jobs}  # Seeds share their settings.
    configs = {label: job.config if job.row.reference else _checked(job) for label, job in rows.items()}
    for label, config in configs.items() if dataset is not None else ():
        assert dataset is not None
        if not (done := [job for job in jobs if job.row.label == label and job.is_finished]):
            continue
        own = _dataset_of(config, dataset)
        name_the_metric(config, own)
        for job in done:
            seeded = config if job.seed is None else config | {"randomness": job.config["randomness"]}
            finished = RunIdentity.of_results(Results.load(job.results), job.results)
            if changes := RunIdentity.planned(seeded, own, job.reference).obstacles_to_skipping(finished):
                raise UserError(
                    f"{job.work_dir} holds another run: {'; '.join(changes[:3])}. Choose another --work-dir."
                )
    return [job for job in jobs if not job.is_finished]


def _dataset_of(config: Config, loaded: VQADataset) -> VQADataset:
    if "model" in config and base_model_of(config):  # It reads the store of its own tower.
        return build_dataset(config)
    return loaded if loaded.is_built_by(config["dataset"]) else DATASETS.build(config["dataset"])


def _checked(job: Job) -> Config:
    """By building the model and its optimisers, with no memory behind them."""
    try:
        config = checked(job.config)
        with torch.device("meta"):
            model = build_model(config["model"], DataSpec(["a", "b"], ["a", "b"], 0, 4, _joint_width(config)))
            build_optimizers(model, torch.float32, config["optim_wrapper"])
    except UserError as error:
        raise UserError(f"{job.row.label}: {error}") from error
    return config


def _joint_width(config: Config) -> int:
    """X-GGM may add a pretrained model's image tokens to its joint vector, so the two must be as wide."""
    return base.config.get_text_config().hidden_size if (base := base_model_of(config)) else 2
