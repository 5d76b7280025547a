"""Mistakes in a user's files or settings, and how the tools report them."""

import difflib
import io
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice


class UserError(Exception):
    """A problem that the user can mend. The message names its cause."""


@contextmanager
def errors_reported() -> Iterator[None]:
    """Turn a user's mistake into a message on standard error and a non-zero exit."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Users' text may not fit the terminal's encoding.
    try:
        yield
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def examples(values: Collection[object], limit: int = 5) -> str:
    """The first few values, for a message."""
    shown = (text if len(text) <= 100 else f"{text[:60]}...{text[-30:]}" for text in map(repr, islice(values, limit)))
    return ", ".join(shown) + (", ..." if len(values) > limit else "")


def suggestion(name: object, known: Iterable[str]) -> str:
    """The closest known name as a question, or else all of them."""
    choices = sorted(known)
    close = difflib.get_close_matches(str(name), choices, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(choices)}."


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
