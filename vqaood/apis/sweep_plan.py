"""From a sweep's file to the commands that it stands for."""

import inspect
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from vqaood.apis.arguments import as_cfg_options
from vqaood.apis.build import import_custom_modules
from vqaood.apis.config import DEFAULTS, load_config, with_overrides
from vqaood.apis.config_files import read_config_file
from vqaood.apis.reference import Reference
from vqaood.apis.results import RESULTS_NAME
from vqaood.datasets.prepare.demo import DEMO
from vqaood.errors import UserError, examples, suggestion
from vqaood.recipe import dotted
from vqaood.registry import BACKBONES, OBJECTIVES, SCHEMES, TOKENIZERS, resolve
from vqaood.reporting.quoted import Quoted
from vqaood.shipped import CONFIGS, TOOLS, find_config

# The endings of the configs that suit each kind of data, best first.
_ENDINGS = {"vqacp": ["vqacp"], "gqaood": ["gqaood", "vqacp"], "vqa2": ["vqa2", "vqacp"], DEMO: ["demo", "custom"]}
_REFERENCE_FLAGS = {"dataset.protocol": "--protocol", "dataset.features": "--features", "evaluator.rule": "--rule"}
_PARTS = {"model.backbone": BACKBONES, "model.objective": OBJECTIVES, "model.scheme": SCHEMES, "tokenizer": TOKENIZERS}


class Row(msgspec.Struct, forbid_unknown_fields=True):
    """A row of the table: a `config` to train, a `reference` rule, or another row's checkpoints to `retest`."""

    label: str
    config: str | None = None
    reference: Reference | None = None
    retest: str | None = None
    options: dict[str, Any] = {}
    grid: dict[str, list[Any]] = {}  # Makes a row of every combination.

    def __post_init__(self) -> None:
        if [self.config, self.reference, self.retest].count(None) != 2:
            raise ValueError(f"{self.label!r} needs exactly one of config, reference and retest")
        if not all(self.grid.values()):
            raise ValueError(f"the grid of {self.label!r} has a setting with no values")

    def expanded(self) -> Iterator["Row"]:
        for values in product(*self.grid.values()):
            chosen = dict(zip(self.grid, values, strict=True))
            named = ", ".join(f"{key.rpartition('.')[2]}={value}" for key, value in chosen.items())
            label = f"{self.label} ({named})" if named else self.label
            yield msgspec.structs.replace(self, label=label, options=dotted(self.options) | chosen, grid={})


class Sweep(msgspec.Struct, forbid_unknown_fields=True):
    rows: list[Row]
    seeds: Sequence[int] = (0, 1, 2)
    data: str = "vqacp"  # Without --data-root, the folder under data/.
    protocol: str | None = None  # Where the data has it; otherwise the data's first.
    options: dict[str, Any] = {}
    baseline: str | None = None
    metric: str | None = None  # Of the differences and figures, where the data has it.
    quoted: list[Quoted] = []

    @classmethod
    def load(cls, path: Path) -> "Sweep":
        try:
            return msgspec.convert(read_config_file(path), cls)
        except msgspec.ValidationError as error:
            raise UserError(f"{path} is not a sweep: {error}.") from error

    def chosen_rows(self, only: Sequence[str]) -> list[Row]:
        """All the rows, or those whose labels start with one of `only`, with the rows that they retest."""
        rows = [each for row in self.rows for each in row.expanded()]
        labels, trained = [row.label for row in rows], [row.label for row in rows if row.config]
        if clashes := [name for name, count in Counter(map(_folder_name, labels)).items() if count > 1]:
            raise UserError(f"The labels of two rows would share the folder {clashes[0]!r}. Make them differ more.")
        for name, known in [(self.baseline, labels), *((row.retest, trained) for row in rows)]:
            if name is not None and name not in known:
                raise UserError(f"The sweep has no row {name!r}. {suggestion(name, known)}")
        for start in only:
            if not any(label.startswith(start) for label in labels):
                raise UserError(f"No row's label starts with {start!r}. {suggestion(start, labels)}")
        wanted = [row for row in rows if not only or row.label.startswith(tuple(only))]
        return [row for row in rows if row in wanted or any(other.retest == row.label for other in wanted)]


class Job(NamedTuple):
    row: Row
    seed: int | None
    work_dir: Path
    command: list[str]
    config: dict[str, Any]  # As it will run. A reference rule has only the data and the evaluator.
    needs: Path | None = None  # The results of the run that it retests.

    @property
    def name(self) -> str:
        return self.row.label if self.seed is None else f"{self.row.label}, seed {self.seed}"


class Data(NamedTuple):
    root: Path
    benchmark: str
    protocol: str | None


def plan(
    sweep: Sweep, path: Path, rows: list[Row], data: Data, work_dir: Path, overrides: Mapping[str, Any]
) -> list[Job]:
    """Seed by seed, so that a sweep cut short has a whole table. Retests come last."""
    shared = {"dataset.protocol": data.protocol} | dotted(sweep.options)
    jobs = [_reference(row, data, work_dir, shared | dict(overrides) | row.options) for row in rows if row.reference]
    sources = {row.label: row for row in rows}
    files = {
        row.label: _config_file(row.config, data.benchmark, find_config(path).parent) for row in rows if row.config
    }
    own = {label: shared | sources[label].options for label in files}
    # An option such as GloVe's path goes to the rows that have such a setting. If none has, all refuse it.
    configs = {label: load_config(file, own[label]) for label, file in files.items()}
    for config in configs.values():
        import_custom_modules(config)
    for key, value in overrides.items():
        takers = [label for label, config in configs.items() if _has_setting(config, key)]
        for label in takers or files:
            own[label][key] = sources[label].options.get(key, value)

    for row, seed in ((row, seed) for seed in dict.fromkeys(sweep.seeds) for row in rows if not row.reference):
        trained = row.retest or row.label
        file, options = files[trained], own[trained] | row.options | {"label": row.label}
        folder, source = (work_dir / _folder_name(label) / f"seed{seed}" for label in (row.label, trained))
        config = load_config(file, options | {"dataset.data_root": str(data.root), "randomness.seed": seed})
        if row.retest:
            start = _tool("test", file, source / "best.pth", "--out", folder / RESULTS_NAME)
        else:
            start = _tool("train", file, "--work-dir", folder, "--seed", seed, "--auto-resume")
        command = [*start, "--data-root", str(data.root), *as_cfg_options(options)]
        jobs.append(Job(row, seed, folder, command, config, source / RESULTS_NAME if row.retest else None))
    return sorted(jobs, key=lambda job: job.needs is not None)


def _has_setting(config: dict[str, Any], key: str) -> bool:
    for prefix, registry in _PARTS.items():
        if key.startswith(f"{prefix}.") and (kind := dotted(config).get(f"{prefix}.type")):
            name = key.removeprefix(f"{prefix}.").partition(".")[0]
            return name in inspect.signature(resolve(registry, {"type": kind})[0]).parameters
    return True


def _reference(row: Row, data: Data, work_dir: Path, options: Mapping[str, Any]) -> Job:
    folder = work_dir / _folder_name(row.label)
    given = {key: value for key in _REFERENCE_FLAGS if (value := options.get(key)) is not None}
    command = _tool("reference", row.reference, "--data-root", data.root, "--work-dir", folder, f"--label={row.label}")
    command += [f"{_REFERENCE_FLAGS[key]}={value}" for key, value in given.items()]
    config = with_overrides(DEFAULTS, given | {"dataset.data_root": str(data.root)})
    return Job(row, None, folder, command, {section: config[section] for section in ("dataset", "evaluator")})


def _tool(name: str, *arguments: object) -> list[str]:
    return [sys.executable, *map(str, [TOOLS / f"{name}.py", *arguments])]


def _config_file(name: str, benchmark: str, folder: Path) -> Path:
    """A file, from the sweep's folder; or "method/backbone", for the shipped config that suits the data."""
    if name.endswith(".py"):
        return find_config(name, folder).resolve()
    candidates = [f"{name}_{ending}.py" for ending in _ENDINGS.get(benchmark, ["custom"])]
    for candidate in candidates:
        if (CONFIGS / candidate).is_file():
            return CONFIGS / candidate
    raise UserError(f"No shipped config suits {name!r} on {benchmark} data: there is none of {examples(candidates)}.")


def _folder_name(label: str) -> str:
    return re.sub(r"[^\w.]+", "_", label.casefold()).strip("_.") or "_"
