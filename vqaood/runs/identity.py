"""Whether two runs are the same: for resuming, for skipping a sweep's job, and for sharing a table or a row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, Self

from vqaood.datasets.dataset import VQADataset
from vqaood.io.public_files import require_files
from vqaood.io.reading import checksum
from vqaood.runs.config import Config, dotted, listed
from vqaood.runs.results import Results

if TYPE_CHECKING:
    from vqaood.runs.checkpoint import Checkpoint

_TRAINING = ("model", "tokenizer", "train_dataloader", "train_cfg", "optim_wrapper", "param_scheduler", "custom_hooks")
# Of `default_hooks`, only these change what is trained.
_TRAINING_HOOKS = ("EMAHook", "EarlyStoppingHook")
# Of `custom_hooks`, these are known not to.
_IDLE_HOOKS = ("EmptyCacheHook", "ProfilerHook", "LoggerHook", "IterTimerHook", "CheckpointHook")
# A run learns from what these hold, so they are compared by content too.
_LEARNED_FROM = (
    "model.scheme.mutants",
    *(f"model.scheme.hints.{name}" for name in ("path", "scene_graphs", "questions", "folder")),
)
SIDE_FILES = "hints_or_mutants"
# These files may move, as they do between a cluster's jobs.
_FILE_KEYS = {
    "load_from",
    "tokenizer.vocabulary",
    *(f"model.backbone.{name}" for name in ("pretrained", "pretrained_answers", "glove")),
    *(f"model.scheme.relations.{name}" for name in ("object_names", "attribute_names", "encoder")),
    *(f"model.scheme.hints.{name}" for name in ("glove", "object_names")),
    *("model.scheme.glove", "model.backbone.object_names", *_LEARNED_FROM),
}


@dataclass(frozen=True)
class RunIdentity:
    """Each comparison below reads the fields that matter to it."""

    config: Config
    data: dict[str, Any]  # The benchmark, the protocol, the splits and the features.
    answers: list[str] | None = None
    reference: str | None = None
    scoring_rule: str | None = None
    history: dict[str, Any] = field(default_factory=dict)  # How tested weights came about, beyond their config.

    @classmethod
    def planned(cls, config: Config, dataset: VQADataset, reference: str | None = None) -> Self:
        return cls(config, dataset.identity() | _side_files(config), dataset.protocol.answers, reference)

    @classmethod
    def of_checkpoint(cls, checkpoint: "Checkpoint") -> Self:
        return cls(checkpoint.config, checkpoint.data, checkpoint.spec["answers"])

    @classmethod
    def of_results(cls, results: Results, path: PurePath) -> Self:
        history = {"selection": results.selection and results.selection.rule, "start": results.start.get("checksum")}
        if (splits := results.trained_on.get("splits")) not in (None, results.splits):
            checksums = " ".join(split["checksum"][:6] for split in splits.values())
            history["trained_on"] = f"{results.trained_on['protocol']} {checksums}"
        if results.seed is None and results.reference is None:  # Someone else's weights or predictions.
            history["file"] = str(path)
        data = {key: getattr(results, key) for key in ("benchmark", "protocol", "splits", "features")}
        data[SIDE_FILES] = results.trained_on.get(SIDE_FILES)
        return cls(results.config, data, None, results.reference, results.scoring_rule, history)

    def obstacles_to_resuming(self, saved: Self) -> list[str]:
        """Precision, logging, placement and the number of ranks may change."""
        changes = _described(saved._computation(), self._computation())
        return changes + ["the answer list has changed"] * (saved.answers != self.answers)

    def obstacles_to_skipping(self, finished: Self) -> list[str]:
        then, now = (
            each._computation()
            | {"executor.precision": each._precision, "reference": each.reference}
            | {"test_evaluator": _plain(listed(each.config.get("test_evaluator")))}
            | {"test_cfg.wise_ft": _plain(each.config.get("test_cfg", {}).get("wise_ft", []))}
            for each in (finished, self)
        )
        start = Path(self.config.get("load_from") or "")
        is_other = start.is_file() and checksum(start) != finished.history.get("start")
        return _described(then, now) + [f"it did not start from the weights in {start}"] * is_other

    @property
    def table(self) -> dict[str, Any]:
        """What must be equal before two scores mean the same."""
        return {key: self.data[key] for key in ("benchmark", "protocol", "splits")} | {"rule": self.scoring_rule}

    @property
    def row(self) -> dict[str, Any]:
        """What must also be equal before two runs are seeds of one method."""
        features = self.data["features"].get("checksum")
        own = {"precision": self._precision, "features": features, SIDE_FILES: self.data.get(SIDE_FILES)}
        return self._recipe() | own | self.history

    @property
    def _precision(self) -> str:
        return self.config.get("executor", {}).get("precision", "auto")

    def _computation(self) -> dict[str, Any]:
        data = {key: self.data.get(key) for key in ("benchmark", "protocol", "splits", "features", SIDE_FILES)}
        # A length that comes from the data is settled by the data, which is compared.
        recipe = {
            key: value for key, value in self._recipe().items() if (key, value) != ("tokenizer.max_length", "auto")
        }
        return recipe | {key: self.config.get(key, {}) for key in ("evaluator", "randomness")} | {"data": data}

    def _recipe(self) -> dict[str, Any]:
        """The settings that decide what is trained, by dotted key, with files by name alone."""
        hooks = [hook for hook in self.config.get("custom_hooks", []) if hook.get("type") not in _IDLE_HOOKS]
        config: Config = self.config | {"custom_hooks": hooks}
        sections = {name: config[name] for name in (*_TRAINING, "load_from") if config.get(name)}
        if config.get("auto_scale_lr", {}).get("enable"):
            sections["auto_scale_lr"] = config["auto_scale_lr"]
        sections["default_hooks"] = {
            name: hook
            for name, hook in config.get("default_hooks", {}).items()
            if hook and str(hook.get("type")).endswith(_TRAINING_HOOKS)
        }
        flat = dotted(sections)
        flat.pop("train_dataloader.micro_batches", None)
        return {
            key: PurePath(value).name if key in _FILE_KEYS and value else _plain(value) for key, value in flat.items()
        }


def _side_files(config: Config) -> dict[str, str]:
    settings = dotted({"model": config.get("model", {})})
    require_files(paths := [Path(str(settings[key])) for key in _LEARNED_FROM if settings.get(key)])
    files = (file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path]))
    checksums = "".join(checksum(file) for file in files if file.is_file())
    return {SIDE_FILES: sha256(checksums.encode()).hexdigest()[:16]} if paths else {}


def untouched_kind(model: str) -> str:
    """`Results.reference` of a pretrained model that was not tuned."""
    return f"untouched {PurePath(model).name}"


def _plain(value: Any) -> Any:
    """JSON has no tuples."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def differences(saved: Mapping[str, Any], current: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    """The dotted keys at which two sets of settings differ, with both values."""
    saved, current = dotted(saved), dotted(current)
    for key in saved | current:
        if saved.get(key) != current.get(key):
            yield key, saved.get(key), current.get(key)


def _described(saved: Mapping[str, Any], current: Mapping[str, Any]) -> list[str]:
    return [f"{key} was {before!r} and is now {now!r}" for key, before, now in differences(saved, current)]
