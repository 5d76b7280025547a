"""What a sweep's file holds."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any, Literal

import msgspec

from vqaood.errors import UserError, suggestion
from vqaood.evaluation.prior_answers import Reference
from vqaood.io.config_files import read_config_file
from vqaood.reporting.quoted import Quoted
from vqaood.runs.config import dotted


class Row(msgspec.Struct, forbid_unknown_fields=True):
    """A row of the table: a `config` to train, a `reference` rule, or another row's checkpoints to `retest`."""

    label: str
    config: str | None = None
    reference: Reference | Literal["untouched"] | None = None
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
    custom_imports: dict[str, Any] = {}  # For all rows, as in a config.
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
        if clashes := [name for name, count in Counter(map(folder_name, labels)).items() if count > 1]:
            raise UserError(f"The labels of two rows would share the folder {clashes[0]!r}. Make them differ more.")
        for name, known in [(self.baseline, labels), *((row.retest, trained) for row in rows)]:
            if name is not None and name not in known:
                raise UserError(f"The sweep has no row {name!r}. {suggestion(name, known)}")
        for start in only:
            if not any(label.startswith(start) for label in labels):
                raise UserError(f"No row's label starts with {start!r}. {suggestion(start, labels)}")
        wanted = [row for row in rows if not only or row.label.startswith(tuple(only))]
        return [row for row in rows if row in wanted or any(other.retest == row.label for other in wanted)]


def folder_name(label: str) -> str:
    return re.sub(r"[^\w.]+", "_", label.casefold()).strip("_.") or "_"
