"""The official VQA answer normalisation and its credit for votes, shared by preparing and scoring."""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np

_PUNCTUATION = ';/[]"{}()=+\\_-><@`,?!'
_COMMA_IN_NUMBER = re.compile(r"\d,\d")
_FULL_STOP = re.compile(r"\.(?!\d)")
_LAST_STOP = re.compile(r"(?<=[^.。\s])[.。]$")
_POINT_ZERO = re.compile(r"^(-?\d+)\.0+$")
_ARTICLES = {"a", "an", "the"}
_COUNTED = "one two three four five six seven eight nine ten"
NUMBER_WORDS = {word: str(number) for number, word in enumerate(_COUNTED.split(), 1)}
_CONTRACTIONS = """
    'ow's'at 'twas ain't aren't can't could've couldn't couldn't've didn't doesn't don't hadn't hadn't've
    hasn't haven't he'd he'd've he's how'd how'll how's isn't it'd it'd've it'll ma'am might've mightn't
    mightn't've must've mustn't needn't not've o'clock oughtn't shan't she'd've should've shouldn't
    shouldn't've somebody'd've somebody'll somebody's someone'd someone'd've someone'll someone's
    something'd something'd've something'll that's there'd there'd've there're there's they'd they'd've
    they'll they're they've wasn't we'd've we've weren't what'll what're what's what've when's where'd
    where's where've who'd who'd've who'll who's who've why'll why're why's won't would've wouldn't
    wouldn't've y'all y'all'd've y'all'll you'd you'd've you'll you're you've
"""
_RESPELLINGS = {
    **{
        form[:place] + form[place + 1 :]: form
        for form in _CONTRACTIONS.split()
        for place, letter in enumerate(form)
        if letter == "'"
    },
    "somebody'd": "somebodyd",  # The official table has this entry backwards.
    "none": "0",
    "zero": "0",
    **NUMBER_WORDS,
}


def trim(text: str) -> str:
    return text.replace("\n", " ").replace("\t", " ").strip()


def caseless(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip().casefold().replace("\N{NO-BREAK SPACE}", " "))


def lenient(text: str) -> str:
    """How own data's answers are compared: "Yes." is "yes", and "3.0" is "3"."""
    text = caseless(text)
    return _POINT_ZERO.sub(r"\1", _LAST_STOP.sub("", text))


def group_key(text: str) -> str:
    """How a column's values are compared: patient 17 is also 17.0, and １７."""
    return lenient(unicodedata.normalize("NFKC", text))


def normalize_punctuation(text: str) -> str:
    holds_number = _COMMA_IN_NUMBER.search(text) is not None
    result = text
    for mark in _PUNCTUATION:
        if mark in text:
            delete = holds_number or f"{mark} " in text or f" {mark}" in text
            result = result.replace(mark, "" if delete else " ")
    return _FULL_STOP.sub("", result)


@cache
def normalize(text: str) -> str:
    """Punctuation, then case, number words, articles and contractions."""
    words = normalize_punctuation(trim(text)).lower().split()
    return " ".join(_RESPELLINGS.get(word, word) for word in words if word not in _ARTICLES)


def credit(weights: np.ndarray, annotators: np.ndarray) -> np.ndarray:
    """What an answer earns, from 0 to 1, given its votes among a question's annotators.

    Each annotator is left out in turn, and min(votes among the others / 3, 1) is averaged: with ten,
    that is min(0.3 votes, 1). With one annotator, or none (ready-made soft scores), it is the weight.
    """
    own_vote_out = weights * np.minimum((weights - 1) / 3, 1)
    other_vote_out = (annotators - weights) * np.minimum(weights / 3, 1)
    return np.where(annotators > 1, (own_vote_out + other_vote_out) / np.maximum(annotators, 1), weights)


class Answer(NamedTuple):
    answer: str
    score: float  # From 0 to 1.
