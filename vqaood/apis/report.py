"""From work dirs to tables, figures and a page."""

from collections.abc import Sequence
from pathlib import Path

from vqaood.io.public_files import require_files
from vqaood.reporting.comparisons import comparisons
from vqaood.reporting.files import check_page, write_folder, write_page
from vqaood.reporting.finding import find_runs
from vqaood.reporting.formats import as_text
from vqaood.reporting.sections import EXAMPLES, ReportOptions, say, sections_of


def report(paths: Sequence[Path], options: ReportOptions) -> str:
    """Returns the tables as text."""
    require_files([*paths, *filter(None, [options.images, options.data_root, options.detections])])
    if options.html:
        check_page(options.html)
    sections = sections_of(comparisons(find_runs(paths, say), say), options)
    lines = [as_text(table) for section in sections for name, table in section.tables if name != EXAMPLES]
    if len(sections) > 1:
        lines.append("These tables differ in protocol, splits or scoring rule, so their scores cannot be compared.")
    if options.out:
        write_folder(options.out, sections)
        lines.append(f"Tables{' and figures' * options.figures} are in {options.out}")
    if options.html:
        write_page(options.html, sections)
        lines.append(f"The page is {options.html}")
    return "\n\n".join(lines)
