"""Walking the sets of up to four items that rows hold, a level at a time and in whole arrays."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

MOST_ITEMS, ITEM_BITS = 4, 16
LARGEST_ITEM = 2**ITEM_BITS - 1
_AT_ONCE = 20_000


class Rows(NamedTuple):
    """Each row's items, from 1 to LARGEST_ITEM and in rising order, end to end."""

    items: np.ndarray
    rows: np.ndarray
    ends: np.ndarray  # For each item, where its row ends.

    @classmethod
    def of(cls, rows: np.ndarray, items: np.ndarray) -> "Rows":
        pairs = np.unique(rows.astype(np.int64) << ITEM_BITS | items)
        rows = pairs >> ITEM_BITS
        return cls(pairs & LARGEST_ITEM, rows, np.bincount(rows).cumsum()[rows])


class Level(NamedTuple):
    """Every place at which a row holds a set of one size."""

    codes: np.ndarray  # Small numbers, equal for equal sets.
    rows: np.ndarray
    parents: np.ndarray
    is_last: bool

    def sets(self, codes: np.ndarray) -> np.ndarray:
        """As one number each, with ITEM_BITS for an item and the last item lowest."""
        return self.parents[codes >> ITEM_BITS] << np.uint64(ITEM_BITS) | (codes & LARGEST_ITEM).astype(np.uint64)


def walk(held: Rows, visit: Callable[[Level], np.ndarray]) -> None:
    """`visit` sees each set in one call only, and returns the sorted codes of the sets that are worth growing.

    Sets go by their first item. With the rarest items first, that keeps every call small.
    """
    by_item = np.argsort(held.items, kind="stable")
    firsts = np.flatnonzero(np.diff(held.items[by_item], prepend=0))
    for places in np.split(by_item, firsts[np.unique(firsts // _AT_ONCE, return_index=True)[1]][1:]):
        codes, parents = held.items[places], np.zeros(1, np.uint64)
        for size in range(1, MOST_ITEMS + 1):
            level = Level(codes, held.rows[places], parents, size == MOST_ITEMS)
            if not len(codes) or not len(grown := visit(level)) or level.is_last:
                break
            numbers, found = look_up(grown, codes)
            places, numbers, parents = places[found], numbers[found], level.sets(grown)
            later = held.ends[places] - places - 1
            places = np.repeat(places + 1 - (later.cumsum() - later), later) + np.arange(later.sum())
            codes = np.repeat(numbers << ITEM_BITS, later) | held.items[places]


def look_up(known: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places in the sorted `known`, and whether each wanted value is there."""
    places = np.searchsorted(known, wanted).clip(max=len(known) - 1)
    return places, known[places] == wanted


def items_of(sets: np.ndarray) -> np.ndarray:
    """[sets, MOST_ITEMS], the last item first, and 0 where a set is smaller."""
    return (sets[:, None] >> np.arange(MOST_ITEMS, dtype=np.uint64) * np.uint64(ITEM_BITS)) & np.uint64(LARGEST_ITEM)


def without_item(sets: np.ndarray, place: int) -> np.ndarray:
    """`place` counts from the last item."""
    shift = np.uint64(place * ITEM_BITS)
    return (sets >> shift >> np.uint64(ITEM_BITS) << shift) | (sets & (np.uint64(1) << shift) - np.uint64(1))
