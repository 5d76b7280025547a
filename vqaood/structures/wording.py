"""What a question asks, apart from how it was typed and from the prompt around it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

_QUOTES = str.maketrans("‘’ʼ`“”", "''''\"\"")
_BEFORE = re.compile(r".*(?:[.:]\s|[\n。：])\s*(?=[^?？]+[?？]|[^.:\n。：]+$)", re.DOTALL)
_AFTER = re.compile(r"(?<=[?？\n])[^?？]{4,}$")
_SAMPLE, _LONGEST = 1000, 2000


def squeezed(text: str) -> str:
    """Without case or spacing, and with plain quotes."""
    plain = text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_QUOTES)
    return "".join(plain.casefold().split())


def words_of(text: str) -> str:
    """Also without its closing punctuation."""
    return squeezed(text).strip("?!.,;:。¿¡؟।")


def without_prompts(groups: Iterable[Sequence[str]]) -> Callable[[str], str]:
    """A function that strips the sentences which stand before, or after, most questions of any one group."""
    before, after = set[str](), set[str]()
    for texts in groups:
        sample = [text for text in texts[:: len(texts) // _SAMPLE + 1] if len(text) < _LONGEST]
        ends = _usual(_AFTER.search(text) for text in sample)
        after |= ends
        before |= _usual(_BEFORE.match(text.removesuffix("".join(ends)).rstrip()) for text in sample)

    def stripped(text: str) -> str:
        for prompt in sorted(after):
            text = text.removesuffix(prompt)
        for prompt in sorted(before):
            text = text.removeprefix(prompt)
        return text

    return stripped if before or after else str


def _usual(matches: Iterable[re.Match[str] | None]) -> set[str]:
    counts = Counter(match and match[0] for match in matches)
    return {text for text, count in counts.items() if text and 2 * count > counts.total()}
