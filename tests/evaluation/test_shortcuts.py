from collections import Counter, defaultdict
from itertools import combinations

import numpy as np

from vqaood.evaluation import itemsets
from vqaood.evaluation.shortcuts import Shortcuts, words_in
from vqaood.structures.questions import Question, Questions

OBJECTS = {name: [name] for name in ("RACKET", "BAT", "CUP")}


def asked(rows):
    return Questions.of({"rows": [Question(n, *row[:2], {row[2]: 1}, 1, row[2]) for n, row in enumerate(rows)]})


def test_the_worked_example():
    training = [("RACKET", "sport", "tennis")] * 3 + [("BAT", "sport", "baseball")] * 2 + [("RACKET", "color", "red")]
    mined = Shortcuts(asked(training), OBJECTS, least_count=2)
    assert [(rule.words, rule.objects, rule.answer, rule.confidence) for rule in mined.summary().strongest] == [
        (["sport"], ["RACKET"], "tennis", 1.0),
        ([], ["BAT"], "baseball", 1.0),
        ([], ["RACKET"], "tennis", 0.75),
        (["sport"], [], "tennis", 0.6),
    ]
    test = asked([("RACKET", "sport", "badminton"), ("BAT", "sport", "tennis"), ("CUP", "color", "red")])
    assert mined.kinds(test).values() == ["counterexamples", "easy", "hard"]


def test_words():
    assert words_in('What\'s "this":a (cat);猫?') == ["what", "'", "s", "this", "a", "(", "cat", ")", "猫", "?"]


def test_nothing_to_mine():
    questions = asked([("a", "why", "so")])
    assert Shortcuts(questions).kinds(questions).values() == ["hard"]


def test_it_finds_what_counting_every_set_does(monkeypatch):
    monkeypatch.setattr(itemsets, "_AT_ONCE", 300)
    rng = np.random.default_rng(0)
    texts = [{*rng.choice([*"abcdefghijklmn"], rng.integers(1, 9))} for _ in range(900)]
    rows = [("", " ".join(text), str((len(text & {*"abcd"}) + rng.integers(3)) % 6)) for text in texts]
    counts, ranks = defaultdict(Counter), [answer for answer, _ in Counter(row[2] for row in rows[:600]).most_common()]
    for text, row in zip(texts[:600], rows, strict=False):
        for items in (each for size in range(1, 5) for each in combinations(text, size)):
            counts[frozenset(items)][row[2]] += 1
    best = {items: max(ranks, key=own.__getitem__) for items, own in counts.items() if max(own.values()) >= 4}
    sure = {items: counts[items][answer] / counts[items].total() for items, answer in best.items()}
    rules = {
        items: answer
        for items, answer in best.items()
        if sure[items] >= 0.3
        and not any(best.get(less := items - {item}) == answer and sure[less] >= sure[items] for item in items)
    }
    mined = Shortcuts(asked(rows[:600]), least_count=4)
    assert {frozenset(rule.words): rule.answer for rule in mined.summary(10**6).strongest} == rules
    assert max(map(len, rules)) == 4
    given = [{answer for items, answer in rules.items() if items <= text} for text in texts[600:]]
    expected = [
        "easy" if row[2] in own else "counterexamples" if own else "hard"
        for row, own in zip(rows[600:], given, strict=True)
    ]
    assert mined.kinds(asked(rows[600:])).values() == expected
