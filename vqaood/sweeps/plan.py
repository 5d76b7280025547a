"""From a sweep's file to the commands that it stands for."""

import inspect
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from vqaood.datasets.dataset import VQADataset
from vqaood.errors import UserError, examples
from vqaood.io.command_line import as_cfg_options
from vqaood.io.custom_modules import import_custom_modules
from vqaood.io.model_families import BLIP, DEFAULT_MODELS
from vqaood.io.shipped import CONFIGS, TOOLS, find_config
from vqaood.preparation.demo import DEMO
from vqaood.registry import BACKBONES, OBJECTIVES, SCHEMES, TOKENIZERS
from vqaood.reporting.sections import ReportOptions
from vqaood.runs.config import DEFAULTS, dotted, read_config, with_overrides
from vqaood.runs.identity import untouched_kind
from vqaood.runs.results import RESULTS_NAME, Results
from vqaood.sweeps.definition import Row, Sweep, folder_name

# The endings of the configs that suit each kind of data, best first.
_ENDINGS = {"vqacp": ["vqacp"], "gqaood": ["gqaood", "vqacp"], "vqa2": ["vqa2", "vqacp"], DEMO: ["demo", "custom"]}
_ENDINGS["vqavs"] = _ENDINGS["vqa2"]
_REFERENCE_FLAGS = {"dataset.protocol": "--protocol", "dataset.features": "--features", "evaluator.rule": "--rule"}
_UNTOUCHED_FLAGS = {"dataset.images": "--images", "dataset.tower_folder": "--tower-folder"}
_PARTS = {"model.backbone": BACKBONES, "model.objective": OBJECTIVES, "model.scheme": SCHEMES, "tokenizer": TOKENIZERS}


class Job(NamedTuple):
    row: Row
    seed: int | None
    work_dir: Path
    command: list[str]
    config: dict[str, Any]  # As it will run. A reference rule has only the data and the evaluator.
    needs: Path | None = None  # The results of the run that it retests.
    reference: str | None = None  # As its results will have it.

    @property
    def name(self) -> str:
        return self.row.label if self.seed is None else f"{self.row.label}, seed {self.seed}"

    @property
    def results(self) -> Path:
        return self.work_dir / RESULTS_NAME

    @property
    def is_finished(self) -> bool:
        return self.results.is_file()


class Data(NamedTuple):
    root: Path
    benchmark: str
    protocol: str | None
    dataset: VQADataset | None = None


def find_data(sweep: Sweep, given: Path | None, overrides: Mapping[str, Any], may_be_missing: bool) -> Data:
    """Commands may be listed before the data is prepared."""
    root = (given or Path("data", sweep.data)).resolve()
    if may_be_missing and not given and not root.exists():
        return Data(root, sweep.data, sweep.protocol)
    dataset = VQADataset(str(root), features=overrides.get("dataset.features"))
    protocol = sweep.protocol if sweep.protocol in dataset.description.protocols else None
    dataset.use_protocol(overrides.get("dataset.protocol", protocol))
    return Data(root, dataset.description.benchmark, dataset.protocol_name, dataset)


def report_options(sweep: Sweep, done: Sequence[Job], work_dir: Path) -> ReportOptions:
    return ReportOptions(
        baseline=sweep.baseline if any(job.row.label == sweep.baseline for job in done) else None,
        metric=sweep.metric if sweep.metric in Results.load(done[0].results).metrics else None,
        quoted=sweep.quoted,
        out=work_dir / "_report",
        html=work_dir / "_report" / "report.html",
    )


def plan(
    sweep: Sweep, path: Path, rows: list[Row], data: Data, work_dir: Path, overrides: Mapping[str, Any]
) -> list[Job]:
    """Seed by seed, so that a sweep cut short has a whole table. Retests come last."""
    shared = {"dataset.protocol": data.protocol} | dotted(sweep.options)
    shared |= dotted(sweep.custom_imports, "custom_imports.")
    jobs = [_reference(row, data, work_dir, shared | dict(overrides) | row.options) for row in rows if row.reference]
    sources = {row.label: row for row in rows}
    files = {
        row.label: _config_file(row.config, data.benchmark, find_config(path).parent) for row in rows if row.config
    }
    own = {label: shared | sources[label].options for label in files}
    # An option such as GloVe's path goes to the rows that have such a setting. If none has, all refuse it.
    configs = {label: read_config(file, own[label]) for label, file in files.items()}
    for config in configs.values():
        import_custom_modules(**config["custom_imports"])
    for key, value in overrides.items():
        takers = [label for label, config in configs.items() if _has_setting(config, key)]
        for label in takers or files:
            own[label][key] = sources[label].options.get(key, value)

    for row in (row for row in rows if not row.reference):
        trained = row.retest or row.label
        file, options = files[trained], own[trained] | row.options | {"label": row.label}
        config = with_overrides(configs[trained], options | {"dataset.data_root": str(data.root)})
        for seed in dict.fromkeys(sweep.seeds):
            folder, source = (work_dir / folder_name(label) / f"seed{seed}" for label in (row.label, trained))
            if row.retest:
                start = _tool("test", file, source / "best.pth", "--out", folder / RESULTS_NAME)
            else:
                start = _tool("train", file, "--work-dir", folder, "--seed", seed, "--auto-resume")
            command = [*start, "--data-root", str(data.root), *as_cfg_options(options)]
            seeded = config | {"randomness": config["randomness"] | {"seed": seed}, "work_dir": str(folder)}
            jobs.append(Job(row, seed, folder, command, seeded, source / RESULTS_NAME if row.retest else None))
    turns = [None, *sweep.seeds]
    return sorted(jobs, key=lambda job: (job.needs is not None, turns.index(job.seed)))


def _has_setting(config: dict[str, Any], key: str) -> bool:
    for prefix, registry in _PARTS.items():
        if key.startswith(f"{prefix}.") and (kind := dotted(config).get(f"{prefix}.type")):
            name = key.removeprefix(f"{prefix}.").partition(".")[0]
            return name in inspect.signature(registry.resolve({"type": kind})[0]).parameters
    return True


def _reference(row: Row, data: Data, work_dir: Path, options: Mapping[str, Any]) -> Job:
    folder = work_dir / folder_name(row.label)
    given = {key: value for key in _REFERENCE_FLAGS if (value := options.get(key)) is not None}
    command = _tool("reference", row.reference, "--data-root", data.root, "--work-dir", folder, f"--label={row.label}")
    command += [f"{_REFERENCE_FLAGS[key]}={value}" for key, value in given.items()]
    kind = str(row.reference)
    if kind == "untouched":
        model = options.get("model.backbone.pretrained", DEFAULT_MODELS[BLIP])
        kind = untouched_kind(model)
        command += [f"--model={model}"]
        command += [f"{flag}={options[key]}" for key, flag in _UNTOUCHED_FLAGS.items() if options.get(key)]
    config = with_overrides(DEFAULTS, given | {"dataset.data_root": str(data.root)})
    return Job(
        row, None, folder, command, {section: config[section] for section in ("dataset", "evaluator")}, reference=kind
    )


def _tool(name: str, *arguments: object) -> list[str]:
    return [sys.executable, *map(str, [TOOLS / f"{name}.py", *arguments])]


def _config_file(name: str, benchmark: str, folder: Path) -> Path:
    """A file, from the sweep's folder; or "method/backbone", for the shipped config that suits the data."""
    if name.endswith(".py"):
        return find_config(name, folder).resolve()
    candidates = [f"{name}_{ending}.py" for ending in [*_ENDINGS.get(benchmark, []), "custom"]]
    for candidate in dict.fromkeys(candidates):
        if (CONFIGS / candidate).is_file():
            return CONFIGS / candidate
    raise UserError(f"No shipped config suits {name!r} on {benchmark} data: there is none of {examples(candidates)}.")
