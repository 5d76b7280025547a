"""One test's scores, for the terminal."""

from collections.abc import Iterable

from vqaood.evaluation.abstaining import METRICS_OF_ABSTAINING
from vqaood.io.text_tables import plain, text_table
from vqaood.runs.results import POOLED, SELECT, Results, Score


def as_text(results: Results) -> str:
    """The accuracies; the scores that a prior cannot raise; abstaining; and any breakdowns."""
    blocks: dict[str, list[Score]] = {"": [], POOLED: [], "abstaining": []}
    for score in results.named().values():
        if score.by:
            blocks.setdefault(f"by {score.by}", []).append(score)
        elif score.metric in results.pooled_questions and score.test_set in (POOLED, SELECT):
            blocks[POOLED].append(score)
        else:
            blocks["abstaining" if score.metric in METRICS_OF_ABSTAINING else ""].append(score)
    tables = [_table(results, scores) for scores in blocks.values() if scores]
    return "\n".join(["\n\n".join(tables), *map(plain, results.remarks)])


def _table(results: Results, scores: Iterable[Score]) -> str:
    rows: dict[str, dict[str, str]] = {}
    for score in scores:
        names = "/".join(results.row_of(score)) or "score", score.column
        row, column = reversed(names) if score.by else names  # A column may have many values.
        rows.setdefault(row, {})[column] = f"{score.value:.2f}" + (f" ({score.questions:,})" if score.questions else "")
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    lines = [["", *columns], *([name, *(row.get(each, "-") for each in columns)] for name, row in rows.items())]
    return text_table([[*map(plain, line)] for line in lines])
