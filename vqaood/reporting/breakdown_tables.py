"""The tables that say where a model fails."""

from collections.abc import Iterator, Sequence
from statistics import fmean, stdev

from vqaood.errors import UserError
from vqaood.evaluation.breakdowns import WORST, Breakdown, Figure
from vqaood.evaluation.shortcuts import Summary
from vqaood.reporting.comparisons import Method
from vqaood.reporting.evidence import Evidence
from vqaood.reporting.formats import Cell, Entry, Table

_GROUPS_SHOWN = 40
_NOTES = {
    "shortcuts": "Easy: a shortcut of training gives the right answer. Counterexamples: shortcuts apply, and all are "
    "wrong. Hard: none applies.",
    "consistency": "CS(k) is the chance that k questions of one group are all answered right.",
}


def breakdown_table(breakdown: Breakdown, test_sets: Sequence[Evidence], methods: Sequence[Method]) -> Table:
    title = (
        f"By {breakdown.name}" if not breakdown.name.startswith("consistency ") else breakdown.name.replace("c", "C", 1)
    )
    table = Table(["test", "group", "questions", *(method.label for method in methods)], [], title)
    table.notes += [note for name, note in _NOTES.items() if breakdown.name.startswith(name)]
    for evidence in test_sets:
        try:
            figures = breakdown.of(evidence.questions)
        except UserError as error:  # A test that was added later may lack the column.
            table.notes.append(f"{evidence.name} is left out. {error}")
            continue
        found = {each: [figures(evidence.points(run)) for run in each.runs] for each in evidence.methods}
        table.rows += _rows(evidence.name, found, methods, table.notes)
    return table


def _rows(
    test_set: str, found: dict[Method, list[list[Figure]]], methods: Sequence[Method], notes: list[str]
) -> Iterator[list[Entry]]:
    """`found` has each method's figures, by seed."""
    cells = {method: [*map(_over_seeds, zip(*seeds, strict=True))] for method, seeds in found.items()}
    first = next(iter(found.values()))[0]
    places = [place for place, figure in enumerate(first) if figure.size or figure.name != WORST]
    worst = {method: min(places, key=lambda place: own[place].value) for method, own in cells.items() if places}
    if len(places) > _GROUPS_SHOWN:
        notes.append(
            f"{test_set}: the {_GROUPS_SHOWN} worst of {len(places):,} groups. evaluate.py --by lists them all."
        )
    for place in (
        places
        if len(places) <= _GROUPS_SHOWN
        else sorted(places, key=lambda place: fmean(own[place].value for own in cells.values()))[:_GROUPS_SHOWN]
    ):
        name, _, size = first[place]
        yield [
            test_set,
            name,
            Cell(size, digits=0) if size else None,
            *(cells[each][place] if each in cells else None for each in methods),
        ]
    if len(places) < len(first):
        yield [
            test_set,
            "worst group's score",
            None,
            *(cells[each][worst[each]] if each in cells else None for each in methods),
        ]
        yield [test_set, "worst group", None, *(first[worst[each]].name if each in cells else None for each in methods)]


def _over_seeds(figures: Sequence[Figure]) -> Cell:
    values = [figure.value for figure in figures]
    return Cell(fmean(values), stdev(values) if len(values) > 1 else None)


def shortcuts_table(mined: Summary) -> Table:
    table = Table(["words, and [objects]", "answer", "right (%)", "questions"], [])
    table.title = f"The strongest of {mined.rules:,} shortcuts in training"
    for rule in mined.strongest:
        items = " + ".join([*rule.words, *(f"[{name}]" for name in rule.objects)])
        table.rows.append([items, rule.answer, Cell(100 * rule.confidence), Cell(rule.questions, digits=0)])
    return table
