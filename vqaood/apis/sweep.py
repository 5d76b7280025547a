"""A sweep, from its file to its report."""

import shlex
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from vqaood.apis.report import ReportOptions, report
from vqaood.apis.results import RESULTS_NAME, read_results
from vqaood.apis.sweep_jobs import Scheduler, slots, unfinished
from vqaood.apis.sweep_plan import Data, Sweep, plan
from vqaood.datasets.dataset import VQADataset
from vqaood.errors import UserError


def sweep(
    path: Path,
    data_root: Path | None = None,
    work_dir: Path | None = None,
    seeds: Sequence[int] | None = None,
    only: Sequence[str] = (),
    overrides: Mapping[str, Any] | None = None,
    gpus: Sequence[str] | None = None,
    jobs: int | None = None,
    dry_run: bool = False,
) -> None:
    settings, overrides = Sweep.load(path), overrides or {}
    settings.seeds = list(seeds or settings.seeds)
    root = (data_root or Path("data", settings.data)).resolve()
    dataset, data = None, Data(root, settings.data, settings.protocol)
    if data_root or root.exists() or not dry_run:  # Commands may be listed before the data is prepared.
        dataset = VQADataset(str(root), features=overrides.get("dataset.features"))
        protocol = settings.protocol if settings.protocol in dataset.description.protocols else None
        dataset.use_protocol(overrides.get("dataset.protocol", protocol))
        data = Data(root, dataset.description.benchmark, dataset.protocol_name)
    work_dir = (work_dir or Path("work_dirs", f"{path.stem}_{root.name}")).resolve()
    rows = settings.chosen_rows(only)
    planned = plan(settings, path, rows, data, work_dir, overrides)
    remaining = unfinished(planned, dataset is not None)
    print(f"{len(planned) - len(remaining)} of {len(planned)} runs are finished, in {work_dir}", file=sys.stderr)
    if dry_run:
        for job in remaining:
            print(shlex.join(job.command))
        return

    failed = Scheduler(slots(gpus, jobs), partial(print, file=sys.stderr, flush=True)).run(remaining)
    labels = [row.label for row in rows]
    done = sorted((job for job in planned if job not in failed), key=lambda job: labels.index(job.row.label))
    if done:
        metrics = read_results(done[0].work_dir / RESULTS_NAME)["metrics"]
        options = ReportOptions(
            baseline=settings.baseline if any(job.row.label == settings.baseline for job in done) else None,
            metric=settings.metric if settings.metric in metrics else None,
            quoted=settings.quoted,
            out=work_dir / "_report",
            html=work_dir / "_report" / "report.html",
        )
        print(report([job.work_dir for job in done], options))
    if failed:
        raise UserError(f"{len(failed)} of {len(planned)} runs failed. The same command tries those again.")
