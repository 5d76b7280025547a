"""A finished run, as a report sees it."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from vqaood.runs.identity import RunIdentity
from vqaood.runs.results import Results, Score
from vqaood.structures import CurvePoint

_PLAIN_PARTS = ("PlainObjective", "PlainScheme")


@dataclass(eq=False)
class Run:
    path: Path  # Of its results file.
    results: Results
    later: dict[str, tuple["Run", str]] = field(
        default_factory=dict
    )  # Test sets of later tests, and their names there.

    @property
    def identity(self) -> RunIdentity:
        return RunIdentity.of_results(self.results, self.path)

    @property
    def kinds(self) -> list[str]:
        """Its backbone, and any objective and scheme but the plain ones."""
        model = self.results.config.get("model", {})
        kinds = [model.get(slot, {}).get("type") for slot in ("backbone", "objective", "scheme")]
        return [kind for kind in kinds if kind and kind not in _PLAIN_PARTS]

    @property
    def parts(self) -> str:
        return " + ".join(self.kinds).replace("XGGM", "X-GGM")

    @property
    def label(self) -> str:
        return self.results.config.get("label") or self.parts or f"{self.path.parent.name}/{self.path.name}"

    def named(self, point: CurvePoint | None = None) -> dict[str, Score]:
        """As `Results.named`, with the later tests' scores."""
        later = (
            msgspec.structs.replace(score, test_set=shown)
            for shown, (run, name) in self.later.items()
            for score in run.results.named(point).values()
            if score.test_set == name
        )
        return self.results.named(point) | {"/".join([*score.row(), score.column]): score for score in later}

    def holder_of(self, test_set: str) -> tuple["Run", str] | None:
        """The results that have its predictions, and its name in them."""
        return self.later.get(test_set) or ((self, test_set) if test_set in self.results.predictions else None)
