"""A checkpoint's later tests on new questions join its run's row."""

from collections import defaultdict
from collections.abc import Sequence

from vqaood.reporting.runs import Run
from vqaood.runs.results import RESULTS_NAME, Results


def with_later_tests(runs: Sequence[Run]) -> list[Run]:
    """They are found among `runs`, and in the runs' own folders. One that has joined a row is left out of the result,
    unless its table has other rows.
    """
    trained = [
        run for run in runs if run.results.checkpoint and run.results.trained_on.get("splits") == run.results.splits
    ]
    named, joined, found = {run.path.resolve() for run in runs}, [], []
    for run in trained:
        paths = (path for path in sorted(run.path.parent.glob(f"test_*/{RESULTS_NAME}")) if path.resolve() not in named)
        known = {_checksum(run, name) for name in run.results.predictions}
        for later in (
            each for each in [*runs, *(Run(path, Results.load(path)) for path in paths)] if _is_same_model(each, run)
        ):
            for name in later.results.reports:
                if (checksum := _checksum(later, name)) not in known:
                    known.add(checksum)
                    found.append((run, later, name, checksum))
                    joined.append(later)
    meanings = defaultdict[str, set[str]](set)
    for run, _, name, checksum in found:
        meanings[name] |= {checksum, *[""] * (name in run.results.predictions)}
    for run, later, name, checksum in found:
        run.later[name if len(meanings[name]) == 1 else f"{name} ({checksum[:6]})"] = later, name
    tables = [run.identity.table for run in runs if run not in joined]
    return [run for run in runs if run not in joined or run.identity.table in tables]


def _is_same_model(later: Run, run: Run) -> bool:
    one, other = (
        (each.checkpoint and each.checkpoint.fingerprint, each.config.get("model"))
        for each in (later.results, run.results)
    )
    return later is not run and one[0] is not None and one == other


def _checksum(run: Run, test_set: str) -> str:
    splits = run.results.reports.get(test_set) or [name for name in [test_set] if name in run.results.splits]
    return "".join(sorted(run.results.splits[name]["checksum"] for name in splits or run.results.reported))
