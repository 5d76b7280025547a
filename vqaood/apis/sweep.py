"""A sweep, from its file to its report."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vqaood.apis.report import report
from vqaood.errors import UserError
from vqaood.reporting.sections import say
from vqaood.sweeps.checks import unfinished
from vqaood.sweeps.definition import Sweep
from vqaood.sweeps.plan import find_data, plan, report_options
from vqaood.sweeps.scheduler import Scheduler, slots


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
    data = find_data(settings, data_root, overrides, may_be_missing=dry_run)
    work_dir = (work_dir or Path("work_dirs", f"{path.stem}_{data.root.name}")).resolve()
    rows = settings.chosen_rows(only)
    planned = plan(settings, path, rows, data, work_dir, overrides)
    remaining = unfinished(planned, data.dataset)
    say(f"{len(planned) - len(remaining)} of {len(planned)} runs are finished, in {work_dir}")
    if dry_run:
        for job in remaining:
            print(shlex.join(job.command))
        return
    failed = Scheduler(slots(gpus, jobs), say).run(remaining)
    if done := sorted((job for job in planned if job not in failed), key=lambda job: rows.index(job.row)):
        print(report([job.work_dir for job in done], report_options(settings, done, work_dir)))
    if failed:
        raise UserError(f"{len(failed)} of {len(planned)} runs failed. The same command tries those again.")
